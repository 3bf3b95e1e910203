import type { VNode } from "preact";
import { count } from "../../../base/words.js";
import { decode } from "../../../record/decode.js";
import { describe } from "../../../record/describe/describe.js";
import { Badge, Guarded, Text } from "../shared/parts.js";
import type { Checked } from "./check.js";
import { moment, Paged, Section } from "./parts.js";
import { recordAt } from "./records.js";

export function Approvals({ checked }: { checked: Checked }): VNode {
  const { acts, unanswered } = checked.digest;
  const sequences = [...acts, ...unanswered.values()].sort((a, b) => a - b);
  return (
    <Section id="approvals" title="Who approved what">
      {sequences.length === 0 ? (
        <p class="quiet">No call waited for a person, and no operator acted.</p>
      ) : (
        <>
          <Paged name="approvals" items={sequences} size={25}>
            {(sequence) => (
              <li key={sequence} class="labelled">
                <Guarded>
                  <Act checked={checked} sequence={sequence} />
                </Guarded>
              </li>
            )}
          </Paged>
          {checked.operators.map(({ key, names, acts }) => (
            <p key={key} class="quiet small">
              {count(acts, "act")} of <Text>{names.join(", ")}</Text>: each signature holds under the key{" "}
              <code>{key}</code>.
            </p>
          ))}
          <p class="quiet small">
            A name is only the word of whoever holds that key, and anyone can make one. Get the key from the
            operator, and pin it: <code>lorica verify --report FILE --operator-key KEY</code>
          </p>
        </>
      )}
    </Section>
  );
}

function Act({ checked, sequence }: { checked: Checked; sequence: number }): VNode {
  const event = decode(recordAt(checked, sequence));
  const act = event.act?.statement;
  const note = act?.note;
  return (
    <>
      {!act && <Badge tone="warn">No answer here</Badge>}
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
          {moment(event.record.trigger.timestamp)} · record {sequence}
        </p>
      </div>
    </>
  );
}
