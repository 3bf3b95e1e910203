// Works out the verdict that the gate would give a tool call, without running or recording anything.
import { realpathSync } from "node:fs";
import { errorCode, LoricaError } from "../../base/errors.js";
import { parseExact } from "../../base/exact-json.js";
import { isRedacted } from "../../base/secrets.js";
import type { Constitution } from "../../policy/constitution/model.js";
import { defaultConstitution } from "../../policy/constitution/settings.js";
import type { Level } from "../../policy/containment/levels.js";
import { loadImposedConstitution } from "../../policy/orders/governing.js";
import { compileArgumentCheck } from "../../policy/tools/argument-schemas.js";
import { readsArguments, type Verdict } from "../../policy/tools/verdict.js";
import { compileGatePolicy } from "../gate/gate-policy.js";
import { Pins } from "../gate/mcp/pins.js";
import type { Proposal } from "../gate/proposal.js";
import { findCall } from "./find-call.js";
import { readStoredProposal } from "./held-call.js";
import type { OpenAgent } from "./open-agent.js";

export type CallToCheck = Pick<Proposal, "tool" | "arguments" | "effects" | "host">;

/** The verdict on the call at the given containment level, after `calls` earlier calls of the same tool. */
export async function checkCall(
  agent: OpenAgent,
  constitution: Constitution,
  call: CallToCheck,
  { level, calls }: { readonly level: Level; readonly calls: number },
): Promise<Verdict> {
  const pins = new Pins(agent.ledger);
  await pins.catchUp();
  const pin = pins.acceptedFor(call.tool);
  const [server = ""] = call.tool.split("__");
  const decide = compileGatePolicy(constitution, agent.name, realpathSync("."));
  return decide(
    {
      ...call,
      source: "claim",
      server: Object.hasOwn(constitution.servers, server) ? server : "",
      check: pin && compileArgumentCheck(parseExact(pin.definition).inputSchema),
    },
    { calls, toolCalls: calls, tokens: 0, cost: 0, seconds: 0, level },
  );
}

/**
 * Loads the named file, or else the constitution that a run would get. It need not be trusted: nothing runs.
 */
export async function loadConstitutionToCheck(
  { home, name }: OpenAgent,
  file: string | undefined,
): Promise<Constitution> {
  const cwd = process.cwd();
  const imposed =
    file === undefined && (await loadImposedConstitution({ home, agent: name, cwd, flags: {} }));
  if (imposed) return imposed;
  return (await import("../../policy/constitution/trust.js")).reviewPolicy({ home, cwd, file }).then(
    ({ constitution }) => constitution,
    (error) => (errorCode(error) === "POLICY_UNKNOWN" ? defaultConstitution() : Promise.reject(error)),
  );
}

/** Rebuilds a recorded call. Throws if erasure or redaction removed something that the verdict depends on. */
export async function readRecordedCall(
  agent: OpenAgent,
  id: string,
  { tools }: Constitution,
): Promise<CallToCheck> {
  const { tool, text, target, rule, host } = await findCall(agent, id);
  if (target !== undefined)
    throw new LoricaError("USAGE", `that is not a tool call; it was decided by ${rule}`);
  const proposal = await readStoredProposal(agent, text);
  if (!proposal.arguments)
    throw new LoricaError(
      "CALL_UNKNOWN",
      "that call's arguments have been erased",
      "give the tool and its arguments instead of --call",
    );
  if (readsArguments(tools) && isRedacted(JSON.stringify(proposal)))
    throw new LoricaError(
      "CALL_UNKNOWN",
      "part of that call is redacted, so rules and schemas cannot judge it again",
      "give the tool and its arguments instead of --call",
    );
  return { tool, host, ...proposal } as CallToCheck;
}
