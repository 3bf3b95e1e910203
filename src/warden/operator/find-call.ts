// Finds a gated call by the first digits of its id, as an operator types them.
import { LoricaError } from "../../base/errors.js";
import { knownAgents, resolveAgent, resolveHome } from "../../base/home.js";
import { callName, VERDICTS, type VerdictKind } from "../../record/calls.js";
import { type DecodedAs, decodeAs } from "../../record/decode.js";
import { shortId } from "../../record/describe/phrases.js";
import { GATE_DOMAIN } from "../../record/envelope.js";
import { liveRuns } from "../../sandbox/workspace/run-markers.js";
import type { HeldCall } from "../gate/approvals.js";
import { describeLiveRuns } from "../overview.js";
import { type OpenAgent, withAgent } from "./open-agent.js";

/** Returns the newest verdict on the recorded call whose id starts with `wanted`. */
export async function findCall({ ledger }: OpenAgent, wanted: string): Promise<DecodedAs<VerdictKind>> {
  if (!/^[\da-f-]{6,36}$/i.test(wanted))
    throw new LoricaError("USAGE", `"${wanted}" is not a call's id`, "give at least six of its digits");
  for await (const { record } of ledger.read({ domain: GATE_DOMAIN, newestFirst: true })) {
    const verdict = decodeAs(record, VERDICTS);
    if (verdict?.call.startsWith(wanted.toLowerCase())) return verdict;
  }
  throw new LoricaError(
    "CALL_UNKNOWN",
    `this agent has no call "${wanted}"`,
    "`lorica log` shows each call's id",
  );
}

/**
 * Returns the call that is waiting for approval, and the name of its agent. Unless `agent` is given, an id is
 * looked up among all running agents, because the operator's terminal may be in any folder. With no id, the
 * current agent must have exactly one waiting call.
 */
export async function findHeldCall(
  wanted: string | undefined,
  agent: string | undefined,
): Promise<{ name: string; held: HeldCall }> {
  const home = resolveHome();
  const selectedAgent = resolveAgent(agent);
  const all: { name: string; held: HeldCall }[] = [];
  for (const name of agent
    ? [selectedAgent]
    : knownAgents(home).filter((each) => liveRuns(home, each).length > 0)) {
    const runs = await withAgent(name, ({ ledger }) => describeLiveRuns(ledger, home, name));
    all.push(...runs.flatMap((run) => run.held.map((held) => ({ name, held }))));
  }
  const matches = all.filter(({ name, held }) =>
    wanted ? held.record.id.startsWith(wanted.toLowerCase()) : name === selectedAgent,
  );
  const [only, ...others] = matches;
  if (only && others.length === 0) return only;

  const listed = (only ? matches : all).map(
    ({ name, held }) => `${shortId(held.record.id)}  ${callName(held)} (agent ${name})`,
  );
  if (only) throw new LoricaError("CALL_AMBIGUOUS", "several calls are waiting; name one", listed.join("\n"));
  const message = wanted
    ? `no call "${wanted}" is waiting; it may have been answered, or have expired`
    : `no call of agent ${selectedAgent} is waiting`;
  throw new LoricaError(
    "CALL_UNKNOWN",
    message,
    listed.length > 0
      ? ["these are waiting:", ...listed].join("\n")
      : "a call waits only while its agent runs; `lorica log --refusals` says how to allow what was refused",
  );
}
