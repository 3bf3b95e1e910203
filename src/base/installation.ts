// Locates Lorica's own files and the system's programs. Other code gets these paths here, so that it works at
// any folder depth and from the command's bundle.
import { createRequire } from "node:module";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { outermostModules } from "./paths.js";

/** The package's folder. This module and the command's bundle are both two levels below it. */
export const PACKAGE_ROOT = fileURLToPath(new URL("../..", import.meta.url)).replace(/[/\\]$/, "");

/** The path of a file in the package. */
export function packageFile(name: string): string {
  return join(PACKAGE_ROOT, name);
}

/** The path of a file that the build writes, such as a script that runs in its own process or thread. */
export function builtFile(name: string): string {
  return join(PACKAGE_ROOT, "dist", name);
}

/**
 * The outermost `node_modules` that contains Lorica, if any. An agent that could write any package in it
 * could get its code loaded by the warden.
 */
export const OUTERMOST_NODE_MODULES = outermostModules(PACKAGE_ROOT);

/** The script of the `lorica` command. */
export const COMMAND_SCRIPT = builtFile("bin/lorica.cjs");

/** The paths of the code that the next `lorica` command will run, outside any sandbox. */
export const OWN_CODE = [
  process.execPath,
  ...["package.json", "dist", "build", "node_modules"].map(packageFile),
];

/**
 * Where Lorica looks for system programs. It ignores PATH, which often includes folders that an agent can
 * write.
 */
export const PROGRAM_FOLDERS = ["/usr/bin", "/bin", "/usr/local/bin", "/run/current-system/sw/bin"];

/** Spawn options for running a system program by name, with a fixed PATH and no other environment. */
export const AS_SYSTEM_PROGRAM = { cwd: "/", env: { PATH: PROGRAM_FOLDERS.join(":") } };

export function ownVersion(): string {
  return createRequire(import.meta.url)("lorica/package.json").version;
}
