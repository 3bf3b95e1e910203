import { type OpenAgent, withAgent } from "../../warden/operator/open-agent.js";
import { withProgress } from "./progress.js";

/** For a command that may read an agent's whole chain. */
export function withAgentAndProgress<Result>(
  given: string | undefined,
  wanted: boolean,
  use: (agent: OpenAgent) => Promise<Result>,
): Promise<Result> {
  if (!wanted || !process.stderr.isTTY) return withAgent(given, use);
  return withProgress(true, (onProgress) => withAgent(given, use, onProgress));
}
