import type { VNode } from "preact";
import { count } from "../../../base/words.js";
import type { Remedy } from "../../../record/describe/remedies.js";
import type { Detail, Line } from "../../console/model.js";
import { Block, Facts, Text } from "../shared/parts.js";
import { Sections } from "../shared/sections.js";
import { agentPath, useLoaded } from "./api.js";
import { Awaited, momentOf } from "./pieces.js";

/** What a call led to is sealed after it. */
const RELOAD_EVERY_MS = 3000;

export function RecordDetail({ agent, sequence }: { agent: string; sequence: number }): VNode {
  return (
    <Awaited of={useLoaded<Detail>(agentPath(agent, `/records/${sequence}`), RELOAD_EVERY_MS)}>
      {({ record, row, remedy, lines, call }) => (
        <>
          <div>
            <h2>
              Record {sequence}: <Text>{row.verb}</Text>
            </h2>
            <p class="quiet small">{momentOf(row.time)}</p>
          </div>
          {lines.length > 0 ? (
            <Lines lines={lines} />
          ) : (
            <p class={row.tone === "refused" ? "notice bad" : ""}>
              <Text>{row.text}</Text>
            </p>
          )}
          {remedy && <Cure remedy={remedy} />}
          {call && <Comparison call={call} />}
          <h3>Its six sections</h3>
          <Sections record={record} />
          <p class="quiet small">
            <code>capsule://sha3_{record.hash}</code>
          </p>
        </>
      )}
    </Awaited>
  );
}

function Cure({ remedy: { advice, yaml } }: { remedy: Remedy }): VNode {
  return (
    <div class="small">
      <p class="quiet">
        <Text>{advice}</Text>
      </p>
      {yaml && <Block>{yaml}</Block>}
    </div>
  );
}

/** A remedy stands once, at the first refusal that it would lift. */
function Lines({ lines }: { lines: readonly Line[] }): VNode {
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
          {remedy && !offered.has(remedy.yaml) && offered.add(remedy.yaml) && <Cure remedy={remedy} />}
        </li>
      ))}
    </ul>
  );
}

function Comparison({ call }: { call: NonNullable<Detail["call"]> }): VNode {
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
            <p class="quiet">Its arguments are erased, or not kept here.</p>
          ) : (
            <Block>{call.arguments}</Block>
          )}
          {effects && <p class="quiet">It declared these effects:</p>}
          {effects && <Block>{effects}</Block>}
        </section>
        <section class="stack seen">
          <h3>What the kernel saw meanwhile</h3>
          {seen?.length ? (
            <Lines lines={seen} />
          ) : (
            <p class="quiet">
              {seen
                ? "Nothing in the agent’s sandbox."
                : "Nothing could be seen: the agent was in no sandbox."}
            </p>
          )}
          {unshown > 0 && <p class="quiet">And {count(unshown, "other")}.</p>}
        </section>
      </div>
      {result !== null && (
        <details>
          <summary>Its result</summary>
          <Block>{result}</Block>
        </details>
      )}
    </>
  );
}
