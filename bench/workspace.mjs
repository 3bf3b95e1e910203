import { readFileSync } from "node:fs";
import { createLargeProject } from "./large-project.mjs";
import { CLI, median } from "./support.mjs";

/** @import { Bench, Result } from "./support.mjs" */
/** @typedef {{ ms: number, cpuMs: number, megabytes: number }} Cost */

const ROUNDS = 7;
const MS_PER_TICK = 10;

/** @param {Bench} bench @returns {Result[]} */
export function snapshot(bench) {
  createLargeProject(bench);
  measureRun(bench, []);
  const first = measureRun(bench, ["--snapshot"]);
  // The two take turns, so a change in the machine's load affects both equally.
  const rounds = Array.from({ length: ROUNDS }, () => ({
    plain: measureRun(bench, []),
    warm: measureRun(bench, ["--snapshot"]),
  }));
  /** @param {"ms" | "cpuMs"} unit @param {string} name @returns {Result} */
  const compare = (unit, name) => {
    const [warm, plain] = [
      median(rounds.map(({ warm }) => warm[unit])),
      median(rounds.map(({ plain }) => plain[unit])),
    ];
    return {
      name: `A run with a warm snapshot against a plain run, ${name}`,
      figure: `${(warm / plain).toFixed(2)} (${seconds(warm)} against ${seconds(plain)})`,
      target: "at most 2",
      met: warm / plain <= 2,
    };
  };
  const warmPeak = Math.max(...rounds.map(({ warm }) => warm.megabytes));
  return [
    compare("ms", "elapsed time"),
    compare("cpuMs", "CPU time"),
    {
      name: "Peak memory of a run with a snapshot",
      figure: `${warmPeak.toFixed(0)} MB when warm, and ${first.megabytes.toFixed(0)} MB for the first, which took ${seconds(first.ms)} (${seconds(first.cpuMs)} of CPU)`,
      target: "under 300 MB",
      met: Math.max(warmPeak, first.megabytes) < 300,
    },
  ];
}

/** @param {Bench} bench @param {string[]} flags @returns {Cost} */
function measureRun(bench, flags) {
  const before = childrenCpuMs();
  const { ms, megabytes } = bench.runMeasuringMemory([CLI, "run", ...flags, "--", "true"]);
  return { ms, megabytes, cpuMs: childrenCpuMs() - before };
}

/** The user and system time of all the descendants that have ended. @returns {number} */
function childrenCpuMs() {
  const stat = readFileSync("/proc/self/stat", "latin1");
  const [user, system] = stat
    .slice(stat.lastIndexOf(")") + 2)
    .split(" ")
    .slice(13);
  return (Number(user) + Number(system)) * MS_PER_TICK;
}

/** @param {number} ms @returns {string} */
function seconds(ms) {
  return `${(ms / 1000).toFixed(1)} s`;
}
