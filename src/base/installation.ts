// Where Lorica's own files are. All other code asks here, so it works at any depth and from the command's bundle.
import { createRequire } from "node:module";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { outermostModules } from "./paths.js";

/** The package's folder. This module and the command's bundle are both two levels below it. */
export const PACKAGE = fileURLToPath(new URL("../..", import.meta.url)).replace(/[/\\]$/, "");

/** The path of a file in the package. */
export function packageFile(name: string): string {
  return join(PACKAGE, name);
}

/** The path of a file that the build writes, such as a script that runs in its own process or thread. */
export function builtFile(name: string): string {
  return join(PACKAGE, "dist", name);
}

/** The outermost `node_modules` that holds Lorica. Any package in it could be made to load in the warden. */
export const INSTALLATION = outermostModules(PACKAGE);

/** The script of the `lorica` command. */
export const COMMAND = builtFile("bin/lorica.cjs");

/** The code that the next `lorica` will run, outside any sandbox. */
export const OWN_CODE = [
  process.execPath,
  ...["package.json", "dist", "build", "node_modules"].map(packageFile),
];

/** Where Lorica looks for the system's programs. Not PATH, which often leads through a workspace. */
export const PROGRAM_FOLDERS = ["/usr/bin", "/bin", "/usr/local/bin", "/run/current-system/sw/bin"];

/** Options with which to start one of them by name. */
export const AS_SYSTEM_PROGRAM = { cwd: "/", env: { PATH: PROGRAM_FOLDERS.join(":") } };

export function ownVersion(): string {
  return createRequire(import.meta.url)("lorica/package.json").version;
}
