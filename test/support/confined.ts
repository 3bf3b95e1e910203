import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import type { AddressInfo, Server } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished, vi } from "vitest";
import { agentFolder } from "../../src/base/home.js";
import { SideStore } from "../../src/ledger/side-store.js";
import { decodeWithText } from "../../src/record/decode.js";
import { CLI, createWorld, finished, type Options, PROJECT } from "./world.js";

export const PROBE = join(PROJECT, "build/test-probe");
export const PTY = join(PROJECT, "build/test-pty");

export interface RunOptions extends Options {
  flags?: string[];
}

export function eventually<T>(check: () => T | Promise<T>, interval = 25) {
  return vi.waitFor(check, { timeout: 20_000, interval });
}

/** Follows a running program's output. */
export function watch(child: ChildProcess) {
  let output = "";
  const done = finished(child);
  child.stdout?.on("data", (text) => {
    output += text;
  });
  return {
    child,
    done,
    output: () => output,
    until: (text: string | RegExp) => eventually(() => expect(output).toMatch(text)),
  };
}

/** Listens on a free loopback port until the test ends. */
export async function listen(server: Server, host = "127.0.0.1") {
  server.on("connection", (socket) => {
    socket.on("error", () => {});
    onTestFinished(() => void socket.destroy());
  });
  onTestFinished(() => void server.close());
  await once(server.listen(0, host), "listening");
  return (server.address() as AddressInfo).port;
}

/** The processes on this machine that have `mark` among their arguments. */
export function processesMarked(mark: string) {
  return readdirSync("/proc").filter((pid) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, "utf8").split("\0").includes(mark);
    } catch {
      return false;
    }
  });
}

/** A world in which commands run under the warden. */
export function createConfinedWorld() {
  const world = createWorld();
  world.write(
    join(world.userHome, ".gitconfig"),
    "[user]\nname = Test User\nemail = user@example.test\n[init]\ndefaultBranch = main\n",
  );
  const runArguments = (command: string[], { flags = [] }: RunOptions = {}) => [
    "run",
    ...flags,
    "--",
    ...command,
  ];
  const run = (command: string[], options?: RunOptions) =>
    world.lorica(runArguments(command, options), options);

  async function records(...flags: string[]) {
    const { stdout } = await world.lorica(["log", "--json", ...flags]);
    return stdout.split("\n").flatMap((line) => (line ? [JSON.parse(line)] : []));
  }

  /** The records as Lorica's readers get them, with the free text that is still kept. */
  async function decoded(...flags: string[]) {
    const sealed = await records(...flags);
    if (sealed.length === 0) return [];
    const texts = new SideStore(agentFolder(world.home, sealed[0].context.agent_id));
    const events = await Promise.all(sealed.map((record) => decodeWithText(record, texts))).finally(() =>
      texts.close(),
    );
    expect(events.filter(({ kind }) => kind === "malformed" || kind === "newer")).toEqual([]);
    return events;
  }

  /** Runs outside the sandbox, and must succeed. */
  async function outside(script: string, options?: Options) {
    const result = await world.exec("sh", ["-ec", script], options);
    expect(result, script).toMatchObject({ code: 0 });
    return result.stdout;
  }

  return {
    ...world,
    run,
    records,
    decoded,
    outside,
    sh: (script: string, options?: RunOptions) => run(["sh", "-c", script], options),
    node: (script: string, options?: RunOptions) =>
      run(["node", "--input-type=module", "-e", script], options),
    begin: (command: string[], options?: RunOptions) =>
      watch(world.start(process.execPath, [CLI, ...runArguments(command, options)], options)),
    events: async (...flags: string[]) => (await decoded(...flags)).flatMap(({ events }) => events ?? []),
    repository: () => outside("git init -q && echo one > tracked.txt && git add . && git commit -qm first"),
  };
}

export type ConfinedWorld = ReturnType<typeof createConfinedWorld>;
