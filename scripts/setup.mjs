// Brings a clone up to date, so that `npm start` and `npm test` need no step before them.
import { execSync } from "node:child_process";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";

const INSTALLED = "node_modules/.package-lock.json";
const BUILT = ["dist/bin/lorica.cjs", "build/lorica-launcher"]; // The file that each build writes last.

/** @param {string} path @returns {number} */
function modifiedAt(path) {
  return statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
}

/** Includes folders, whose times change when a file is removed. @param {string} folder @returns {string[]} */
function listTree(folder) {
  return [
    folder,
    ...readdirSync(folder, { recursive: true, encoding: "utf8" }).map((name) => join(folder, name)),
  ];
}

/** @returns {boolean} */
function isBuilt() {
  const builtAt = Math.min(...BUILT.map(modifiedAt));
  const sources = [
    "package.json",
    "package-lock.json",
    "tsconfig.json",
    ...["src", "native", "profiles", "scripts"].flatMap(listTree),
  ];
  return sources.every((path) => modifiedAt(path) < builtAt);
}

/** Prints progress, because `npm run -s` does not. @param {string} what @param {string} command @returns {void} */
function announceAndRun(what, command) {
  console.error(`${what} Lorica…`);
  execSync(command, { stdio: "inherit" });
}

// `npm ci` builds too, through the install and prepare scripts.
if (modifiedAt(INSTALLED) < modifiedAt("package-lock.json"))
  announceAndRun("Installing and building", "npm ci --include=dev --no-audit --no-fund");
else if (!isBuilt()) announceAndRun("Building", "npm run -s build");
