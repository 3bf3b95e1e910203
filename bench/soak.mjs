import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { CLI, median, PROJECT } from "./support.mjs";

/** @import { Bench, Result } from "./support.mjs" */
/** @typedef {{ megabytes: number, descriptors: number }} Sample */

const MINUTES = Number(process.env.SOAK_MINUTES ?? 20);
const SAMPLES = 240;

/** @param {Bench} bench @returns {Promise<Result[]>} */
export async function soak(bench) {
  const site = createServer((_, response) => response.end("x".repeat(20_000))).listen(0, "127.0.0.1");
  await once(site, "listening");
  const place = `127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (site.address()).port}`;
  const policy = join(bench.root, "policy.yaml");
  const server = { command: ["node", join(PROJECT, "test/support/mcp-server.mjs"), "both"] };
  writeFileSync(
    policy,
    JSON.stringify({
      network: { allow: [place] },
      tools: { allow: ["edit", "a__echo"] },
      servers: { a: server },
    }),
  );
  const agent = ["node", join(PROJECT, "bench/soak-agent.mjs"), place];
  const warden = spawn(
    process.execPath,
    [CLI, "run", "--quiet", "--policy", policy, "--allow-read", PROJECT, "--", ...agent],
    {
      cwd: bench.workspace,
      env: bench.env,
      stdio: ["pipe", "pipe", "inherit"],
    },
  );
  const [said, ended] = [warden.stdout.toArray(), once(warden, "exit")];

  /** @type {Sample[]} */
  const samples = [];
  while (samples.length < SAMPLES) {
    await sleep((MINUTES * 60_000) / SAMPLES);
    if (warden.exitCode !== null) break;
    samples.push(sample(Number(warden.pid)));
  }
  warden.stdin.end();
  const [code] = await ended;
  site.close();
  if (code !== 0) throw new Error(`the run ended with ${code}`);
  const verdict = bench.run([process.execPath, CLI, "verify"]).stdout.split("\n")[0];

  // The first quarter is warm-up, while heaps and caches fill.
  /** @param {keyof Sample} field @returns {number[]} */
  const byQuarter = (field) =>
    [0, 1, 2, 3].map((quarter) =>
      median(
        samples.slice((quarter * SAMPLES) / 4, ((quarter + 1) * SAMPLES) / 4).map((each) => each[field]),
      ),
    );
  /** @param {keyof Sample} field @returns {Result} */
  const flat = (field) => {
    const [, second = 0, , last = 0] = byQuarter(field);
    return {
      name: `The ${field} of Lorica's processes over ${MINUTES} minutes, by quarter`,
      figure: byQuarter(field)
        .map((value) => value.toFixed(0))
        .join(", "),
      target: "the last at most 5% over the second",
      met: last <= 1.05 * second,
    };
  };
  console.log(`${(await said).join("").trim()} rounds. ${verdict}`);
  return [flat("megabytes"), flat("descriptors")];
}

/** The warden, the vault's process, and each launcher and init. @param {number} pid @returns {Sample} */
function sample(pid) {
  const status = readFileSync(`/proc/${pid}/status`, "utf8");
  const own = {
    megabytes: Number(/VmRSS:\s*(\d+)/.exec(status)?.[1]) / 1000,
    descriptors: readdirSync(`/proc/${pid}/fd`).length,
  };
  const isInit = /^NSpid:.*\t1$/m.test(status);
  const children = isInit
    ? []
    : readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").split(" ").filter(Boolean);
  return children
    .map((child) => sample(Number(child)))
    .reduce(
      (sum, each) => ({
        megabytes: sum.megabytes + each.megabytes,
        descriptors: sum.descriptors + each.descriptors,
      }),
      own,
    );
}
