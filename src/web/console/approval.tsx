import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Overview } from "../../console/index.js";
import { duration } from "../../story/index.js";
import { Badge, Block, Facts, Text } from "../shared/parts.js";
import { useAct } from "./acts.js";
import { agentPath, post } from "./api.js";
import { Trouble } from "./pieces.js";
import { linkTo } from "./places.js";

/** An agent chooses when its calls come, so a click that was meant for another must not approve this one. */
const STEADY_AFTER_MS = 700;

/** `place` changes whenever this may have moved on the page. */
export function Approval({ call, place }: { call: Overview["approvals"][number]; place: string }): VNode {
  const { agent, id, tool, target, reason, rule, expires, source } = call;
  const { isBusy, failure, act } = useAct();
  const [steadyAt, setSteadyAt] = useState<string>();
  const [unseen, setUnseen] = useState(false);
  const note = useRef<HTMLInputElement>(null);
  useEffect(() => {
    const timer = setTimeout(() => setSteadyAt(place), STEADY_AFTER_MS);
    return () => clearTimeout(timer);
  }, [place]);

  const isPartial = call.redacted || call.arguments === null;
  const cannotApprove = isBusy || steadyAt !== place || (isPartial && !unseen);
  const answer = (choice: "approve" | "deny", scope: "call" | "run") => (): Promise<boolean> =>
    act(() =>
      post(agentPath(agent, `/calls/${id}`), { act: choice, scope, note: note.current?.value, unseen }),
    );
  return (
    <article class="card stack waiting">
      <div class="row apart">
        <h3>
          <a href={linkTo("agent", agent, "run", call.run)}>
            <Text>{agent}</Text>
          </a>{" "}
          asks for{" "}
          <code>
            <Text>{[tool, target].filter(Boolean).join(" ")}</Text>
          </code>
        </h3>
        <Badge tone="warn">
          {duration(Math.max(0, Date.parse(expires) - Date.now())).replace(/\.\d/, "")} left
        </Badge>
      </div>
      <Facts
        rows={[
          ["It says", reason ? <Text key="reason">{reason}</Text> : undefined],
          ["Held by", <Text key="rule">{rule}</Text>],
          [
            "Arguments",
            target ? undefined : call.arguments === null ? (
              "Erased, or too large to show."
            ) : (
              <Block key="arguments">{call.arguments}</Block>
            ),
          ],
          ["Effects", call.effects ? <Block key="effects">{call.effects}</Block> : undefined],
        ]}
      />
      {source === "claim" && (
        <p class="quiet small">The agent will do this itself, and the name is its own word.</p>
      )}
      {isPartial && (
        <label class="notice warn check">
          <input
            type="checkbox"
            checked={unseen}
            onChange={(event) => setUnseen(event.currentTarget.checked)}
          />
          Part of this call cannot be shown, and could be anything. I accept that.
        </label>
      )}
      {failure && <Trouble failure={failure} />}
      <div class="row">
        <button type="button" class="primary" disabled={cannotApprove} onClick={answer("approve", "call")}>
          Approve
        </button>
        <button type="button" disabled={cannotApprove} onClick={answer("approve", "run")}>
          Approve for the run
        </button>
        <button type="button" class="danger" disabled={isBusy} onClick={answer("deny", "call")}>
          Deny
        </button>
        <input
          ref={note}
          class="grow"
          maxLength={500}
          aria-label="A note, which a denial passes on to the agent"
          placeholder="Note (optional)"
        />
      </div>
    </article>
  );
}
