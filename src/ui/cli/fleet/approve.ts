// `lorica fleet approve` and `lorica fleet deny`.
import { LoricaError } from "../../../base/errors.js";
import type { WaitingCall } from "../../../fleet/member/api-types.js";
import { answerRemoteCall, fetchWaitingCall } from "../../../fleet/member/approvals.js";
import { fetchAllPages } from "../../../fleet/member/operator-api.js";
import { shortId } from "../../../record/describe/phrases.js";
import { type AnswerFlags, promptForDecision, reportDecision } from "../operator/approve.js";
import { print } from "../terminal/output.js";
import { withLink } from "./common.js";

export async function answerFleetCall(
  act: "approve" | "deny",
  wanted: string,
  flags: AnswerFlags,
): Promise<void> {
  await withLink("person", async (link) => {
    const listed = findWaitingCall(
      await fetchAllPages<WaitingCall>(link, "/v1/approvals", { limit: "1000" }),
      wanted,
    );
    const found = await fetchWaitingCall(link, listed);
    if (!found)
      throw new LoricaError(
        "CALL_UNKNOWN",
        `the chain of ${listed.chain} has no such call, although its machine reports one`,
      );
    print(`Agent ${listed.chain}:`);
    const choice = await promptForDecision(act, found.call, flags);
    if (choice) reportDecision(choice, await answerRemoteCall(link, listed.chain, found.held, choice));
  });
}

function findWaitingCall(all: readonly WaitingCall[], wanted: string): WaitingCall {
  const [chain, start] = wanted.includes("/") ? wanted.split("/") : [undefined, wanted];
  const matches = all.filter(
    (call) => start && call.id.startsWith(start.toLowerCase()) && call.chain === (chain ?? call.chain),
  );
  const [only, ...others] = matches;
  if (only && others.length === 0) return only;
  if (only)
    throw new LoricaError(
      "CALL_AMBIGUOUS",
      "several calls are waiting; name one",
      matches.map((call) => `${call.chain}/${shortId(call.id)}`).join("\n"),
    );
  throw new LoricaError(
    "CALL_UNKNOWN",
    `no call "${wanted}" is waiting; it may have been answered, or have expired`,
    "lorica fleet status lists the waiting calls",
  );
}
