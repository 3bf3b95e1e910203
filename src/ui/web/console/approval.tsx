// The cards for held calls. An agent controls when its calls appear and disappear, so much of this file makes
// sure that the operator approves the call that they read, and not one that took its place.
import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { unicodeEscape } from "../../../base/display.js";
import { formatRunDuration } from "../../../record/describe/phrases.js";
import type { ConsoleOverview } from "../../console/api-types.js";
import { Badge, ErrorBoundary, Facts, Text, TextBlock } from "../shared/components.js";
import { useAction } from "./actions.js";
import { agentPath, post } from "./api.js";
import { ErrorNotice } from "./components.js";
import { linkTo } from "./router.js";

/**
 * Approving is disabled for this long after a card appears or moves, in case a click was meant for another
 * card.
 */
const STEADY_AFTER_MS = 700;

/** A call that arrives this soon after another was withdrawn could be mistaken for it. */
const MISTAKABLE_FOR_MS = 15_000;

type Call = ConsoleOverview["approvals"][number];

/**
 * Lists the held calls. An agent could withdraw a call while it is being read, and get another under the same
 * button. So when a call disappears unanswered, the operator must confirm having read any call that could
 * replace it.
 */
export function HeldCalls({ calls }: { calls: readonly Call[] }): VNode {
  const page = useRef({
    /** Kept in order of arrival, so that a new call never moves an older one. */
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
        <ErrorBoundary key={id}>
          <HeldCallCard
            call={waiting.get(id) as Call}
            position={ids.slice(0, at).join()}
            swaps={swaps}
            onAnswer={() => page.answered.add(id)}
          />
        </ErrorBoundary>
      ))}
    </>
  );
}

interface Props {
  readonly call: Call;
  /** The ids of the calls above this one. It changes whenever this card may have moved. */
  readonly position: string;
  /** How many times a call that could be mistaken for this one has disappeared unanswered. */
  readonly swaps: number;
  onAnswer(): void;
}

function HeldCallCard({ call, position, swaps, onAnswer }: Props): VNode {
  const { agent, id, tool, target, reason, rule, expires, source } = call;
  const { isBusy, failure, act } = useAction();
  const [steadyAt, setSteadyAt] = useState<string>();
  const [unseen, setUnseen] = useState(false);
  const [swapsRead, setSwapsRead] = useState(0);
  const note = useRef<HTMLInputElement>(null);
  useEffect(() => {
    const timer = setTimeout(() => setSteadyAt(position), STEADY_AFTER_MS);
    return () => clearTimeout(timer);
  }, [position]);

  const isPartial = call.redacted || call.arguments === null;
  const cannotApprove = isBusy || steadyAt !== position || (isPartial && !unseen) || swapsRead < swaps;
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
          {formatRunDuration(Math.max(0, Date.parse(expires) - Date.now())).replace(/\.\d/, "")} left
        </Badge>
      </div>
      <Facts
        rows={[
          ["Agent’s reason", reason ? <Text key="reason">{reason}</Text> : undefined],
          ["Held by", <Text key="rule">{rule}</Text>],
          [
            "Arguments",
            target ? undefined : call.arguments === null ? (
              "Erased, or too large to show here."
            ) : (
              <TextBlock key="arguments">{escapeInvisible(call.arguments)}</TextBlock>
            ),
          ],
          [
            "Effects",
            call.effects ? <TextBlock key="effects">{escapeInvisible(call.effects)}</TextBlock> : undefined,
          ],
        ]}
      />
      {source === "claim" && (
        <p class="quiet small">
          The agent performs this call itself, so Lorica cannot check that it does what it says.
        </p>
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
          A call that was shown here has disappeared. This is a different call, and I have read it.
        </label>
      )}
      {failure && <ErrorNotice failure={failure} />}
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
          aria-label="A note. If you deny the call, the agent receives it"
          placeholder="Note (optional)"
        />
      </div>
    </article>
  );
}

/** Escapes every invisible character, including the joiners that `printable` keeps for emoji. */
function escapeInvisible(json: string): string {
  return json.replace(/\p{Default_Ignorable_Code_Point}/gu, unicodeEscape);
}
