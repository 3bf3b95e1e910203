import { join } from "node:path";
import { createLargeProject } from "./large-project.mjs";
import { CLI, median } from "./support.mjs";

/** @import { Bench, Result } from "./support.mjs" */
/** @typedef {{ startMs: number, wholeMs: number, megabytes: number }} Cost */

const COPY_ROUNDS = 3;
const DRAFTS_PER_ROUND = 3;

/** @param {Bench} bench @returns {Result[]} */
export function draft(bench) {
  createLargeProject(bench);
  const first = measureDraft(bench);
  // The two take turns, so a change in the machine's load affects both equally.
  const rounds = Array.from({ length: COPY_ROUNDS }, (_, round) => ({
    copyMs: measureCopy(bench, round),
    warm: Array.from({ length: DRAFTS_PER_ROUND }, () => measureDraft(bench)),
  }));
  const copyMs = median(rounds.map((round) => round.copyMs));
  const warm = rounds.flatMap((round) => round.warm);
  /** @param {string} name @param {Cost[]} costs @param {number} target @returns {Result} */
  const compare = (name, costs, target) => {
    const [startMs, wholeMs] = [
      median(costs.map((cost) => cost.startMs)),
      median(costs.map((cost) => cost.wholeMs)),
    ];
    return {
      name: `${name}, against cp -a`,
      figure: `${(startMs / copyMs).toFixed(3)} (${startMs.toFixed(0)} ms against ${copyMs.toFixed(0)}; the whole run takes ${wholeMs.toFixed(0)})`,
      target: `at most ${target}`,
      met: startMs / copyMs <= target,
    };
  };
  const peak = Math.max(...[first, ...warm].map(({ megabytes }) => megabytes));
  return [
    compare("Time until the first draft's command starts", [first], 0.5),
    compare("Time until a later draft's command starts", warm, 0.1),
    {
      name: "Peak memory of a run with a draft",
      figure: `${peak.toFixed(0)} MB`,
      target: "under 300 MB",
      met: peak < 300,
    },
  ];
}

/** The command prints the time at which it starts. @param {Bench} bench @returns {Cost} */
function measureDraft(bench) {
  const beganMs = Date.now();
  const { ms, megabytes, stdout } = bench.runMeasuringMemory([
    CLI,
    "run",
    "--draft",
    "--",
    "date",
    "+started %s%3N",
  ]);
  return { startMs: Number(/^started (\d+)$/m.exec(stdout)?.[1]) - beganMs, wholeMs: ms, megabytes };
}

/** The copy is flushed afterwards, untimed, so that no draft pays for it. @param {Bench} bench @param {number} round @returns {number} */
function measureCopy(bench, round) {
  const { ms } = bench.run(["cp", "-a", bench.workspace, join(bench.root, `copy-${round}`)]);
  bench.run(["sync", "--file-system", "."]);
  return ms;
}
