// Brings a clone up to date, so that `npm start` and `npm test` need no step before them.
import { execSync } from "node:child_process";
import { statSync } from "node:fs";

/** @param {string} path @returns {number} */
function modifiedAt(path) {
  return statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
}

const installed = modifiedAt("node_modules/.package-lock.json") >= modifiedAt("package-lock.json");
// `npm ci` builds too, through the install and prepare scripts.
execSync(installed ? "npm run -s build" : "npm ci --include=dev --no-audit --no-fund", { stdio: "inherit" });
