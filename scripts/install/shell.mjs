// Runs programs as a user would: in a folder, with an environment, and expecting an exit code.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));

/** @typedef {{ cwd: string, env: NodeJS.ProcessEnv }} Place */

const COMMAND_MS_MAX = 900_000;

/** @param {Place} place @param {string[]} command @param {{ exit?: number }} [expected]
 * @returns {Promise<{ stdout: string, stderr: string }>} */
export async function run(place, [program = "", ...args], { exit = 0 } = {}) {
  const { code, stdout, stderr } = await new Promise((resolve) => {
    const options = { ...place, maxBuffer: 64 << 20, timeout: COMMAND_MS_MAX };
    const child = execFile(program, args, options, (error, stdout, stderr) =>
      resolve({ code: error ? (error.code ?? error.signal) : 0, stdout, stderr }),
    );
    child.stdin?.end();
  });
  const output = `${stdout}${stderr}`.slice(-4000);
  assert.ok(code === exit, `${[program, ...args].join(" ")} ended with ${code}, not ${exit}\n${output}`);
  return { stdout, stderr };
}
