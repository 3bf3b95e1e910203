// What all `lorica society` commands share.
import { readSocietyMembership, signerOf } from "../../../agents/society/membership.js";
import type { ActSigner } from "../../../agents/society/replay.js";
import { Society } from "../../../agents/society/society.js";
import { resolveAgent, resolveHome } from "../../../base/home.js";
import { print, printJson } from "../terminal/output.js";

export interface SocietyFlags {
  readonly society?: string;
  readonly agent?: string;
  readonly steward?: boolean;
  readonly json?: boolean;
}

/** Opens the society that `--society` names, or else the agent's own, or else the only one. */
export async function withSociety<Result>(
  flags: SocietyFlags,
  use: (society: Society) => Promise<Result>,
): Promise<Result> {
  const home = resolveHome();
  const society = await Society.open(
    home,
    flags.society ?? readSocietyMembership(home, resolveAgent(flags.agent))?.society,
  );
  try {
    return await use(society);
  } finally {
    society.close();
  }
}

/** Like `withSociety`, and also passes the signer: the agent, or with `--steward` the operator. */
export function withSigner(
  flags: SocietyFlags,
  use: (society: Society, signer: ActSigner) => Promise<void>,
): Promise<void> {
  return withSociety(flags, async (society) =>
    use(society, flags.steward ? society.steward : await signerOf(society, resolveAgent(flags.agent))),
  );
}

/** Prints `fields` with `--json`, and otherwise `lines`. */
export function printOutcome(
  { json }: SocietyFlags,
  fields: object,
  ...lines: (string | readonly string[])[]
): void {
  if (json) printJson(fields);
  else for (const line of lines.flat()) print(line);
}
