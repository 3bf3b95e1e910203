// Helpers for the agent that `--agent`, or the current folder, selects.
import { knownAgents, resolveAgent, resolveHome } from "../../../base/home.js";
import { describeOtherAgents, type OpenAgent, withAgent } from "../../../warden/operator/open-agent.js";
import { printNote } from "../terminal/output.js";
import { withProgress } from "../terminal/progress.js";

/**
 * Warns if the agent does not exist but others do. In the wrong folder, or with a mistyped name, a result
 * such as "not running" would otherwise mislead.
 */
export function warnIfUnknownAgent(given: string | undefined): void {
  const [home, agent] = [resolveHome(), resolveAgent(given)];
  const elsewhere = knownAgents(home).includes(agent) ? undefined : describeOtherAgents(home, agent);
  if (elsewhere) printNote(`lorica: agent ${agent} has no records; ${elsewhere}`);
}

/** Like `withAgent`, with a progress bar for commands that may read the whole chain. */
export function withAgentAndProgress<Result>(
  given: string | undefined,
  wanted: boolean,
  use: (agent: OpenAgent) => Promise<Result>,
): Promise<Result> {
  if (!wanted || !process.stderr.isTTY) return withAgent(given, use);
  return withProgress(true, (onProgress) => withAgent(given, use, onProgress));
}
