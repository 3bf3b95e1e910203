import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { createQuote, describeTpm } from "../dist/ledger/tpm/attestation.js";
import { measureCode } from "../dist/ledger/tpm/measurement.js";
import { quoteFlaw } from "../dist/ledger/tpm/quote.js";
import { sealSecret, unsealSecret } from "../dist/ledger/tpm/sealing.js";
import { startSwtpm } from "../test/support/tpm.mjs";
import { CLI, median } from "./support.mjs";

/** @import { Bench, Result } from "./support.mjs" */

const ROUNDS = 15;

/** @param {Bench} bench @returns {Promise<Result[]>} */
export async function tpm(bench) {
  const swtpm = await startSwtpm();
  try {
    for (const env of [process.env, bench.env]) Object.assign(env, swtpm.env);
    return Object.entries({ ...timeRuns(bench), ...(await timeSteps()) }).map(([name, ms]) => ({
      name,
      figure: `${ms.toPrecision(3)} ms`,
      target: "none",
      met: true,
    }));
  } finally {
    delete process.env.TPM2TOOLS_TCTI;
    await swtpm.stop();
  }
}

/** @param {Bench} bench @returns {Record<string, number>} */
function timeRuns(bench) {
  const plain = ["env", process.execPath, CLI];
  const sealed = ["env", `LORICA_HOME=${join(bench.root, "sealed")}`, process.execPath, CLI];
  bench.run([...sealed, "keys", "seal"]);
  const runs = [plain, sealed].map((lorica) => [...lorica, "run", "--", "true"]);
  const [plainMs = Number.NaN, sealedMs = Number.NaN] = bench.race(ROUNDS, runs);
  return { "`lorica run -- true` in a plain home": plainMs, "The same in a sealed one": sealedMs };
}

/** @returns {Promise<Record<string, number>>} */
async function timeSteps() {
  const [sealed, challenge] = [sealSecret(randomBytes(32)), randomBytes(32)];
  const expected = { code: measureCode(), constitution: "00".repeat(32), ...describeTpm() };
  const made = createQuote(expected, challenge);
  if (quoteFlaw(made, expected, challenge)) throw new Error("the quote should pass");
  return {
    "Unsealing the wrapping key": timeOf(() => unsealSecret(sealed)),
    "Measuring the code": timeOf(measureCode),
    "Making a quote": timeOf(() => createQuote(expected, challenge)),
    "Checking one": timeOf(() => quoteFlaw(made, expected, challenge)),
  };
}

/** @param {() => unknown} step @returns {number} */
function timeOf(step) {
  const times = Array.from({ length: ROUNDS }, () => {
    const began = performance.now();
    step();
    return performance.now() - began;
  });
  return median(times);
}
