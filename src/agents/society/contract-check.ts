import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, realpathSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { AS_SYSTEM_PROGRAM } from "../../base/installation.js";
import { amendPolicy } from "../../policy/constitution/amend.js";
import type { Constitution } from "../../policy/constitution/model.js";
import { defaultConstitution } from "../../policy/constitution/settings.js";
import { type CheckResult, runCheck } from "../../warden/check.js";
import { commitsToCheck, requireOpenContract } from "./machine/firms.js";
import { recordTerminations } from "./membership.js";
import type { Society } from "./society.js";

const LIMITS = { timeMs: 10 * 60_000, memoryBytes: 4 * 2 ** 30 };
const VARIABLES = ["PATH", "HOME", "LANG"];

export interface ContractCheckOptions {
  /**
   * True if the steward vouches that a member's contract is real work. The steward's own contracts always
   * count as such.
   */
  readonly vouches: boolean;
  onNote(note: string): void;
}

/**
 * Runs a contract's command in a sandbox, on exactly the files that were committed. If it passes, the escrow
 * pays out.
 */
export async function checkContract(
  society: Society,
  id: number,
  { vouches, onNote }: ContractCheckOptions,
): Promise<CheckResult> {
  const contract = requireOpenContract(society.state, id);
  const commits = commitsToCheck(society.state, contract);
  const files = [contract, ...contract.commits.values()].flatMap((each) => each.files);
  const scratch = realpathSync(mkdtempSync(join(tmpdir(), "lorica-check-")));
  try {
    // Each check gets empty caches, so that it cannot leave anything for the next one.
    const [workspace, caches] = [join(scratch, "work"), join(scratch, "caches")];
    mkdirSync(workspace);
    for (const { name, hash } of files)
      await writeFile(join(workspace, name), society.assets.read(hash), { flag: "wx", mode: 0o700 });
    const fixedPaths = files.map(({ name }) => join(workspace, name));
    const spec = {
      home: society.home,
      agent: society.checkAgent,
      workspace,
      caches,
      fixedPaths,
      constitution: checkPolicy(),
    };
    const acceptance = await runCheck(spec, contract.command, onNote);
    const { passed, code, run } = acceptance;
    await recordTerminations(society, contract.commits.keys());
    await society.act(society.steward, {
      type: "verdict",
      contract: id,
      commits,
      passed,
      code,
      run,
      vouches,
    });
    return acceptance;
  } finally {
    // Use chmod and rm, since the check may have made folders unreadable or nested them too deeply for Node.
    spawnSync("chmod", ["-R", "u+rwX", scratch], AS_SYSTEM_PROGRAM);
    if (spawnSync("rm", ["-rf", scratch], AS_SYSTEM_PROGRAM).status !== 0)
      onNote(`${scratch} could not be removed`);
  }
}

/** The policy of a check: no network, and almost none of the steward's environment variables. */
function checkPolicy(): Constitution {
  return amendPolicy(defaultConstitution(), {
    limits: LIMITS,
    environment: { deny: Object.keys(process.env).filter((name) => !VARIABLES.includes(name)) },
    // The sandbox is enforced regardless. All checks share one agent, whose level one firm must not raise for
    // the next.
    containment: { mode: "report" },
  });
}
