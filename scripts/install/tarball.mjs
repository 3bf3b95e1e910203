// Packs what is built, and checks the tarball.
import assert from "node:assert/strict";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { ROOT, run } from "./shell.mjs";

const LOOSE = ["README.md", "lorica.schema.json", "package.json", "python/pyproject.toml"];

/** What each folder ships. The command's modules travel only in its bundle. */
const SHIPPED = {
  dist: /^(?!cli\/).*(\.(js|cjs|d\.ts|cache|css|txt|wasm)|\/LICENSE)$/,
  native: /\.(c|h|mjs|apparmor|md)$/,
  "python/src": /\.(py|typed)$/,
};

/** @param {import("./shell.mjs").Place} place @returns {Promise<string>} */
export async function pack(place) {
  // With its scripts, npm would build again, under any test that is running.
  const { stdout } = await run(place, ["npm", "pack", "--ignore-scripts", "--silent", ROOT]);
  return join(place.cwd, stdout.trim());
}

/** @param {import("./shell.mjs").Place} place @param {string} tarball @returns {Promise<string>} */
export async function checkTarball(place, tarball) {
  const { stdout } = await run(place, ["tar", "-tzf", tarball]);
  const packed = new Set(stdout.match(/(?<=^package\/).+/gm));
  const expected = new Set(LOOSE);
  for (const [folder, pattern] of Object.entries(SHIPPED))
    for (const name of readdirSync(join(ROOT, folder), { recursive: true, encoding: "utf8" }))
      if (pattern.test(name) && statSync(join(ROOT, folder, name)).isFile())
        expected.add(`${folder}/${name}`);
  for (const name of readFileSync(join(ROOT, "dist/.npmignore"), "utf8").split("\n"))
    expected.delete(`dist${name}`);
  const missing = [...expected].filter((path) => !packed.has(path));
  const stray = [...packed].filter((path) => !expected.has(path));
  assert.deepEqual({ missing, stray }, { missing: [], stray: [] });

  await run(place, ["publint", "--strict", tarball]);
  await run(place, ["attw", "--profile", "esm-only", tarball]);
  return `${packed.size} files in ${(statSync(tarball).size / 1e6).toFixed(1)} MB`;
}
