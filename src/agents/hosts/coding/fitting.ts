import { homedir } from "node:os";
import { join } from "node:path";
import { LoricaError } from "../../../base/errors.js";
import { OWN_FOLDER } from "../../../sandbox/boundary/view.js";
import type { ProfileRequest } from "../model.js";

/** What starts Lorica inside the sandbox, whatever PATH the host gives its hooks. */
export const LORICA_INSIDE = [`${OWN_FOLDER}/bin/node`, `${OWN_FOLDER}/bin/lorica`] as const;

/** Some flags would undo the profile, and a run must not quietly go without the gate. */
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
