import { basename } from "node:path";
import { LoricaError } from "../../base/errors.js";

/** The hosts that have hooks and a profile, with the names under which they are started. */
const PROGRAMS = { "claude-code": /^claude(?:-code)?(?:\.exe|@.*)?$/, codex: /^codex(?:@.*)?$/ } as const;

export type CodingAgent = keyof typeof PROGRAMS;
export const CODING_AGENTS = Object.keys(PROGRAMS) as CodingAgent[];

export function isCodingAgent(name: string): name is CodingAgent {
  return Object.hasOwn(PROGRAMS, name);
}

export function codingAgentNamedBy(word: string): CodingAgent | undefined {
  return CODING_AGENTS.find((name) => PROGRAMS[name].test(basename(word)));
}

export function unknownHost(host: string, known: readonly string[]): LoricaError {
  return new LoricaError(
    "USAGE",
    `"${host}" is not a host that this command knows`,
    `these are: ${known.join(", ")}`,
  );
}
