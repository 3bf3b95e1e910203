import { execFileSync } from "node:child_process";
import { createServer, type RequestListener } from "node:http";
import { join } from "node:path";
import { expect } from "vitest";
import {
  createConfinedWorld,
  eventually,
  listen,
  PROBE,
  processesMarked,
  type RunOptions,
} from "./confined.js";
import { PROJECT } from "./world.js";

/** Polling with no pause would take a whole core away from the process being waited for. */
const POLL_COMMAND_MS = 400;

export const RESTLESS = join(PROJECT, "build/test-restless");

/** Goes before a command, so that a run under it is frozen with ptrace. */
export const WITHOUT_CGROUPS = [
  "unshare",
  "--map-root-user",
  "--mount",
  "sh",
  "-ec",
  'mount -t tmpfs none /sys/fs/cgroup; exec "$@"',
  "-",
];

/** The start of an agent that uses `lorica/client`. */
export const CLIENT = `
  import fs from "node:fs";
  import { execSync, spawn } from "node:child_process";
  import { connect } from "node:net";
  import { setTimeout as sleep } from "node:timers/promises";
  import { connectWarden } from ${JSON.stringify(join(PROJECT, "dist/warden/client/public.js"))};
  const say = (value) => console.log(JSON.stringify(value));
`;

export function said(stdout: string) {
  return stdout.split("\n").flatMap((line) => (/^[[{"\d]/.test(line) ? [JSON.parse(line)] : []));
}

/** A web server on the loopback, and the rule that allows it. */
export async function serve(handler: RequestListener = (_, response) => void response.end("ok")) {
  const host = `127.0.0.1:${await listen(createServer(handler))}`;
  return { host, url: `http://${host}` };
}

/** A world whose runs have a constitution, stored where no agent can write. */
export function createWardedWorld(constitution: object = {}) {
  const world = createConfinedWorld();
  const policy = join(world.root, "policy.yaml");
  const setPolicy = (document: object) => world.write(policy, JSON.stringify(document, null, 2));
  setPolicy(constitution);
  const readable = [join(PROJECT, "dist"), join(PROJECT, "package.json"), PROBE, RESTLESS];
  const governed = (options: RunOptions = {}) => ({
    ...options,
    flags: [
      "--policy",
      policy,
      ...readable.flatMap((path) => ["--allow-read", path]),
      ...(options.flags ?? []),
    ],
  });
  const status = async () => JSON.parse((await world.lorica(["status", "--json"])).stdout);
  const entries = async () =>
    (await world.decoded()).map(({ record, freeText }) => ({
      ...record.context.environment.lorica,
      ...freeText,
      record,
    }));

  return {
    ...world,
    policy,
    setPolicy,
    status,
    entries,
    run: (command: string[], options?: RunOptions) => world.run(command, governed(options)),
    sh: (script: string, options?: RunOptions) => world.sh(script, governed(options)),
    agent: (script: string, options?: RunOptions) => world.node(CLIENT + script, governed(options)),
    begin: (command: string[], options?: RunOptions) => world.begin(command, governed(options)),
    beginAgent: (script: string, options?: RunOptions) =>
      world.begin(["node", "--input-type=module", "-e", CLIENT + script], governed(options)),
    findings: async () => (await entries()).flatMap(({ finding }) => finding?.kind ?? []),
    reaches: (level: number) =>
      eventually(async () => expect((await status()).level).toBe(level), POLL_COMMAND_MS),
    /** Resolves once no warden runs under this policy, so that none writes while the world is removed. */
    wardensGone: () => eventually(() => expect(processesMarked(policy)).toEqual([])),
    /** The calls that wait for an operator, once there are that many. */
    waiting: (count = 1) =>
      eventually(async () => {
        const { approvals } = await status();
        expect(approvals).toHaveLength(count);
        return approvals;
      }, POLL_COMMAND_MS),
    async operate(...args: string[]) {
      const result = await world.lorica(args);
      expect(result, `${args.join(" ")}: ${result.stderr}`).toMatchObject({ code: 0 });
      return result.stdout;
    },
    /** The files under LORICA_HOME that hold `text`. */
    stored(text: string) {
      try {
        return execFileSync("grep", ["-rlaF", "--", text, world.home], { encoding: "utf8" })
          .trim()
          .split("\n");
      } catch (error) {
        expect(error).toMatchObject({ status: 1 });
        return [];
      }
    },
  };
}

export type WardedWorld = ReturnType<typeof createWardedWorld>;
