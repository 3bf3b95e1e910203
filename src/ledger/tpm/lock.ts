import { spawnSync } from "node:child_process";
import { closeSync, constants, fstatSync, openSync } from "node:fs";
import { join } from "node:path";
import { errorMessage, LoricaError } from "../../base/errors.js";
import { SCRATCH_FOLDER, systemProgram } from "./locations.js";

const WAIT_SECONDS = 30;

let isHeld = false;

/**
 * Runs `work` under a lock that all of this user's Lorica processes share. Calls may be nested. The kernel
 * releases the lock if the process dies.
 */
export function withTpmLock<T>(work: () => T): T {
  if (isHeld) return work();
  const flock = systemProgram("flock", "util-linux");
  const file = openLockFile();
  try {
    // The lock belongs to the open file description, so this process keeps it after `flock` exits.
    const { status } = spawnSync(flock, ["-w", String(WAIT_SECONDS), "3"], {
      env: {},
      stdio: ["ignore", "ignore", "ignore", file],
    });
    if (status !== 0)
      throw new LoricaError(
        "TPM_BUSY",
        `another Lorica has kept the TPM for ${WAIT_SECONDS} seconds`,
        "end or resume that process, then retry",
      );
    isHeld = true;
    return work();
  } finally {
    isHeld = false;
    closeSync(file);
  }
}

function openLockFile(): number {
  const user = process.geteuid?.();
  const path = join(SCRATCH_FOLDER, `lorica-tpm-${user}.lock`);
  try {
    const file = openSync(path, constants.O_RDWR | constants.O_CREAT | constants.O_NOFOLLOW, 0o600);
    if (fstatSync(file).uid === user) return file;
    closeSync(file);
    throw new Error("it belongs to another user");
  } catch (cause) {
    const hint = `remove that file, or make ${SCRATCH_FOLDER} writable`;
    throw new LoricaError("TPM_BUSY", `cannot lock ${path}: ${errorMessage(cause)}`, hint, { cause });
  }
}
