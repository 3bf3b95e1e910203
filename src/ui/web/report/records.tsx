import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { formatThousands } from "../../../base/display.js";
import { VERDICTS } from "../../../record/calls.js";
import type { SealedCapsule } from "../../../record/capsule/model.js";
import { isKind } from "../../../record/decode.js";
import { describe } from "../../../record/describe/describe.js";
import { Badge, ErrorBoundary, Facts, Text, TextBlock } from "../shared/components.js";
import { Sections } from "../shared/sections.js";
import { type CheckedReport, parseRecordLine } from "./check.js";
import { formatUtc, Paged, Section } from "./components.js";
import { decodeReportRecord } from "./totals.js";

const TONES = { plain: "plain", refused: "bad", failed: "bad", held: "warn", level: "warn" } as const;

export function recordAt({ report }: CheckedReport, sequence: number): SealedCapsule {
  return parseRecordLine(report.lines[sequence - report.header.from] ?? "");
}

export function RecordsSection({ checked }: { checked: CheckedReport }): VNode {
  const { report, totals, fault } = checked;
  const views = useMemo((): Record<string, number[]> => {
    const all = Array.from({ length: totals.size }, (_, index) => report.header.from + index);
    return { All: all, Refusals: totals.refusals, Containment: totals.levels, Operators: totals.acts };
  }, [report, totals]);
  const [view, setView] = useState("All");
  const sequences = views[view] ?? [];
  return (
    <Section id="records" title={fault ? "The records before it" : "The records"}>
      {fault && (
        <p class="quiet">Each one verifies with the key named in this file, but that key is not confirmed.</p>
      )}
      <div class="row on-screen small">
        {Object.entries(views).map(([name, { length }]) => (
          <button
            key={name}
            type="button"
            class={name === view ? "primary" : ""}
            aria-pressed={name === view}
            onClick={() => setView(name)}
          >
            {name} ({formatThousands(length)})
          </button>
        ))}
      </div>
      {view !== "All" && <p class="on-paper">Only these are listed: {view}.</p>}
      {sequences.length === 0 ? (
        <p class="quiet">There are none.</p>
      ) : (
        <Paged key={view} name="records" items={sequences} size={50} startsAtEnd={fault !== undefined}>
          {(sequence) => (
            <li key={sequence} class="record">
              <ErrorBoundary>
                <RecordLine checked={checked} sequence={sequence} />
              </ErrorBoundary>
            </li>
          )}
        </Paged>
      )}
    </Section>
  );
}

function RecordLine({ checked, sequence }: { checked: CheckedReport; sequence: number }): VNode {
  const [isOpen, setOpen] = useState(false);
  const record = recordAt(checked, sequence);
  const event = decodeReportRecord(checked.report, record);
  const run = checked.totals.runs.get(event.run ?? "");
  const { verb, text, tone, voice } = describe(event, run?.workspace, run?.draft);
  const marks = [
    voice === "claim" && "claim",
    voice !== "operator" && !event.confined && "unconfined",
    checked.totals.edges.includes(sequence) && "outside the period",
  ].filter(Boolean);
  return (
    <details onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>
        <span class="quiet small place">{sequence}</span>
        <span class="quiet small whole">{formatUtc(event.record.trigger.timestamp)}</span>
        <Badge tone={TONES[tone]}>
          <Text>{verb}</Text>
        </Badge>
        <span class="told">
          <Text>{text}</Text> {marks.length > 0 && <em class="quiet small">({marks.join(", ")})</em>}
        </span>
      </summary>
      {isOpen && <FullRecord checked={checked} record={record} />}
    </details>
  );
}

function FullRecord({ checked, record }: { checked: CheckedReport; record: SealedCapsule }): VNode {
  const event = decodeReportRecord(checked.report, record);
  const { textHash } = event;
  const reason = isKind(event, VERDICTS) && event.freeText?.reason;
  const storedText = textHash && checked.report.header.texts[textHash]?.text;
  return (
    <div class="stack opened small">
      <Facts
        rows={[
          ["id", <Text key="id">{record.id}</Text>],
          ["hash", <code key="hash">{record.hash}</code>],
          ["stated reason", reason ? <Text key="reason">{reason}</Text> : undefined],
          ["stored text", storedText && <TextBlock>{storedText}</TextBlock>],
        ]}
      />
      <Sections record={record} />
    </div>
  );
}
