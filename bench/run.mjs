// Usage: npm run bench [-- NAME...]. Exits with 1 if a target is missed.
import { cpus, release } from "node:os";
import { agent } from "./agent.mjs";
import { consoleScreens } from "./console.mjs";
import { draft } from "./draft.mjs";
import * as fleet from "./fleet.mjs";
import * as hooks from "./hooks.mjs";
import * as ledger from "./ledger.mjs";
import * as lessons from "./lessons.mjs";
import * as memory from "./memory.mjs";
import { modelRoute } from "./model-route.mjs";
import * as otel from "./otel.mjs";
import { report } from "./report.mjs";
import * as sandbox from "./sandbox.mjs";
import * as schema from "./schema.mjs";
import { schemaModel } from "./schema-model.mjs";
import { soak } from "./soak.mjs";
import { society } from "./society.mjs";
import { Bench } from "./support.mjs";
import { tpm } from "./tpm.mjs";
import * as warden from "./warden.mjs";
import * as workspace from "./workspace.mjs";

const benchmarks = Object.entries({
  ...sandbox,
  ...workspace,
  draft,
  ...ledger,
  ...warden,
  ...memory,
  ...hooks,
  modelRoute,
  ...otel,
  ...schema,
  "schema-model": schemaModel,
  agent,
  ...lessons,
  society,
  ...fleet,
  tpm,
  console: consoleScreens,
  report,
  soak,
});
const wanted = process.argv.slice(2);
const unknown = wanted.find((name) => !benchmarks.some(([known]) => known === name));
if (unknown)
  throw new Error(`no benchmark ${unknown}; there are ${benchmarks.map(([name]) => name).join(", ")}`);

console.log(`${cpus().length} × ${cpus()[0]?.model}, Linux ${release()}, Node ${process.versions.node}\n`);
for (const [id, benchmark] of benchmarks) {
  if (wanted.length > 0 && !wanted.includes(id)) continue;
  const bench = new Bench();
  try {
    for (const { name, figure, target, met } of [await benchmark(bench)].flat()) {
      console.log(`${met ? "met   " : "MISSED"} ${name}\n       ${figure}; target: ${target}`);
      if (!met) process.exitCode = 1;
    }
  } finally {
    bench.remove();
  }
}
