import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { unicodeEscape } from "../../../base/words.js";
import { duration } from "../../../record/describe/phrases.js";
import type { Overview } from "../../console/model.js";
import { Badge, Block, Facts, Guarded, Text } from "../shared/parts.js";
import { useAct } from "./acts.js";
import { agentPath, post } from "./api.js";
import { Trouble } from "./pieces.js";
import { linkTo } from "./places.js";

/** An agent chooses when its calls come, so a click that was meant for another must not approve this one. */
const STEADY_AFTER_MS = 700;

/** For this long after a call has gone, one that comes could be taken for it. */
const MISTAKABLE_FOR_MS = 15_000;

type Call = Overview["approvals"][number];

/** An agent can withdraw a call that is being read, and put another under the same button. */
export function Approvals({ calls }: { calls: readonly Call[] }): VNode {
  const page = useRef({
    /** In the order in which they came, so that a new call never pushes an older one aside. */
    shown: new Map<string, { swaps: number }>(),
    answered: new Set<string>(),
    swappedAt: Number.NEGATIVE_INFINITY,
  }).current;
  const waiting = new Map(calls.map((call) => [call.id, call]));
  for (const id of page.shown.keys()) {
    if (waiting.has(id)) continue;
    page.shown.delete(id);
    if (page.answered.delete(id)) continue;
    page.swappedAt = performance.now();
    for (const other of page.shown.values()) other.swaps++;
  }
  for (const { id } of calls)
    if (!page.shown.has(id))
      page.shown.set(id, { swaps: performance.now() - page.swappedAt < MISTAKABLE_FOR_MS ? 1 : 0 });

  const ids = [...page.shown.keys()];
  return (
    <>
      {Array.from(page.shown, ([id, { swaps }], at) => (
        <Guarded key={id}>
          <Approval
            call={waiting.get(id) as Call}
            place={ids.slice(0, at).join()}
            swaps={swaps}
            onAnswer={() => page.answered.add(id)}
          />
        </Guarded>
      ))}
    </>
  );
}

interface Props {
  readonly call: Call;
  /** Changes whenever this may have moved on the page. */
  readonly place: string;
  /** How often a call that could be taken for this one has gone unanswered. */
  readonly swaps: number;
  onAnswer(): void;
}

function Approval({ call, place, swaps, onAnswer }: Props): VNode {
  const { agent, id, tool, target, reason, rule, expires, source } = call;
  const { isBusy, failure, act } = useAct();
  const [steadyAt, setSteadyAt] = useState<string>();
  const [unseen, setUnseen] = useState(false);
  const [swapsRead, setSwapsRead] = useState(0);
  const note = useRef<HTMLInputElement>(null);
  useEffect(() => {
    const timer = setTimeout(() => setSteadyAt(place), STEADY_AFTER_MS);
    return () => clearTimeout(timer);
  }, [place]);

  const isPartial = call.redacted || call.arguments === null;
  const cannotApprove = isBusy || steadyAt !== place || (isPartial && !unseen) || swapsRead < swaps;
  const answer = (choice: "approve" | "deny", scope: "call" | "run") => (): Promise<boolean> => {
    onAnswer();
    return act(() =>
      post(agentPath(agent, `/calls/${id}`), { act: choice, scope, note: note.current?.value, unseen }),
    );
  };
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
              "Erased, or too large to show here."
            ) : (
              <Block key="arguments">{spelled(call.arguments)}</Block>
            ),
          ],
          ["Effects", call.effects ? <Block key="effects">{spelled(call.effects)}</Block> : undefined],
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
      {swaps > 0 && (
        <label class="notice warn check">
          <input
            type="checkbox"
            checked={swapsRead === swaps}
            onChange={(event) => setSwapsRead(event.currentTarget.checked ? swaps : 0)}
          />
          A call that was shown here has gone. This is another, and I have read it.
        </label>
      )}
      {failure && <Trouble failure={failure} />}
      <div class="row">
        <button type="button" class="primary" disabled={cannotApprove} onClick={answer("approve", "call")}>
          Approve
        </button>
        <button type="button" disabled={cannotApprove} onClick={answer("approve", "run")}>
          {target ? "Allow for the run" : "Allow for the run, with any arguments"}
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

/** Also the joiners, which other text keeps for its emoji. */
function spelled(json: string): string {
  return json.replace(/\p{Default_Ignorable_Code_Point}/gu, unicodeEscape);
}
