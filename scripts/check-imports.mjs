// Checks the direction of imports. dependency-cruiser cannot read TypeScript 7 and would pass src/
// unread, so it reads dist/, and must first prove that it notices a planted fault.
import { spawnSync } from "node:child_process";
import { rmSync, writeFileSync } from "node:fs";

const FAULT = "dist/record/planted-fault.js";

/** @returns {import("node:child_process").SpawnSyncReturns<string>} */
function cruise() {
  return spawnSync("depcruise", ["dist"], { encoding: "utf8" });
}

writeFileSync(FAULT, 'import "../warden/run.js";\n');
const planted = cruise();
rmSync(FAULT);
if (!planted.stdout?.includes("record-imports-only-earlier-folders") || planted.status === 0) {
  throw new Error(
    `the import check missed a planted fault\n${planted.error ?? planted.stdout + planted.stderr}`,
  );
}

const real = cruise();
console.log((real.stdout + real.stderr).trim());
process.exitCode = real.status ?? 1;
