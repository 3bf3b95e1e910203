// What the benchmarks of the two pages share: a long run to look at, and a browser.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { chromium } from "playwright-core";
import { openLedger } from "../dist/ledger/open.js";
import { CLI, PROJECT } from "./support.mjs";

/** @import { Bench } from "./support.mjs" */

const RECORDS = 100_000;
const AGENT = `const { connectWarden } = await import(${JSON.stringify(join(PROJECT, "dist/warden/client/public.js"))});
  const warden = await connectWarden();
  for (let call = 0; call < 50; call++)
    await warden.act({ tool: "edit", reason: "Mend file " + call, arguments: { path: call + ".js" } }, () => {});
  warden.close();`;

/** @param {Bench} bench @returns {Promise<import("playwright-core").Browser>} */
export function launchChromium(bench) {
  return chromium.launch({ executablePath: bench.run(["sh", "-c", "command -v chromium"]).stdout.trim() });
}

/** The uplink's rate limit would make a real long run take ten minutes, so a short run's calls are sealed again and again. @param {Bench} bench @returns {Promise<void>} */
export async function recordLongRun(bench) {
  const policy = join(bench.root, "policy.yaml");
  writeFileSync(policy, "tools: { allow: [edit] }\n");
  const agent = [process.execPath, "--input-type=module", "-e", AGENT];
  bench.run([process.execPath, CLI, "run", "--agent", "long", "--policy", policy, "--", ...agent]);
  const calls = bench
    .run([process.execPath, CLI, "log", "--agent", "long", "--json"])
    .stdout.trim()
    .split("\n")
    .map((line) => JSON.parse(line))
    .filter(({ domain }) => domain === "lorica.gate")
    .map(({ type, domain, parent_id, trigger, context, reasoning, authority, execution, outcome }) => ({
      type,
      domain,
      parent_id,
      trigger,
      context,
      reasoning,
      authority,
      execution,
      outcome,
    }));
  const ledger = await openLedger({ home: bench.home, agent: "long" });
  for (let sealed = calls.length; sealed < RECORDS; sealed += calls.length)
    await Promise.all(calls.map((call) => ledger.append(call)));
  await ledger.close();
}
