import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { outermostModules } from "../paths.js";

const PACKAGE = fileURLToPath(new URL("../..", import.meta.url)).replace(/\/$/, "");

/** The outermost `node_modules` that holds Lorica. Any package in it could be made to load in the warden. */
export const INSTALLATION = outermostModules(PACKAGE);

export const COMMAND = join(PACKAGE, "dist/bin/lorica.cjs");

/** The code that the next `lorica` will run, outside any sandbox. */
export const OWN_CODE = [
  process.execPath,
  ...["package.json", "dist", "build", "node_modules"].map((name) => join(PACKAGE, name)),
];
