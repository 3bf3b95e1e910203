// `lorica approve` and `lorica deny`.
import { redactText } from "../../../base/secrets.js";
import type { SealedCapsule } from "../../../record/capsule/model.js";
import { decode } from "../../../record/decode.js";
import { type ApprovalChoice, answerCall } from "../../../warden/gate/approvals.js";
import { findHeldCall } from "../../../warden/operator/find-call.js";
import {
  type HeldCallDetails,
  readHeldCallDetails,
  requireFullyVisible,
} from "../../../warden/operator/held-call.js";
import { withAgent } from "../../../warden/operator/open-agent.js";
import { askToConfirm } from "../terminal/input.js";
import { EXIT, print, printNote } from "../terminal/output.js";
import { describeWaiting } from "./waiting-call.js";

export interface AnswerFlags {
  readonly agent?: string;
  readonly forRun?: boolean;
  readonly reason?: string;
  readonly yes?: boolean;
  readonly unseen?: boolean;
}

export async function answerHeldCall(
  act: "approve" | "deny",
  wanted: string | undefined,
  flags: AnswerFlags,
): Promise<void> {
  const { name, held } = await findHeldCall(wanted, flags.agent);
  await withAgent(name, async (agent) => {
    const choice = await promptForDecision(act, await readHeldCallDetails(agent, held), flags);
    if (choice) reportDecision(choice, await answerCall(agent.ledger, agent.operator, held, choice));
  });
}

/**
 * Shows the call and returns the operator's decision, or undefined if they decline to confirm an approval.
 */
export async function promptForDecision(
  act: ApprovalChoice["act"],
  call: HeldCallDetails,
  flags: AnswerFlags,
): Promise<ApprovalChoice | undefined> {
  print(...describeWaiting(call, true));
  if (act === "approve" && !flags.unseen) requireFullyVisible(call);
  if (act === "deny" || (await askToConfirm("Approve?", flags)))
    return { act, scope: flags.forRun ? "run" : "call", note: redactText(flags.reason ?? "", []) };
  process.exitCode = EXIT.checkFailed;
  printNote("Left waiting.");
  return undefined;
}

export function reportDecision({ act, scope }: ApprovalChoice, settled: SealedCapsule): void {
  const wasAllowed = decode(settled).kind === "gate/intent";
  if (wasAllowed === (act === "approve")) {
    printNote(wasAllowed ? `Approved${scope === "run" ? " for the rest of the run" : ""}.` : "Denied.");
    return;
  }
  printNote(
    `lorica: the call ${wasAllowed ? "had been approved already" : `was still refused: ${settled.outcome.summary}`}`,
  );
  process.exitCode = EXIT.checkFailed;
}
