import type { VNode } from "preact";
import { count } from "../../../base/display.js";
import { decode } from "../../../record/decode.js";
import { describe } from "../../../record/describe/describe.js";
import { Badge, ErrorBoundary, Text } from "../shared/components.js";
import type { CheckedReport } from "./check.js";
import { formatUtc, Paged, Section } from "./components.js";
import { recordAt } from "./records.js";

export function Approvals({ checked }: { checked: CheckedReport }): VNode {
  const { acts, unanswered } = checked.totals;
  const sequences = [...acts, ...unanswered.values()].sort((a, b) => a - b);
  return (
    <Section id="approvals" title="Who approved what">
      {sequences.length === 0 ? (
        <p class="quiet">No call was held for approval, and no operator took any action.</p>
      ) : (
        <>
          <Paged name="approvals" items={sequences} size={25}>
            {(sequence) => (
              <li key={sequence} class="labelled">
                <ErrorBoundary>
                  <OperatorAction checked={checked} sequence={sequence} />
                </ErrorBoundary>
              </li>
            )}
          </Paged>
          {checked.operators.map(({ key, names, acts }) => (
            <p key={key} class="quiet small">
              {count(acts, "action")} by <Text>{names.join(", ")}</Text>: each signature verifies with the key{" "}
              <code>{key}</code>.
            </p>
          ))}
          <p class="quiet small">
            Names are self-reported, and anyone can create a key. Get the key from the operator, and pin it:{" "}
            <code>lorica verify --report FILE --operator-key KEY</code>
          </p>
        </>
      )}
    </Section>
  );
}

function OperatorAction({ checked, sequence }: { checked: CheckedReport; sequence: number }): VNode {
  const event = decode(recordAt(checked, sequence));
  const act = event.act?.statement;
  const note = act?.note;
  return (
    <>
      {!act && <Badge tone="warn">No answer in this report</Badge>}
      {act?.act === "approve" && <Badge tone="good">Approved</Badge>}
      {act?.act === "deny" && <Badge tone="bad">Denied</Badge>}
      {act && act.act !== "approve" && act.act !== "deny" && <Badge>Operator</Badge>}
      <div>
        <Text>{describe(event).text}</Text>
        {note ? (
          <p>
            “<Text>{note}</Text>”
          </p>
        ) : null}
        <p class="quiet small">
          {formatUtc(event.record.trigger.timestamp)} · record {sequence}
        </p>
      </div>
    </>
  );
}
