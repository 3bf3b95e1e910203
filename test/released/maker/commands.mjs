// The user at the terminal.
import { execFile } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { promisify } from "node:util";

export const CLI = "/home/lorica/dist/bin/lorica.cjs";
export const WORKSPACE = "/home/user/project";
export const OUT = "/home/user/out";
export const HANDED = `${OUT}/handed`;
export const CENTURY = "36500d";

/** @typedef {{ cwd?: string, env?: Record<string, string> }} Options */

/** Resolves to what it printed, and rejects if it fails.
 * @param {string | string[]} words @param {Options} [options] */
export async function lorica(words, { cwd = WORKSPACE, env } = {}) {
  const args = typeof words === "string" ? words.split(" ") : words;
  const running = promisify(execFile)("node", [CLI, ...args], { cwd, env: { ...process.env, ...env } });
  running.child.stdin?.end();
  return (await running).stdout.trim();
}

/** @param {string | string[]} words @param {Options} [options] */
export async function json(words, options) {
  return JSON.parse(
    await lorica([...(typeof words === "string" ? words.split(" ") : words), "--json"], options),
  );
}

/** By default in the workspace. Returns its path.
 * @param {string} name @param {string} content */
export function write(name, content) {
  const path = resolve(WORKSPACE, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
  return path;
}
