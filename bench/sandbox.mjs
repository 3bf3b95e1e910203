import { join } from "node:path";
import { CLI, PEERS, PROJECT } from "./support.mjs";

/** @import { Bench, Result } from "./support.mjs" */

const RUN = [process.execPath, CLI, "run", "--"];
const WRITES = 100_000;

/** @param {Bench} bench @returns {Result} */
export function startUp(bench) {
  bench.run(["git", "init", "--quiet"]);
  const srt = [process.execPath, join(PEERS, "node/node_modules/.bin/srt"), "true"];
  const [ours = Number.NaN, theirs = Number.NaN] = bench.race(31, [[...RUN, "true"], srt]);
  return {
    name: "`lorica run -- true` against `srt true`",
    figure: `${(ours / theirs).toFixed(2)} (${ours.toFixed(0)} ms against ${theirs.toFixed(0)} ms)`,
    target: "at most 0.7",
    met: ours / theirs <= 0.7,
  };
}

/** The job is Lorica's own build and unit tests, in a copy with its node_modules. @param {Bench} bench @returns {Result} */
export function buildAndTest(bench) {
  const parts = [
    "package.json",
    "tsconfig.json",
    "vitest.config.ts",
    "native",
    "node_modules",
    "scripts",
    "src",
    "test",
  ];
  bench.run(["cp", "-a", ...parts.map((part) => join(PROJECT, part)), "."]);
  const job = ["sh", "-ec", "npm run build; npx vitest run test/capsule test/egress test/secrets"];
  const [confined = Number.NaN, bare = Number.NaN] = bench.race(7, [[...RUN, ...job], job]);
  return {
    name: "A build-and-test job against its bare time",
    figure: `${(confined / bare).toFixed(2)} (${(confined / 1000).toFixed(1)} s against ${(bare / 1000).toFixed(1)} s)`,
    target: "at most 1.15",
    met: confined / bare <= 1.15,
  };
}

/** @param {Bench} bench @returns {Result} */
export function manyWrites(bench) {
  const writer = `for (let i = 0; i < ${WRITES}; i++) require("fs").writeFileSync("file-" + i, "x")`;
  const { ms, megabytes } = bench.runMeasuringMemory([...RUN.slice(1), "node", "-e", writer]);
  bench.run([process.execPath, CLI, "verify"]);
  const records = bench.run([process.execPath, CLI, "log", "--json"]).stdout.trim().split("\n");
  /** @type {{ op: string, path: string }[]} */
  const events = records.flatMap((line) => JSON.parse(line).context.environment.lorica.events ?? []);
  const written = new Set(events.filter(({ op }) => op === "write").map(({ path }) => path));
  const missing = Array.from({ length: WRITES }, (_, index) => join(bench.workspace, `file-${index}`)).filter(
    (path) => !written.has(path),
  );
  return {
    name: "The warden's peak memory through 100,000 file writes",
    figure: `${megabytes.toFixed(0)} MB, ${missing.length} missing from the record (${(ms / 1000).toFixed(1)} s)`,
    target: "under 120 MB, none missing",
    met: megabytes < 120 && missing.length === 0,
  };
}
