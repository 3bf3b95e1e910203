import { join } from "node:path";
import { expect } from "vitest";
import { createWardedWorld } from "./warded.js";

/** Defines `c NAME`, which commits a new file under the subject NAME. */
export const COMMIT = 'set -e; c() { echo "$1" > "$1"; git add "$1"; git commit -qm "$1"; };';

/** A world with a repository that has one commit of the user's, tagged `base`. */
export async function createAttestingWorld(constitution: object = {}, initFlags = "") {
  const world = createWardedWorld(constitution);
  await world.outside(`${COMMIT} git init -q ${initFlags}; c first; git tag base`);
  const git = async (args: string, cwd?: string) => (await world.outside(`git ${args}`, { cwd })).trim();
  /** The state folder of someone who has never run Lorica. */
  const emptyHome = join(world.root, "no-state");
  return {
    ...world,
    git,
    emptyHome,
    async commitInRun(script: string) {
      const result = await world.sh(`${COMMIT} ${script}`);
      expect(result, result.stderr).toMatchObject({ code: 0 });
    },
    attest: async (...flags: string[]) => JSON.parse(await world.operate("attest", "--json", ...flags)),
    key: async (...flags: string[]) => (await world.operate("keys", "export-public", ...flags)).trim(),
    noteOf: (revision: string) => git(`notes --ref lorica show ${revision}`),
    /** Verifies as a CI job would, with nothing but the repository. */
    check: (revision: string, flags: string[], cwd?: string) =>
      world.lorica(["verify", "--commit", revision, ...flags], { cwd, env: { LORICA_HOME: emptyHome } }),
  };
}

export function statementIn(envelope: string) {
  return JSON.parse(Buffer.from(JSON.parse(envelope).payload, "base64").toString());
}
