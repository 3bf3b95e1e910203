import { spawnSync } from "node:child_process";
import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { errorCode } from "../../base/errors.js";
import { AS_SYSTEM_PROGRAM } from "../../base/installation.js";
import { requireDevice, toolFailure } from "./failures.js";
import { hasResourceManager, SCRATCH_FOLDER, systemProgram, tpmAddress } from "./locations.js";
import { withTpmLock } from "./lock.js";

const TOOL_MS_MAX = 20_000;

/**
 * Objects are bound to this TPM. They have no password, and are exempt from lockouts that other programs
 * cause.
 */
export const OBJECT_ATTRIBUTES = "fixedtpm|fixedparent|userwithauth|noda";

/**
 * Runs tpm2-tools while the TPM lock is held. The tools pass objects to each other as files in a private
 * folder.
 */
export class TpmTools {
  constructor(
    private readonly program: string,
    private readonly folder: string,
  ) {}

  /** Runs a tool and returns its output. Pass a secret in `input`, never in `args` or a file. */
  run(tool: string, args: readonly string[], input?: Buffer): Buffer {
    const { status, stdout, stderr } = spawnSync(this.program, [tool, ...args], {
      cwd: this.folder,
      env: { ...AS_SYSTEM_PROGRAM.env, TPM2TOOLS_TCTI: tpmAddress() },
      input,
      timeout: TOOL_MS_MAX,
      killSignal: "SIGKILL",
    });
    if (status !== 0) throw toolFailure(tool, String(stderr));
    return stdout;
  }

  /**
   * Like `run`, for a tool that loads objects. A TPM has room for only three, and the tools never unload
   * them.
   */
  runAndUnload(tool: string, args: readonly string[], input?: Buffer): Buffer {
    try {
      return this.run(tool, args, input);
    } finally {
      if (!hasResourceManager()) this.flush("--transient-object");
    }
  }

  /**
   * Unloads objects or sessions. It ignores failure, which must not hide an earlier error; a later call
   * clears what is left.
   */
  flush(what: string): void {
    try {
      this.run("flushcontext", [what]);
    } catch {}
  }

  /**
   * Derives a primary key. The same template always gives the same key, so nothing has to be stored in the
   * TPM.
   */
  derivePrimary(hierarchy: "owner" | "endorsement", use: "decrypt" | "sign", args: readonly string[]): void {
    const algorithm = use === "sign" ? "ecc256:ecdsa-sha256:null" : "ecc256:null:aes128cfb";
    const attributes = `${OBJECT_ATTRIBUTES}|sensitivedataorigin|restricted|${use}`;
    const template = ["-C", hierarchy, "-g", "sha256", "-G", algorithm, "-a", attributes];
    this.runAndUnload("createprimary", [...template, ...args]);
  }

  read(name: string): Buffer {
    return readFileSync(join(this.folder, name));
  }

  write(name: string, content: Buffer): void {
    writeFileSync(join(this.folder, name), content);
  }
}

/**
 * Runs `work` under the TPM lock, with a fresh scratch folder. `work` is retried once if the TPM was full.
 */
export function withTpmTools<T>(work: (tools: TpmTools) => T): T {
  requireDevice();
  const program = systemProgram("tpm2", "tpm2-tools");
  return withTpmLock(() => {
    // The name is fixed, so that files left by a killed process are removed too.
    const folder = join(SCRATCH_FOLDER, `lorica-tpm-${process.geteuid?.()}`);
    rmSync(folder, { recursive: true, force: true });
    mkdirSync(folder, { mode: 0o700 }); // This fails if another user has just created it.
    const tools = new TpmTools(program, folder);
    try {
      return work(tools);
    } catch (error) {
      if (errorCode(error) !== "TPM_FULL" || hasResourceManager()) throw error;
      // Without a resource manager, nothing else cleans up after a process that was killed while using the
      // TPM.
      for (const what of ["--transient-object", "--loaded-session", "--saved-session"]) tools.flush(what);
      return work(tools);
    } finally {
      rmSync(folder, { recursive: true, force: true });
    }
  });
}
