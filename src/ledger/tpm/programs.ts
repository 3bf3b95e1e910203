import { existsSync } from "node:fs";
import { join } from "node:path";
import { LoricaError } from "../../base/errors.js";
import { PROGRAM_FOLDERS } from "../../base/installation.js";

/** In memory, and no sandbox sees the host's. */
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
