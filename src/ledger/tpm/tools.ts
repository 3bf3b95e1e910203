import { spawnSync } from "node:child_process";
import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { errorCode } from "../../base/errors.js";
import { AS_SYSTEM_PROGRAM } from "../../base/installation.js";
import { hasResourceManager, tpmAddress } from "./address.js";
import { requireDevice, toolFailure } from "./failures.js";
import { withTpmLock } from "./lock.js";
import { SCRATCH_FOLDER, systemProgram } from "./programs.js";

const TOOL_MS_MAX = 20_000;

/** Bound to this TPM, and with no password to guess, so that a lockout which others cause does not reach it. */
export const OBJECT_ATTRIBUTES = "fixedtpm|fixedparent|userwithauth|noda";

/** One turn at the TPM. The tools hand objects to each other as files, which lie in a folder of the turn's own. */
export class Tools {
  constructor(
    private readonly program: string,
    private readonly folder: string,
  ) {}

  /** Returns what the tool printed. A secret goes in `input`, never in `args` or a file. */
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

  /** For a tool that loads objects. A TPM has room for three, and the tools never unload one. */
  runAndUnload(tool: string, args: readonly string[], input?: Buffer): Buffer {
    try {
      return this.run(tool, args, input);
    } finally {
      if (!hasResourceManager()) this.flush("--transient-object");
    }
  }

  /** A failure here must not hide the one before it, and a later turn clears what is left. */
  flush(what: string): void {
    try {
      this.run("flushcontext", [what]);
    } catch {}
  }

  /** The TPM derives the same key from the same template every time, so none is stored in it. */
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

/** `work` may be called again. */
export function withTools<T>(work: (tools: Tools) => T): T {
  requireDevice();
  const program = systemProgram("tpm2", "tpm2-tools");
  return withTpmLock(() => {
    // Always the same name, so that what a killed process left goes too.
    const folder = join(SCRATCH_FOLDER, `lorica-tpm-${process.geteuid?.()}`);
    rmSync(folder, { recursive: true, force: true });
    mkdirSync(folder, { mode: 0o700 }); // It fails if another user got in between.
    const tools = new Tools(program, folder);
    try {
      return work(tools);
    } catch (error) {
      if (errorCode(error) !== "TPM_FULL" || hasResourceManager()) throw error;
      // Nothing else clears up after a process that was killed in its turn.
      for (const what of ["--transient-object", "--loaded-session", "--saved-session"]) tools.flush(what);
      return work(tools);
    } finally {
      rmSync(folder, { recursive: true, force: true });
    }
  });
}
