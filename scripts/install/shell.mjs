// Runs a program in a given folder and environment, and checks its exit code.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));

/** @typedef {{ cwd: string, env: NodeJS.ProcessEnv }} RunContext */

const COMMAND_MS_MAX = 900_000;

/** @param {RunContext} context @param {string[]} command @param {{ exit?: number }} [expected]
 * @returns {Promise<{ stdout: string, stderr: string }>} */
export async function run(context, [program = "", ...args], { exit = 0 } = {}) {
  const { code, stdout, stderr } = await new Promise((resolve) => {
    const options = { ...context, maxBuffer: 64 << 20, timeout: COMMAND_MS_MAX };
    const child = execFile(program, args, options, (error, stdout, stderr) =>
      resolve({ code: error ? (error.code ?? error.signal) : 0, stdout, stderr }),
    );
    child.stdin?.end();
  });
  const output = `${stdout}${stderr}`.slice(-4000);
  assert.ok(code === exit, `${[program, ...args].join(" ")} ended with ${code}, not ${exit}\n${output}`);
  return { stdout, stderr };
}
