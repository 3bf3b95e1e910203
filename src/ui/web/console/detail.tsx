import type { VNode } from "preact";
import { count } from "../../../base/display.js";
import type { Remedy } from "../../../record/describe/remedies.js";
import type { DetailLine, RecordDetailView } from "../../console/api-types.js";
import { Facts, Text, TextBlock } from "../shared/components.js";
import { Sections } from "../shared/sections.js";
import { agentPath, useLoaded } from "./api.js";
import { formatDateTime, WhenLoaded } from "./components.js";

/** The view is reloaded because a call's outcome and events are sealed after the call itself. */
const RELOAD_EVERY_MS = 3000;

export function RecordDetail({ agent, sequence }: { agent: string; sequence: number }): VNode {
  return (
    <WhenLoaded of={useLoaded<RecordDetailView>(agentPath(agent, `/records/${sequence}`), RELOAD_EVERY_MS)}>
      {({ record, row, remedy, lines, call }) => (
        <>
          <div>
            <h2>
              Record {sequence}: <Text>{row.verb}</Text>
            </h2>
            <p class="quiet small">{formatDateTime(row.time)}</p>
          </div>
          {lines.length > 0 ? (
            <Lines lines={lines} />
          ) : (
            <p class={row.tone === "refused" ? "notice bad" : ""}>
              <Text>{row.text}</Text>
            </p>
          )}
          {remedy && <RemedyAdvice remedy={remedy} />}
          {call && <Comparison call={call} />}
          <h3>Its six sections</h3>
          <Sections record={record} />
          <p class="quiet small">
            <code>capsule://sha3_{record.hash}</code>
          </p>
        </>
      )}
    </WhenLoaded>
  );
}

function RemedyAdvice({ remedy: { advice, yaml } }: { remedy: Remedy }): VNode {
  return (
    <div class="small">
      <p class="quiet">
        <Text>{advice}</Text>
      </p>
      {yaml && <TextBlock>{yaml}</TextBlock>}
    </div>
  );
}

/** Lists events or file changes. Each remedy is shown once, at the first refusal that it would fix. */
function Lines({ lines }: { lines: readonly DetailLine[] }): VNode {
  const offered = new Set<string | undefined>();
  return (
    <ul class="lines">
      {lines.map(({ text, refused, remedy }, at) => (
        <li key={at} class={refused ? "refused" : ""}>
          <code>
            <Text>{text}</Text>
          </code>
          {refused && (
            <p class="small">
              Refused: <Text>{refused}</Text>
            </p>
          )}
          {remedy && !offered.has(remedy.yaml) && offered.add(remedy.yaml) && (
            <RemedyAdvice remedy={remedy} />
          )}
        </li>
      ))}
    </ul>
  );
}

/** Shows what the agent claimed about a call next to what the kernel observed. */
function Comparison({ call }: { call: NonNullable<RecordDetailView["call"]> }): VNode {
  const { tool, reason, effects, result, seen, unshown } = call;
  return (
    <>
      <div class="tiles compared">
        <section class="stack claim">
          <h3>What the agent said</h3>
          <Facts
            rows={[
              ["Call", <Text key="tool">{tool}</Text>],
              ["Reason", reason ? <Text key="reason">{reason}</Text> : undefined],
            ]}
          />
          {call.arguments === null ? (
            <p class="quiet">Its arguments were erased, or are not stored on this machine.</p>
          ) : (
            <TextBlock>{call.arguments}</TextBlock>
          )}
          {effects && <p class="quiet">It declared these effects:</p>}
          {effects && <TextBlock>{effects}</TextBlock>}
        </section>
        <section class="stack seen">
          <h3>What the kernel saw meanwhile</h3>
          {seen?.length ? (
            <Lines lines={seen} />
          ) : (
            <p class="quiet">
              {seen
                ? "No activity in the agent’s sandbox."
                : "Nothing could be observed, because the agent was not in a sandbox."}
            </p>
          )}
          {unshown > 0 && <p class="quiet">And {count(unshown, "other")}.</p>}
        </section>
      </div>
      {result !== null && (
        <details>
          <summary>Its result</summary>
          <TextBlock>{result}</TextBlock>
        </details>
      )}
    </>
  );
}
