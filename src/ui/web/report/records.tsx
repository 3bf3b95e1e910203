import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { grouped } from "../../../base/words.js";
import { VERDICTS } from "../../../record/calls.js";
import type { SealedCapsule } from "../../../record/capsule/model.js";
import { isKind } from "../../../record/decode.js";
import { describe } from "../../../record/describe/describe.js";
import { Badge, Block, Facts, Guarded, Text } from "../shared/parts.js";
import { Sections } from "../shared/sections.js";
import { type Checked, recordIn } from "./check.js";
import { eventIn } from "./digest.js";
import { moment, Paged, Section } from "./parts.js";

const TONES = { plain: "plain", refused: "bad", failed: "bad", held: "warn", level: "warn" } as const;

export function recordAt({ report }: Checked, sequence: number): SealedCapsule {
  return recordIn(report.lines[sequence - report.header.from] ?? "");
}

export function Records({ checked }: { checked: Checked }): VNode {
  const { report, digest, fault } = checked;
  const views = useMemo((): Record<string, number[]> => {
    const all = Array.from({ length: digest.size }, (_, index) => report.header.from + index);
    return { All: all, Refusals: digest.refusals, Containment: digest.levels, Operators: digest.acts };
  }, [report, digest]);
  const [view, setView] = useState("All");
  const sequences = views[view] ?? [];
  return (
    <Section id="records" title={fault ? "The records before it" : "The records"}>
      {fault && (
        <p class="quiet">Each holds under the key that this file names, which nothing here confirms.</p>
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
            {name} ({grouped(length)})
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
              <Guarded>
                <RecordLine checked={checked} sequence={sequence} />
              </Guarded>
            </li>
          )}
        </Paged>
      )}
    </Section>
  );
}

function RecordLine({ checked, sequence }: { checked: Checked; sequence: number }): VNode {
  const [isOpen, setOpen] = useState(false);
  const record = recordAt(checked, sequence);
  const event = eventIn(checked.report, record);
  const run = checked.digest.runs.get(event.run ?? "");
  const { verb, text, tone, voice } = describe(event, run?.workspace);
  const marks = [
    voice === "claim" && "claim",
    voice !== "operator" && !event.confined && "unconfined",
    checked.digest.edges.includes(sequence) && "outside the period",
  ].filter(Boolean);
  return (
    <details onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>
        <span class="quiet small place">{sequence}</span>
        <span class="quiet small whole">{moment(event.record.trigger.timestamp)}</span>
        <Badge tone={TONES[tone]}>
          <Text>{verb}</Text>
        </Badge>
        <span class="told">
          <Text>{text}</Text> {marks.length > 0 && <em class="quiet small">({marks.join(", ")})</em>}
        </span>
      </summary>
      {isOpen && <Whole checked={checked} record={record} />}
    </details>
  );
}

function Whole({ checked, record }: { checked: Checked; record: SealedCapsule }): VNode {
  const event = eventIn(checked.report, record);
  const { textHash } = event;
  const reason = isKind(event, VERDICTS) && event.freeText?.reason;
  const kept = textHash && checked.report.header.texts[textHash]?.text;
  return (
    <div class="stack opened small">
      <Facts
        rows={[
          ["id", <Text key="id">{record.id}</Text>],
          ["hash", <code key="hash">{record.hash}</code>],
          ["stated reason", reason ? <Text key="reason">{reason}</Text> : undefined],
          ["kept text", kept && <Block>{kept}</Block>],
        ]}
      />
      <Sections record={record} />
    </div>
  );
}
