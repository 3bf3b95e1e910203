// Helpers that the profiles of all coding agents share.
import { homedir } from "node:os";
import { join } from "node:path";
import { LoricaError } from "../../../base/errors.js";
import { OWN_FOLDER } from "../../../sandbox/boundary/view.js";
import type { ProfileRequest } from "../model.js";

/** The command that starts Lorica inside the sandbox, whatever PATH the host gives its hooks. */
export const LORICA_INSIDE = [`${OWN_FOLDER}/bin/node`, `${OWN_FOLDER}/bin/lorica`] as const;

/**
 * Throws if the command has a flag that would undo the profile, so that a run never silently loses the gate.
 */
export function refuseFlags({ args }: ProfileRequest, unwanted: RegExp, why: string): void {
  // A flag's value may be the next word.
  const spellings = args.flatMap((word, index) =>
    word.startsWith("-") ? [word, `${word}=${args[index + 1]}`] : [],
  );
  const [given] = spellings.flatMap((spelling) => unwanted.exec(spelling)?.[0].replace(/=$/, "") ?? []);
  if (given)
    throw new LoricaError(
      "USAGE",
      `${given} ${why}`,
      "leave it out, or run without the profile: --profile none",
    );
}

export function noteServersLeftOut({ onNote }: ProfileRequest, servers: object): void {
  const names = Object.keys(servers).filter((name) => name !== "lorica");
  if (names.length > 0)
    onNote(
      `your MCP servers (${names.join(", ")}) stay outside; to use one, list it under \`servers\` in lorica.yaml`,
    );
}

/** The folder of skills that are meant for any coding agent. */
export function sharedFolder(): string {
  return join(homedir(), ".agents");
}
