// Runs the example agent under the warden, in a temp folder, then shows and verifies its record.
import { execFileSync, spawnSync } from "node:child_process";
import { copyFileSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const cli = fileURLToPath(new URL("../dist/bin/lorica.cjs", import.meta.url));
const root = mkdtempSync(join(tmpdir(), "lorica-tour-"));
const workspace = join(root, "shop");
const home = join(root, "state");
const options = { cwd: workspace, env: { ...process.env, LORICA_HOME: home, LORICA_AGENT: "example" } };

/** @param {string[]} args @returns {void} */
function lorica(...args) {
  console.log(`\n$ lorica ${args.join(" ")}`);
  execFileSync(process.execPath, [cli, ...args], { ...options, stdio: "inherit" });
}

/** @returns {void} */
function createProject() {
  writeFileSync(
    join(workspace, "total.js"),
    "module.exports = (prices) => prices.reduce((sum, price) => sum - price, 0);\n",
  );
  writeFileSync(
    join(workspace, "total.test.js"),
    'require("assert").equal(require("./total.js")([2, 3]), 5);\n',
  );
  copyFileSync(new URL("agent.mjs", import.meta.url), join(workspace, "agent.mjs"));
  const settings = ["user.name Example", "user.email example@example.invalid", "commit.gpgSign false"];
  for (const command of [
    "init --quiet",
    ...settings.map((setting) => `config ${setting}`),
    "add .",
    "commit --quiet --no-verify --message Begin",
  ]) {
    execFileSync("git", command.split(" "), options);
  }
}

/** @param {string} reason @returns {Promise<void>} */
async function showLedgerOnly(reason) {
  console.log(
    `No agent is run here:\n${reason}\nThe ledger works without a sandbox, so the tour shows only that.`,
  );
  /** @type {typeof import("../src/ledger/public.js")} */
  const { openLedger } = await import(new URL("../dist/ledger/public.js", import.meta.url).href);
  const ledger = await openLedger({ home, agent: "example" });
  await ledger.append({
    type: "tool",
    trigger: { request: "show the ledger" },
    outcome: { status: "success" },
  });
  await ledger.close();
}

try {
  mkdirSync(workspace);
  const doctor = spawnSync(process.execPath, [cli, "doctor"], { ...options, encoding: "utf8" });
  if (doctor.status !== 0) await showLedgerOnly(doctor.stdout + doctor.stderr);
  else if (spawnSync("git", ["--version"]).error) await showLedgerOnly("the example agent needs git\n");
  else {
    createProject();
    lorica("run", "--", "node", "agent.mjs");
  }
  lorica("log");
  lorica("verify");
} finally {
  rmSync(root, { recursive: true, force: true });
}
