import { execFileSync } from "node:child_process";
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { defaultConstitution } from "../constitution/index.js";
import { type Acceptance, runCheck } from "../warden/index.js";
import { commitsToJudge, openContract } from "./machine/firms.js";
import type { Society } from "./society.js";

const CHECK_MS_MAX = 10 * 60_000;

/** The agent in whose chain a society's checks are recorded. */
export function judgeOf({ name }: Society): string {
  return `society.${name}`.slice(0, 64);
}

/** Runs a contract's command in a sandbox with no network, on the very bytes that were committed. If it passes, escrow pays. */
export async function accept(
  society: Society,
  id: number,
  onNote: (note: string) => void,
): Promise<Acceptance> {
  const contract = openContract(society.state, id);
  const commits = commitsToJudge(society.state, contract);
  const files = [contract, ...contract.commits.values()].flatMap((each) => each.files);
  const workspace = realpathSync(mkdtempSync(join(tmpdir(), "lorica-check-")));
  try {
    for (const { name, hash } of files)
      await writeFile(join(workspace, name), society.assets.read(hash), { flag: "wx", mode: 0o700 });
    const constitution = defaultConstitution();
    constitution.limits.timeMs = CHECK_MS_MAX;
    // The sandbox holds either way, and one firm's conduct must not leave the judge contained for the next.
    constitution.containment.mode = "report";
    const setting = { home: society.home, agent: judgeOf(society), workspace, constitution };
    const acceptance = await runCheck(setting, contract.command, onNote);
    await society.act(society.steward, { type: "verdict", contract: id, commits, ...acceptance });
    return acceptance;
  } finally {
    execFileSync("chmod", ["-R", "u+rwX", workspace]); // The check may have locked its folders.
    rmSync(workspace, { recursive: true, force: true });
  }
}
