// An ordinary user's computer, made of namespaces, in which every run sees the same paths and ports.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished } from "vitest";
import { PEERS } from "../../support/peers.js";
import { finished, PROJECT, type Result } from "../../support/world.js";

export const HOME = "/home/dev";
/** Everything under this folder is compared. The project is its subfolder `app`. */
export const WORK = `${HOME}/work`;
export const APP = `${WORK}/app`;
/** Where the machine shows .peers/toolchains. Only installers read it. */
export const TOOLCHAINS = "/opt/peers/toolchains";

const IS_ROOT = process.getuid?.() === 0;
const UID = IS_ROOT ? 4242 : process.getuid?.();
const GID = IS_ROOT ? 4242 : process.getgid?.();
const NODE_PREFIX = dirname(dirname(process.execPath));

/** The user may be unable to reach the checkout, so the parts that it needs are mounted under /opt. */
const MOUNTS: Record<string, string> = {
  "opt/peers/toolchains": join(PEERS, "toolchains"),
  "opt/peers/agents": join(PEERS, "agents"),
  ...Object.fromEntries(
    ["build", "dist", "native", "node_modules"].map((name) => [`opt/lorica/${name}`, join(PROJECT, name)]),
  ),
  ...(NODE_PREFIX === "/usr" ? {} : { "opt/node": NODE_PREFIX }),
};

const ENVIRONMENT: Record<string, string> = {
  HOME,
  USER: "dev",
  LOGNAME: "dev",
  SHELL: "/bin/bash",
  LANG: "C.UTF-8",
  TZ: "UTC",
  EDITOR: "true",
  PATH: `${HOME}/.local/bin:/opt/bin:/opt/node/bin:/usr/local/go/bin:/usr/local/bin:/usr/bin:/bin`,
  GIT_AUTHOR_DATE: "2024-01-01T00:00:00Z",
  GIT_COMMITTER_DATE: "2024-01-01T00:00:00Z",
};

export const execute = promisify(execFile);

/** A temporary folder that is removed when the test ends. */
export function temporaryFolder(): string {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "lorica-")));
  onTestFinished(async () => {
    await execute("chmod", ["-R", "u+rwX", folder]);
    await execute("rm", ["-rf", folder]);
  });
  return folder;
}

export function writeFile(path: string, content: string | Buffer, mode?: number): void {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content, { mode });
}

/**
 * Fills `disk` with what a machine mounts over /home, /opt, /tmp and parts of /etc.
 * `files` are named by their paths on the machine, and those that start with `#!` are executable.
 */
export async function createDisk(disk: string, files: Record<string, string>): Promise<void> {
  for (const folder of [...Object.keys(MOUNTS), APP, "tmp"])
    mkdirSync(join(disk, folder), { recursive: true });
  const all: Record<string, string> = {
    // Java and others take the home folder from here, not from HOME.
    "/etc/passwd": `root:x:0:0::/root:/bin/sh\ndev:x:${UID}:${GID}::${HOME}:/bin/bash\n`,
    "/etc/group": `root:x:0:\ndev:x:${GID}:\n`,
    "/etc/hosts": "127.0.0.1 localhost\n",
    "/opt/lorica/package.json": readFileSync(join(PROJECT, "package.json"), "utf8"),
    "/opt/bin/lorica": `#!/bin/sh\nexec ${NODE_PREFIX === "/usr" ? "/usr" : "/opt/node"}/bin/node /opt/lorica/dist/bin/lorica.cjs "$@"\n`,
    [`${HOME}/.profile`]: "",
    ...files,
  };
  for (const [path, content] of Object.entries(all))
    writeFile(join(disk, path), content, content.startsWith("#!") ? 0o755 : 0o644);
  await execute("chmod", ["1777", join(disk, "tmp")]);
  await execute("chown", ["-R", `${UID}:${GID}`, join(disk, HOME)]);
}

export interface Machine {
  /** Runs a command as the user, with the environment of a login shell. */
  run(command: string[], cwd?: string): Promise<Result>;
  /** Runs a script that must succeed, and returns its output. */
  succeed(script: string, cwd?: string): Promise<string>;
  /** Ends every process on the machine. */
  stop(): Promise<void>;
}

/** The command that runs a script, stops at its first error, and sends all its output to stdout. */
export function bash(script: string): string[] {
  return ["bash", "-euo", "pipefail", "-c", `exec 2>&1; trap 'echo "Failed: $BASH_COMMAND"' ERR\n${script}`];
}

/**
 * Starts a machine on `disk`. Its network has only the loopback, so no tool can reach the outside.
 * Each of `ports` leads to the Unix socket `portNUMBER` in `disk`, on which the test listens.
 */
export async function boot(disk: string, ports: number[]): Promise<Machine> {
  const init = [
    'while [ $# -gt 0 ]; do mount --bind "$2" "$1"; shift 2; done',
    "for path in etc/passwd etc/group etc/hosts opt home tmp; do mount --no-canonicalize --rbind $path /$path; done",
    "ip link set lo up",
    // Without -t, socat drops what a slow client has not read half a second after the server closes.
    ...ports.map(
      (port) => `socat -t 30 TCP-LISTEN:${port},bind=127.0.0.1,fork,backlog=128,nodelay UNIX:port${port} &`,
    ),
    `until [ "$(ss -Hltn | wc -l)" = ${ports.length} ]; do sleep 0.01; done`,
    "echo ready; read -r _",
  ].join("\n");
  const namespaces = ["--mount", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"];
  const asUser = IS_ROOT ? [] : ["--map-current-user", "--keep-caps"];
  const holder = spawn(
    "unshare",
    [...asUser, ...namespaces, "bash", "-ec", init, "init", ...Object.entries(MOUNTS).flat()],
    { cwd: disk },
  );
  const ended = finished(holder);
  async function stop(): Promise<void> {
    holder.stdin.end();
    await ended;
  }
  onTestFinished(stop);
  const failure = await Promise.race([ended, once(holder.stdout, "data").then(() => undefined)]);
  if (failure) throw new Error(`The machine did not start: ${failure.stderr}`);

  const enter = [
    ...["--target", String(holder.pid), "--mount", "--net", `--pid=/proc/${holder.pid}/ns/pid_for_children`],
    ...(IS_ROOT ? [`--setuid=${UID}`, `--setgid=${GID}`] : ["--user", "--preserve-credentials"]),
  ];
  const login = 'umask 022; cd "$0" && . ~/.profile && exec "$@"';
  const run: Machine["run"] = (command, cwd = APP) =>
    finished(
      spawn("nsenter", [...enter, "bash", "-c", login, cwd, ...command], {
        env: ENVIRONMENT,
        stdio: ["ignore", "pipe", "pipe"],
      }),
    );
  return {
    run,
    stop,
    async succeed(script, cwd) {
      const { code, stdout, stderr } = await run(bash(script), cwd);
      expect(code, stdout + stderr).toBe(0);
      return stdout;
    },
  };
}
