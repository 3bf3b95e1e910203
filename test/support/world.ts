import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";

export const PROJECT = fileURLToPath(new URL("../..", import.meta.url));
export const CLI = join(PROJECT, "dist/bin/lorica.cjs");

export interface Options {
  cwd?: string;
  env?: Record<string, string | undefined>;
  input?: string | Buffer;
}

export interface Result {
  code: number | null;
  stdout: string;
  stderr: string;
}

export function finished(child: ChildProcess): Promise<Result> {
  const result = { stdout: "", stderr: "" };
  child.stdout?.setEncoding("utf8").on("data", (text) => {
    result.stdout += text;
  });
  child.stderr?.setEncoding("utf8").on("data", (text) => {
    result.stderr += text;
  });
  return new Promise((resolve, reject) => {
    child.on("error", reject).on("close", (code) => resolve({ code, ...result }));
  });
}

/** A user of its own for one test: a home folder, a workspace and a LORICA_HOME, all removed afterwards. */
export function createWorld() {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "lorica-")));
  const userHome = join(root, "user");
  const workspace = join(userHome, "project");
  const home = join(root, "state");
  mkdirSync(workspace, { recursive: true });
  const env = { PATH: process.env.PATH, HOME: userHome, LORICA_HOME: home, LANG: "C.UTF-8", TZ: "UTC" };
  const children: ChildProcess[] = [];
  onTestFinished(() => {
    for (const child of children) child.kill("SIGKILL");
    execFileSync("chmod", ["-R", "u+rwX", root]);
    rmSync(root, { recursive: true, force: true, maxRetries: 5 });
  });

  function start(program: string, args: string[], options: Options = {}) {
    const child = spawn(program, args, { cwd: options.cwd ?? workspace, env: { ...env, ...options.env } });
    children.push(child);
    child.stdin.on("error", () => {}); // A command need not read its input.
    return child;
  }

  function exec(program: string, args: string[], options: Options = {}) {
    const child = start(program, args, options);
    child.stdin.end(options.input);
    return finished(child);
  }

  return {
    root,
    userHome,
    workspace,
    home,
    env,
    start,
    exec,
    lorica: (args: string[], options?: Options) => exec(process.execPath, [CLI, ...args], options),
    /** Writes a file, by default under the workspace, and returns its path. */
    write(path: string, content: string | Buffer, mode?: number) {
      const file = path.startsWith("/") ? path : join(workspace, path);
      mkdirSync(dirname(file), { recursive: true });
      writeFileSync(file, content, { mode });
      return file;
    },
  };
}

export type World = ReturnType<typeof createWorld>;
