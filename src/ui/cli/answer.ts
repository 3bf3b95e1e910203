import { LoricaError } from "../../base/errors.js";
import { knownAgents, resolveAgent, resolveHome } from "../../base/home.js";
import { redactText } from "../../base/secrets.js";
import { callName } from "../../record/calls.js";
import type { SealedCapsule } from "../../record/capsule/model.js";
import { decode } from "../../record/decode.js";
import { shortId } from "../../record/describe/phrases.js";
import { liveRuns } from "../../sandbox/workspace/run-marks.js";
import { answerCall, type Choice, type HeldCall } from "../../warden/gate/approvals.js";
import { withAgent } from "../../warden/operator/open-agent.js";
import { requireSeen, type Waiting, waitingOf } from "../../warden/operator/waiting.js";
import { describeLiveRuns } from "../../warden/overview.js";
import { describeWaiting } from "./calls.js";
import { confirmed } from "./confirm.js";
import { EXIT, print, tell } from "./output.js";

export interface AnswerFlags {
  readonly agent?: string;
  readonly forRun?: boolean;
  readonly reason?: string;
  readonly yes?: boolean;
  readonly unseen?: boolean;
}

export async function answer(
  act: "approve" | "deny",
  wanted: string | undefined,
  flags: AnswerFlags,
): Promise<void> {
  const { name, held } = await findHeld(wanted, flags);
  await withAgent(name, async (agent) => {
    const choice = await choose(act, await waitingOf(agent, held), flags);
    if (choice) tellOutcome(choice, await answerCall(agent.ledger, agent.operator, held, choice));
  });
}

/** Shows the call. Undefined if the person, having seen it, leaves it waiting. */
export async function choose(
  act: Choice["act"],
  call: Waiting,
  flags: AnswerFlags,
): Promise<Choice | undefined> {
  print(...describeWaiting(call, true));
  if (act === "approve" && !flags.unseen) requireSeen(call);
  if (act === "deny" || (await confirmed("Approve?", flags)))
    return { act, scope: flags.forRun ? "run" : "call", note: redactText(flags.reason ?? "", []) };
  process.exitCode = EXIT.checkFailed;
  tell("Left waiting.");
  return undefined;
}

export function tellOutcome({ act, scope }: Choice, settled: SealedCapsule): void {
  const wentAhead = decode(settled).kind === "gate/intent";
  if (wentAhead === (act === "approve")) {
    tell(wentAhead ? `Approved${scope === "run" ? " for the rest of the run" : ""}.` : "Denied.");
    return;
  }
  tell(
    `lorica: the call ${wentAhead ? "had been approved already" : `was refused all the same: ${settled.outcome.summary}`}`,
  );
  process.exitCode = EXIT.checkFailed;
}

/** An id is looked for among all agents, since the other terminal may be in any folder. */
async function findHeld(
  wanted: string | undefined,
  flags: AnswerFlags,
): Promise<{ name: string; held: HeldCall }> {
  const home = resolveHome();
  const own = resolveAgent(flags.agent);
  const all: { name: string; held: HeldCall }[] = [];
  for (const name of flags.agent
    ? [own]
    : knownAgents(home).filter((each) => liveRuns(home, each).length > 0)) {
    const runs = await withAgent(name, ({ ledger }) => describeLiveRuns(ledger, home, name));
    all.push(...runs.flatMap((run) => run.held.map((held) => ({ name, held }))));
  }
  const matches = all.filter(({ name, held }) =>
    wanted ? held.record.id.startsWith(wanted.toLowerCase()) : name === own,
  );
  const [only, ...others] = matches;
  if (only && others.length === 0) return only;

  const listed = (only ? matches : all).map(
    ({ name, held }) => `${shortId(held.record.id)}  ${callName(held)} (agent ${name})`,
  );
  if (only) throw new LoricaError("CALL_AMBIGUOUS", "several calls wait; which one?", listed.join("\n"));
  const message = wanted
    ? `no call "${wanted}" waits; it may have been answered, or its time may be up`
    : `no call of agent ${own} waits`;
  throw new LoricaError(
    "CALL_UNKNOWN",
    message,
    listed.length > 0
      ? ["these do:", ...listed].join("\n")
      : "a call waits only while its agent runs; `lorica log --refusals` says how to allow what was refused",
  );
}
