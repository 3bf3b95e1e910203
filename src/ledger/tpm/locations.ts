// Locates the TPM, the programs that talk to it, and their scratch folder.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { LoricaError } from "../../base/errors.js";
import { PROGRAM_FOLDERS } from "../../base/installation.js";

const DEFAULT_DEVICE = "/dev/tpmrm0";

/**
 * The TCTI string that tells tpm2-tools which TPM to use. It is always set explicitly, because by default the
 * tools fall back to a simulator on a port that any user could listen on.
 */
export function tpmAddress(): string {
  return process.env.TPM2TOOLS_TCTI || `device:${DEFAULT_DEVICE}`;
}

/** The TPM's device path. Undefined if the TPM is reached in another way, such as through a socket. */
export function tpmDevice(): string | undefined {
  return /^device:(.+)$/.exec(tpmAddress())?.[1];
}

export function isTpmDevice(realPath: string): boolean {
  return /^\/dev\/tpm(?:rm)?\d+$/.test(realPath) || realPath === tpmDevice();
}

/**
 * True if a resource manager is in use. It unloads what a program leaves in the TPM, and isolates programs
 * from each other.
 */
export function hasResourceManager(): boolean {
  return /^(?:device:\/dev\/tpmrm\d+$|tabrmd)/.test(tpmAddress());
}

/** Where the tools' temporary files go. It is in memory, and no sandbox can see the host's /dev/shm. */
export const SCRATCH_FOLDER = "/dev/shm";

export function systemProgram(name: string, fromPackage: string): string {
  const path = PROGRAM_FOLDERS.map((folder) => join(folder, name)).find((each) => existsSync(each));
  if (path) return path;
  throw new LoricaError(
    "TPM_TOOLS_MISSING",
    `using a TPM needs the program ${name}, which is in no system folder`,
    `install the package ${fromPackage}`,
  );
}
