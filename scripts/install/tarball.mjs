// Packs the built package, and checks that the tarball holds exactly the expected files.
import assert from "node:assert/strict";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { ROOT, run } from "./shell.mjs";

const SINGLE_FILES = [
  "README.md",
  "lorica.schema.json",
  "package.json",
  "profile.schema.json",
  "python/pyproject.toml",
];

/** The files that each folder ships. The CLI's modules are shipped only in its bundle. */
const SHIPPED = {
  dist: /^(?!ui\/cli\/).*(\.(js|cjs|d\.ts|cache|css|json|txt|wasm)|\/LICENSE)$/,
  native: /\.(c|h|mjs|apparmor|md)$/,
  profiles: /\.yaml$/,
  "python/src": /\.(py|typed)$/,
};

/** @param {import("./shell.mjs").RunContext} context @returns {Promise<string>} */
export async function pack(context) {
  // Without --ignore-scripts, npm would rebuild dist/ while tests may be using it.
  const { stdout } = await run(context, ["npm", "pack", "--ignore-scripts", "--silent", ROOT]);
  return join(context.cwd, stdout.trim());
}

/** @param {import("./shell.mjs").RunContext} context @param {string} tarball @returns {Promise<string>} */
export async function checkTarball(context, tarball) {
  const { stdout } = await run(context, ["tar", "-tzf", tarball]);
  const packed = new Set(stdout.match(/(?<=^package\/).+/gm));
  const expected = new Set(SINGLE_FILES);
  for (const [folder, pattern] of Object.entries(SHIPPED))
    for (const name of readdirSync(join(ROOT, folder), { recursive: true, encoding: "utf8" }))
      if (pattern.test(name) && statSync(join(ROOT, folder, name)).isFile())
        expected.add(`${folder}/${name}`);
  for (const name of readFileSync(join(ROOT, "dist/.npmignore"), "utf8").split("\n"))
    expected.delete(`dist${name}`);
  const missing = [...expected].filter((path) => !packed.has(path));
  const stray = [...packed].filter((path) => !expected.has(path));
  assert.deepEqual({ missing, stray }, { missing: [], stray: [] });

  await run(context, ["publint", "--strict", tarball]);
  await run(context, ["attw", "--profile", "esm-only", tarball]);
  return `${packed.size} files in ${(statSync(tarball).size / 1e6).toFixed(1)} MB`;
}
