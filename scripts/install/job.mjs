// What a user does with an installed Lorica.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { ROOT, run } from "./shell.mjs";

/** @typedef {import("./shell.mjs").Place} Place */

const AGENT = `require("node:fs").writeFileSync("made.txt", "made");
fetch("http://refused.example.invalid").then(() => process.exit(1), () => {});`;

/** @param {Place} place @param {string[]} args @returns {Promise<string>} */
async function lorica(place, ...args) {
  return (await run(place, ["lorica", ...args])).stdout;
}

/** @param {Place} place @returns {Promise<void>} */
export async function useSandbox(place) {
  assert.match(await lorica(place, "doctor"), /^ok +sandbox/);
  await lorica(place, "run", "--", "node", "-e", AGENT);
  assert.equal(readFileSync(join(place.cwd, "made.txt"), "utf8"), "made");
  const story = await lorica(place, "log");
  assert.match(story, /added made\.txt/);
  assert.match(story, /REFUSED +connect to refused\.example\.invalid/);
}

/** With no launcher, `run` must run nothing. Returns the script that `doctor` says will build it.
 * @param {Place} place @returns {Promise<string>} */
export async function findCure(place) {
  const refusal = await run(place, ["lorica", "run", "--", "node", "-e", AGENT], { exit: 125 });
  assert.ok(!existsSync(join(place.cwd, "made.txt")));
  const { stdout } = await run(place, ["lorica", "doctor"], { exit: 1 });
  const [, cure] = /node "(.+)"$/m.exec(stdout) ?? [];
  assert.ok(cure && existsSync(cure), stdout);
  assert.ok(refusal.stderr.includes(cure), refusal.stderr);
  return cure;
}

/** All that needs no sandbox. @param {Place} place @returns {Promise<void>} */
export async function useCommands(place) {
  const { cid } = JSON.parse(await lorica(place, "memory", "add", "Deploys go out on Tuesdays", "--json"));
  assert.match(await lorica(place, "memory", "search", "when do we deploy?"), /Tuesdays/);
  await lorica(place, "memory", "forget", cid);
  assert.deepEqual(JSON.parse(await lorica(place, "memory", "search", "when do we deploy?", "--json")), []);
  assert.ok((await lorica(place, "log", "--json")).includes(cid));

  // This ratio needs the token counter that the build bundles.
  await lorica(place, "agent", "rules", "add", "Ask before you delete anything.");
  assert.equal(JSON.parse(await lorica(place, "agent", "metrics", "--json")).vtcr, 1);

  assert.match(await lorica(place, "verify"), /^PASS/);
  await lorica(place, "report", "--out", "report.html");
  assert.match(await lorica(place, "verify", "--report", "report.html"), /^PASS/);
  await useConsole(place);
}

/** @param {Place} place @returns {Promise<void>} */
async function useConsole(place) {
  const server = spawn("lorica", ["console", "--no-open"], place);
  const closed = once(server, "close");
  try {
    const { value: link } = await createInterface(server.stdout)[Symbol.asyncIterator]().next();
    assert.ok(link, "the console printed no link");
    const page = await (await fetch(link)).text();
    for (const name of ["console.js", "console.css"]) {
      assert.ok(page.includes(`"${name}"`), page);
      const answer = await fetch(new URL(name, link));
      assert.equal(answer.status, 200);
      assert.notEqual(await answer.text(), "");
    }
  } finally {
    server.kill();
    await closed;
  }
}

/** Compiles and runs a program that imports every subpath. `place` is beside the `node_modules` that holds Lorica.
 * @param {Place} place @returns {Promise<void>} */
export async function useLibrary(place) {
  const { exports } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
  const names = Object.keys(exports).flatMap((subpath) => /^\.\/(\w+)$/.exec(subpath)?.[1] ?? []);
  const imports = names.map((name) => `export * as ${name} from "lorica/${name}";\n`);
  writeFileSync(join(place.cwd, "subpaths.mts"), imports.join(""));
  copyFileSync(new URL("consumer.mts", import.meta.url), join(place.cwd, "consumer.mts"));
  await run(place, [
    ...["node", join(ROOT, "node_modules/.bin/tsc"), "--strict", "--skipLibCheck", "false"],
    ...["--module", "nodenext", "--target", "es2022", "--types", "node", "subpaths.mts", "consumer.mts"],
    ...["--typeRoots", "node_modules/@types,node_modules/lorica/node_modules/@types"],
  ]);
  await run(place, ["node", "--import", "./subpaths.mjs", "consumer.mjs"]);
  assert.match(await lorica(place, "verify", "--agent", "library"), /^PASS/);
}

/** The public modules need LiteLLM or torch, so this drives what they share. @param {Place} place @returns {Promise<void>} */
export async function usePython(place) {
  await run(place, ["python3", "-m", "venv", "venv"]);
  await run(place, ["venv/bin/pip", "install", "--disable-pip-version-check", join(ROOT, "python")]);
  const program = `
from importlib.resources import files
from lorica._host import Host
assert all(files("lorica").joinpath(name).is_file() for name in ["py.typed", "litellm.py", "transformers.py"])
host = Host("litellm", agent="python")
host.remember("The office serves tea")
print(host.recall("what does the office serve?"))
host.close()`;
  assert.match((await run(place, ["venv/bin/python", "-c", program])).stdout, /The office serves tea/);
}
