// `lorica approve` and `lorica deny`.
import { redactText } from "../../base/secrets.js";
import type { SealedCapsule } from "../../record/capsule/model.js";
import { decode } from "../../record/decode.js";
import { answerCall, type Choice } from "../../warden/gate/approvals.js";
import { findHeldCall } from "../../warden/operator/find-call.js";
import { withAgent } from "../../warden/operator/open-agent.js";
import { requireSeen, type Waiting, waitingOf } from "../../warden/operator/waiting.js";
import { describeWaiting } from "./calls.js";
import { EXIT, print, tell } from "./output.js";
import { confirmed } from "./passphrase.js";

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
  const { name, held } = await findHeldCall(wanted, flags.agent);
  await withAgent(name, async (agent) => {
    const choice = await choose(act, await waitingOf(agent, held), flags);
    if (choice) tellOutcome(choice, await answerCall(agent.ledger, agent.operator, held, choice));
  });
}

/**
 * Shows the call and returns the operator's decision, or undefined if they decline to confirm an approval.
 */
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
  const wasAllowed = decode(settled).kind === "gate/intent";
  if (wasAllowed === (act === "approve")) {
    tell(wasAllowed ? `Approved${scope === "run" ? " for the rest of the run" : ""}.` : "Denied.");
    return;
  }
  tell(
    `lorica: the call ${wasAllowed ? "had been approved already" : `was still refused: ${settled.outcome.summary}`}`,
  );
  process.exitCode = EXIT.checkFailed;
}
