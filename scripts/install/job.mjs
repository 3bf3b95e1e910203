// Uses an installed Lorica as a user would, and checks the results.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { ROOT, run } from "./shell.mjs";

/** @typedef {import("./shell.mjs").RunContext} RunContext */

const AGENT = `require("node:fs").writeFileSync("made.txt", "made");
fetch("http://refused.example.invalid").then(() => process.exit(1), () => {});`;

/** @param {RunContext} context @param {string[]} args @returns {Promise<string>} */
async function lorica(context, ...args) {
  return (await run(context, ["lorica", ...args])).stdout;
}

/** @param {RunContext} context @returns {Promise<void>} */
export async function useSandbox(context) {
  assert.match(await lorica(context, "doctor"), /^ok +sandbox/);
  await lorica(context, "run", "--", "node", "-e", AGENT);
  assert.equal(readFileSync(join(context.cwd, "made.txt"), "utf8"), "made");
  const log = await lorica(context, "log");
  assert.match(log, /added made\.txt/);
  assert.match(log, /REFUSED +connect to refused\.example\.invalid/);
}

/** Checks that `run` refuses without a launcher. Returns the path of the build script that `doctor` suggests.
 * @param {RunContext} context @returns {Promise<string>} */
export async function checkWithoutLauncher(context) {
  const refusal = await run(context, ["lorica", "run", "--", "node", "-e", AGENT], { exit: 125 });
  assert.ok(!existsSync(join(context.cwd, "made.txt")));
  const { stdout } = await run(context, ["lorica", "doctor"], { exit: 1 });
  const [, buildScript] = /node "(.+)"$/m.exec(stdout) ?? [];
  assert.ok(buildScript && existsSync(buildScript), stdout);
  assert.ok(refusal.stderr.includes(buildScript), refusal.stderr);
  return buildScript;
}

/** Checks the commands that need no sandbox. @param {RunContext} context @returns {Promise<void>} */
export async function useCommands(context) {
  const { cid } = JSON.parse(await lorica(context, "memory", "add", "Deploys go out on Tuesdays", "--json"));
  assert.match(await lorica(context, "memory", "search", "when do we deploy?"), /Tuesdays/);
  await lorica(context, "memory", "forget", cid);
  assert.deepEqual(JSON.parse(await lorica(context, "memory", "search", "when do we deploy?", "--json")), []);
  assert.ok((await lorica(context, "log", "--json")).includes(cid));

  // This ratio needs the token counter that the build bundles.
  await lorica(context, "agent", "rules", "add", "Ask before you delete anything.");
  assert.equal(JSON.parse(await lorica(context, "agent", "metrics", "--json")).vtcr, 1);

  assert.match(await lorica(context, "verify"), /^PASS/);
  await lorica(context, "report", "--out", "report.html");
  assert.match(await lorica(context, "verify", "--report", "report.html"), /^PASS/);
  await useConsole(context);
}

/** @param {RunContext} context @returns {Promise<void>} */
async function useConsole(context) {
  const server = spawn("lorica", ["console", "--no-open"], context);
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

/** Compiles and runs a program that imports every subpath. `context` is beside the `node_modules` that holds Lorica.
 * @param {RunContext} context @returns {Promise<void>} */
export async function useLibrary(context) {
  const { exports } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
  const names = Object.keys(exports).flatMap((subpath) => /^\.\/(\w+)$/.exec(subpath)?.[1] ?? []);
  const imports = names.map((name) => `export * as ${name} from "lorica/${name}";\n`);
  writeFileSync(join(context.cwd, "subpaths.mts"), imports.join(""));
  copyFileSync(new URL("consumer.mts", import.meta.url), join(context.cwd, "consumer.mts"));
  // A TypeScript project has Node's types, but none of the others that this checkout has.
  mkdirSync(join(context.cwd, "types"));
  symlinkSync(join(ROOT, "node_modules/@types/node"), join(context.cwd, "types/node"));
  await run(context, [
    ...["node", join(ROOT, "node_modules/.bin/tsc"), "--strict", "--skipLibCheck", "false"],
    ...["--module", "nodenext", "--target", "es2022", "--types", "node", "subpaths.mts", "consumer.mts"],
    ...["--typeRoots", "types"],
  ]);
  await run(context, ["node", "--import", "./subpaths.mjs", "consumer.mjs"]);
  assert.match(await lorica(context, "verify", "--agent", "library"), /^PASS/);
}

/** Checks `Host`, since the public modules need LiteLLM or torch. @param {RunContext} context @returns {Promise<void>} */
export async function usePython(context) {
  await run(context, ["python3", "-m", "venv", "venv"]);
  await run(context, ["venv/bin/pip", "install", "--disable-pip-version-check", join(ROOT, "python")]);
  const program = `
from importlib.resources import files
from lorica._host import Host
assert all(files("lorica").joinpath(name).is_file() for name in ["py.typed", "litellm.py", "transformers.py"])
host = Host("litellm", agent="python")
host.remember("The office serves tea")
print(host.recall("what does the office serve?"))
host.close()`;
  assert.match((await run(context, ["venv/bin/python", "-c", program])).stdout, /The office serves tea/);
}
