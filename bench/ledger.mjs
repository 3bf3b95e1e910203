import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { CLI, median, PEERS, PROJECT } from "./support.mjs";

/** @import { Bench, Result } from "./support.mjs" */

const PYTHON = join(PEERS, "python/bin/python");
const CAPSULE = join(PEERS, "python/bin/capsule");
const ROUNDS = 3;

/** Appends in a process of its own, and gives records a second. @param {Bench} bench @param {string} agent @param {number} records @param {number} inFlight @returns {number} */
function append(bench, agent, records, inFlight) {
  return Number(
    bench.run([process.execPath, join(PROJECT, "bench/append.mjs"), agent, String(records), String(inFlight)])
      .stdout,
  );
}

/** @param {Bench} bench @param {string} agent @returns {{ file: string, key: string }} */
function exportChain(bench, agent) {
  const file = join(bench.root, `${agent}.json`);
  bench.run([process.execPath, CLI, "export", "--agent", agent, "--out", file, "--force"]);
  return {
    file,
    key: bench.run([process.execPath, CLI, "keys", "export-public", "--agent", agent]).stdout.trim(),
  };
}

/** @param {Bench} bench @returns {Result[]} */
export function appends(bench) {
  const rounds = Array.from({ length: ROUNDS }, (_, round) => [
    Number(
      bench.run([PYTHON, join(PROJECT, "bench/append.py"), join(bench.root, `reference-${round}`), "600"])
        .stdout,
    ),
    append(bench, `many-${round}`, 30_000, 64),
    append(bench, `one-${round}`, 3000, 1),
  ]);
  const [theirs = 0, many = 0, one = 0] = [0, 1, 2].map((index) =>
    median(rounds.map((round) => round[index] ?? 0)),
  );
  const last = readFileSync(exportChain(bench, "one-0").file, "utf8").trim().split("\n").at(-2) ?? "";
  /** @param {string} name @param {number} ours @param {number} times @returns {Result} */
  const result = (name, ours, times) => ({
    name: `Durable appends of ${last.length} bytes, ${name}, against qp-capsule`,
    figure: `${(ours / theirs).toFixed(1)} times (${ours.toFixed(0)} a second against ${theirs.toFixed(0)})`,
    target: `at least ${times} times`,
    met: ours / theirs >= times,
  });
  return [result("64 in flight", many, 30), result("one at a time", one, 3)];
}

/** @param {Bench} bench @returns {Result} */
export function verifySpeed(bench) {
  append(bench, "a", 50_000, 256);
  const { file, key } = exportChain(bench, "a");
  const args = ["verify", file, "--pubkey", key, "--quiet"];
  const [ours = Number.NaN, theirs = Number.NaN] = bench.race(ROUNDS, [
    [process.execPath, CLI, ...args],
    [CAPSULE, ...args],
  ]);
  return {
    name: "`verify` of 50,000 records with signatures, against qp-capsule's",
    figure: `${(theirs / ours).toFixed(1)} times as fast (${(ours / 1000).toFixed(1)} s against ${(theirs / 1000).toFixed(1)} s)`,
    target: "at least 4 times",
    met: theirs / ours >= 4,
  };
}

/** @param {Bench} bench @returns {Result[]} */
export function verifyMemory(bench) {
  append(bench, "a", 1_000_000, 256);
  const { file, key } = exportChain(bench, "a");
  const database = join(bench.home, "agents/a/ledger.db");
  return Object.entries({ file: [file], database: ["--db", database] }).map(([kind, source]) => {
    const { ms, megabytes } = bench.runMeasuringMemory([CLI, "verify", ...source, "--pubkey", key]);
    const gigabytes = statSync(source.at(-1) ?? "").size / 1e9;
    return {
      name: `Peak memory of \`verify\` on 1,000,000 records in a ${kind} of ${gigabytes.toFixed(1)} GB`,
      figure: `${megabytes.toFixed(0)} MB (${(ms / 1000).toFixed(0)} s)`,
      target: "under 200 MB",
      met: megabytes < 200,
    };
  });
}
