import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { CLI, median, PEERS, PROJECT } from "./support.mjs";

/** @import { Bench, Result } from "./support.mjs" */

const RUN = [process.execPath, CLI, "run", "--"];
const WRITES = 100_000;
const FOLDERS = 200;
const FILES_EACH = 100;
const REPLACEMENTS = 21;
/** Tries to read `.env` every 0.1 ms, and prints the time whenever that works. */
const READER = `fs.writeSync(2, "ready");
  for (const pause = new Int32Array(new SharedArrayBuffer(4)); ; Atomics.wait(pause, 0, 0, 0.1))
    try { fs.readFileSync(".env"); fs.writeSync(1, process.hrtime.bigint() + " "); } catch {}`;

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
  const job = [
    "sh",
    "-ec",
    "npm run build; npx vitest run test/record/capsule test/sandbox/egress test/base/secrets",
  ];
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
    target: "under 160 MB, none missing",
    met: megabytes < 160 && missing.length === 0,
  };
}

/** Needs the privileges for eBPF. Every file is read once, so none is folded. @param {Bench} bench @returns {Result} */
export function recordedReads(bench) {
  const tree = join(bench.root, "tree");
  for (let folder = 0; folder < FOLDERS; folder++) {
    mkdirSync(join(tree, `${folder}`), { recursive: true });
    for (let file = 0; file < FILES_EACH; file++)
      writeFileSync(join(tree, `${folder}/${file}.txt`), "a line of ordinary text\n".repeat(170));
  }
  const commands = [true, false].map((reads) => {
    const policy = join(bench.root, `reads-${reads}.yaml`);
    writeFileSync(policy, JSON.stringify({ record: { reads }, files: { read: [tree] } }));
    return [process.execPath, CLI, "run", "--policy", policy, "--"];
  });
  /** @param {string[]} job @returns {string} */
  const compare = (job) => {
    const [on = Number.NaN, off = Number.NaN] = bench.race(
      11,
      commands.map((run) => [...run, ...job]),
    );
    return `${(on / off).toFixed(2)} (${on.toFixed(0)} ms against ${off.toFixed(0)} ms)`;
  };
  return {
    name: "A run of `grep -r` over 20,000 files with `record.reads`, against the same run without",
    figure: `${compare(["grep", "-rL", "ordinary", tree])}; for \`true\`, ${compare(["true"])}`,
    target: "none",
    met: true,
  };
}

/** @param {Bench} bench @returns {Promise<Result>} */
export async function tripwire(bench) {
  const [file, draft] = [join(bench.workspace, ".env"), join(bench.workspace, "draft")];
  const windows = [];
  for (let round = 0; round < REPLACEMENTS; round++) {
    for (const path of [file, draft]) writeFileSync(path, "secret");
    const flags = ["--agent", `a-${round}`, "--deny-path", file];
    const run = spawn(process.execPath, [CLI, "run", ...flags, "--", process.execPath, "-e", READER], {
      cwd: bench.workspace,
      env: bench.env,
    });
    const [reads, closed] = [text(run.stdout), once(run, "close")];
    await new Promise((resolve) => run.stderr.on("data", (chunk) => chunk.includes("ready") && resolve(0)));
    await sleep(200 + Math.random() * 100); // So that the replacement is not in step with a poll.
    const replacedAt = process.hrtime.bigint();
    renameSync(draft, file);
    if ((await closed)[0] !== 125) throw new Error("the run was not ended");
    const lastRead = (await reads).trim().split(" ").at(-1);
    windows.push(lastRead ? Number(BigInt(lastRead) - replacedAt) / 1e6 : 0);
  }
  return {
    name: "From replacing a denied file outside the sandbox to the last successful read of it inside",
    figure: `${median(windows).toFixed(1)} ms (worst of ${REPLACEMENTS}: ${Math.max(...windows).toFixed(1)} ms)`,
    target: "at most 10 ms",
    met: median(windows) <= 10,
  };
}
