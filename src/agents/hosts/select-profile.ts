import type { HostProfile } from "../../sandbox/profile/model.js";
import { buildHostProfile, CODING_AGENTS, codingAgentNamedBy, requireHost } from "./hosts.js";
import type { ProfileRequest } from "./model.js";

interface ProfileChoice extends Omit<ProfileRequest, "program" | "args"> {
  readonly command: readonly string[];
  /** The value of `--profile`: a host's name, or `none`. By default the command's first word decides. */
  readonly name?: string | undefined;
}

/**
 * Builds the profile of the coding agent that a command starts. Resolves to undefined for any other command.
 */
export async function selectProfile({
  command,
  name,
  ...rest
}: ProfileChoice): Promise<HostProfile | undefined> {
  if (name === "none") return undefined;
  const host =
    name === undefined ? codingAgentNamedBy(command[0] ?? "") : requireHost(CODING_AGENTS, name, "none");
  if (!host) return undefined;
  // The host's own arguments follow its name, which need not be the first word, as in `npx @openai/codex`.
  const position = command.findIndex((word) => codingAgentNamedBy(word) === host);
  const split = Math.max(0, position) + 1;
  return buildHostProfile(host, { ...rest, program: command.slice(0, split), args: command.slice(split) });
}
