import { spawnSync } from "node:child_process";
import { hash } from "node:crypto";
import { mkdirSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const PROJECT = fileURLToPath(new URL("..", import.meta.url));
export const CLI = join(PROJECT, "dist/bin/lorica.cjs");
export const PEERS = join(PROJECT, ".peers");

/** @typedef {{ name: string, figure: string, target: string, met: boolean }} Result */

/** A home folder, a workspace and a LORICA_HOME for one benchmark. */
export class Bench {
  root = realpathSync(mkdtempSync(join(tmpdir(), "lorica-bench-")));
  workspace = join(this.root, "user/project");
  home = join(this.root, "state");

  env = { PATH: process.env.PATH ?? "", HOME: join(this.root, "user"), LORICA_HOME: this.home };

  constructor() {
    mkdirSync(this.workspace, { recursive: true });
  }

  /** Runs a command that must succeed. @param {string[]} command @returns {{ ms: number, stdout: string }} */
  run([program = "", ...args]) {
    const began = performance.now();
    const { status, stdout, stderr, error } = spawnSync(program, args, {
      cwd: this.workspace,
      env: this.env,
      encoding: "utf8",
      maxBuffer: 2 ** 28,
    });
    if (status !== 0) throw new Error(`${program} ${args.join(" ")} failed: ${error ?? stdout + stderr}`);
    return { ms: performance.now() - began, stdout };
  }

  /**
   * Median times. The commands take turns, so a change in the machine's load affects them all equally.
   * @param {number} rounds @param {string[][]} commands @returns {number[]}
   */
  race(rounds, commands) {
    for (const command of commands) this.run(command);
    const times = Array.from({ length: rounds }, () => commands.map((command) => this.run(command).ms));
    return commands.map((_, index) => median(times.map((round) => round[index] ?? Number.NaN)));
  }

  /** Runs Node with `args`, and also reports its peak resident memory. @param {string[]} args @returns {{ ms: number, megabytes: number, stdout: string }} */
  runMeasuringMemory(args) {
    const report =
      'data:text/javascript,process.on("exit", () => console.log("peak", process.resourceUsage().maxRSS))';
    const { ms, stdout } = this.run([process.execPath, "--import", report, ...args]);
    return { ms, stdout, megabytes: (Number(/^peak (\d+)$/m.exec(stdout)?.[1]) * 1024) / 1e6 };
  }

  /** @returns {void} */
  remove() {
    rmSync(this.root, { recursive: true, force: true });
  }
}

/** @param {number[]} values @returns {number} */
export function median(values) {
  return quantile(values, 0.5);
}

/** @param {number[]} values @param {number} share @returns {number} */
export function quantile(values, share) {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length * share)] ?? Number.NaN;
}

/** Numbers from 0 to 1, the same for the same seed. @param {number} seed @returns {() => number} */
export function seeded(seed) {
  let drawn = 0;
  return () => hash("sha256", `${seed} ${drawn++}`, "buffer").readUInt32BE() / 2 ** 32;
}

/** A share, with Wilson's 95% interval. @param {number} hits @param {number} total @returns {string} */
export function wilson(hits, total) {
  const z = 1.96;
  const centre = (hits + z ** 2 / 2) / (total + z ** 2);
  const reach = (z * Math.sqrt((hits * (total - hits)) / total + z ** 2 / 4)) / (total + z ** 2);
  const [share, low, high] = [hits / total, centre - reach, centre + reach].map((value) =>
    Math.abs(100 * value).toFixed(1),
  );
  return `${hits} of ${total}, ${share}% (${low} to ${high})`;
}
