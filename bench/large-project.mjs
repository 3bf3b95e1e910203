// A generated git project of the size of a large web application, for the benchmarks of snapshots and drafts.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";

/** @import { Bench } from "./support.mjs" */

export const TRACKED_FILES = 5000;
export const IGNORED_FILES = 300_000;
const FILES_PER_FOLDER = 10;
const FOLDERS_PER_PACKAGE = 15;

/**
 * Fills the workspace with committed files in `src` and ignored files in `node_modules`. No two files have the
 * same content, and their sizes range from a line to about 4 kB.
 * @param {Bench} bench @returns {void}
 */
export function createLargeProject(bench) {
  writeFileSync(join(bench.workspace, ".gitignore"), "node_modules/\n");
  writeTree(join(bench.workspace, "src"), TRACKED_FILES - 1);
  writeTree(join(bench.workspace, "node_modules"), IGNORED_FILES);
  const identity = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.test"];
  bench.run(["git", "init", "--quiet"]);
  bench.run(["git", "add", "--all"]);
  bench.run(["git", ...identity, "commit", "--quiet", "--message", "first"]);
  bench.run(["sync", "--file-system", "."]); // Otherwise the first measurement would pay for these writes.
}

/** @param {string} root @param {number} files @returns {void} */
function writeTree(root, files) {
  for (let file = 0; file < files; file++) {
    const number = Math.floor(file / FILES_PER_FOLDER);
    const folder = join(root, `package-${Math.floor(number / FOLDERS_PER_PACKAGE)}`, `part-${number}`);
    if (file % FILES_PER_FOLDER === 0) mkdirSync(folder, { recursive: true });
    writeFileSync(
      join(folder, `module-${file}.js`),
      `export const value = "${file} of ${files}";\n`.repeat(1 + (file % 97)),
    );
  }
}
