import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { CLI, median, quantile } from "./support.mjs";

const ROUNDS = 101;

/** Times a bare Node, a hook before a call and one after it, in turn. It prints the times as JSON. */
const HOST = `
  const { execFileSync } = require("node:child_process");
  const [cli, rounds] = process.argv.slice(2);
  const time = (args, input) => {
    const began = performance.now();
    execFileSync(process.execPath, args, { input });
    return performance.now() - began;
  };
  const hook = (hook_event_name, round, more) =>
    time([cli, "hook", "claude-code"], JSON.stringify({
      session_id: "bench", cwd: process.cwd(), hook_event_name, tool_name: "Bash", tool_use_id: "toolu_" + round,
      tool_input: { command: "npm test -- --grep case" + round }, ...more,
    }));
  console.log(JSON.stringify(Array.from({ length: Number(rounds) }, (_, round) => [
    time(["-e", "0"], ""),
    hook("PreToolUse", round),
    hook("PostToolUse", round, { tool_response: { stdout: "a line of output\\n".repeat(100) } }),
  ])));
`;

/** @param {import("./support.mjs").Bench} bench @returns {import("./support.mjs").Result[]} */
export function hookCall(bench) {
  const script = join(bench.workspace, "host.cjs");
  writeFileSync(script, HOST);
  const host = [process.execPath, script, CLI];
  /** @param {string[]} command @returns {{ figure: string, worst: number }} */
  const measure = (command) => {
    /** @type {[number, number, number][]} */
    const rounds = JSON.parse(bench.run(command).stdout);
    const [before = [], after = []] = /** @type {const} */ ([1, 2]).map((column) =>
      rounds.map((times) => times[column] - times[0]),
    );
    /** @param {number[]} extra @returns {string} */
    const formatTimes = (extra) => `${median(extra).toFixed(1)} ms (p90 ${quantile(extra, 0.9).toFixed(1)})`;
    const bare = median(rounds.map(([ms]) => ms)).toFixed(1);
    return {
      figure: `${formatTimes(before)} before a call and ${formatTimes(after)} after it, over ${bare} ms`,
      worst: Math.max(median(before), median(after)),
    };
  };
  const confined = measure([process.execPath, CLI, "run", "--quiet", "--", ...host, String(ROUNDS)]);
  return [
    {
      name: "a hook under a warden, over `node -e 0`",
      figure: confined.figure,
      target: "at most 25 ms",
      met: confined.worst <= 25,
    },
    {
      name: "a hook with no warden, over `node -e 0`",
      figure: measure([...host, "31"]).figure,
      target: "none",
      met: true,
    },
  ];
}
