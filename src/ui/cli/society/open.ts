import { readMembership, signerOf } from "../../../agents/society/membership.js";
import type { Signer } from "../../../agents/society/replay.js";
import { Society } from "../../../agents/society/society.js";
import { resolveAgent, resolveHome } from "../../../base/home.js";
import { print, printJson } from "../output.js";

export interface SocietyFlags {
  readonly society?: string;
  readonly agent?: string;
  readonly steward?: boolean;
  readonly json?: boolean;
}

export async function withSociety<Result>(
  flags: SocietyFlags,
  use: (society: Society) => Promise<Result>,
): Promise<Result> {
  const home = resolveHome();
  const society = await Society.open(
    home,
    flags.society ?? readMembership(home, resolveAgent(flags.agent))?.society,
  );
  try {
    return await use(society);
  } finally {
    society.close();
  }
}

/** For a command that an agent signs, or with `--steward` the operator. */
export function acting(
  flags: SocietyFlags,
  use: (society: Society, signer: Signer) => Promise<void>,
): Promise<void> {
  return withSociety(flags, async (society) =>
    use(society, flags.steward ? society.steward : await signerOf(society, resolveAgent(flags.agent))),
  );
}

export function report(
  { json }: SocietyFlags,
  fields: object,
  ...lines: (string | readonly string[])[]
): void {
  if (json) printJson(fields);
  else for (const line of lines.flat()) print(line);
}
