import { once } from "node:events";
import { readFileSync, rmSync } from "node:fs";
import { request } from "node:https";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, onTestFinished } from "vitest";
import { joinFleet } from "../../src/fleet/member/enrolment.js";
import { FleetLink } from "../../src/fleet/member/link.js";
import type { Svid } from "../../src/fleet/member/svid.js";
import { parseJoinToken } from "../../src/fleet/member/token.js";
import { Members } from "../../src/fleet/server/members.js";
import { OverseerSecrets } from "../../src/fleet/server/secrets.js";
import { syncAgents } from "../../src/fleet/sync/sync-once.js";
import { overseerPath } from "../../src/policy/orders/fleet-files.js";
import type { FleetRole } from "../../src/policy/orders/names.js";
import { runningSyncState } from "../../src/policy/orders/sync-launcher.js";
import { eventually } from "./confined.js";
import type { Postgres } from "./postgres.mjs";
import { freePorts } from "./stores.js";
import { createWardedWorld } from "./warded.js";
import { CLI, createWorld, type World } from "./world.js";

export const DOMAIN = "fleet.test";

/** Prints the time twenty times a second, so the last line shows when it was frozen. */
export const TICKER = ["node", "-e", "setInterval(() => console.log(Date.now()), 50)"];

/** Starts `lorica serve`, and resolves once it listens. `prefix` is a command to start it through. */
export async function startOverseer(
  world: World,
  flags: string[],
  prefix: string[] = [],
  node = process.execPath,
) {
  const [program, ...args] = [...prefix, node, CLI, "serve", ...flags];
  const child = world.start(program, args);
  let log = "";
  child.stderr.on("data", (text) => (log += text));
  await eventually(() => expect(log).toContain("listening on"));
  return { child, log: () => log, kill: async () => child.kill("SIGKILL") && once(child, "exit") };
}

/** Sends a request's headers, and resolves once the overseer has them. The function then sends the body. */
export async function beginPost(url: string, { certificate, key, bundle }: Svid, body: object) {
  const json = JSON.stringify(body);
  const sent = request(url, {
    method: "POST",
    agent: false,
    cert: certificate,
    key,
    ca: bundle,
    headers: { "content-length": Buffer.byteLength(json), expect: "100-continue" },
  });
  onTestFinished(() => void sent.destroy());
  sent.on("error", () => {}); // An overseer may refuse, and hang up, before it has the body.
  const answered = once(sent, "response").then(async ([response]) => JSON.parse(await text(response)));
  answered.catch(() => {});
  await once(sent, "continue");
  return () => sent.end(json) && answered;
}

/** A machine whose agent is called "a". Its sync process ends with the test. */
export function createMachine(constitution: object = {}) {
  const world = createWardedWorld(constitution);
  Object.assign(world.env, { LORICA_AGENT: "a" });
  onTestFinished(() => {
    const sync = runningSyncState(world.home);
    rmSync(join(world.home, "fleet/warden.json"), { force: true }); // So that no warden starts another.
    if (sync) process.kill(sync.pid, "SIGKILL");
  });
  const link = (kind: "warden" | "person") => {
    const opened = new FleetLink(world.home, kind);
    onTestFinished(() => opened.close());
    return opened;
  };
  return {
    ...world,
    link,
    fleet: (...args: string[]) => world.lorica(["fleet", ...args]),
    json: async (...args: string[]) => JSON.parse(await world.operate("fleet", ...args, "--json")),
    async sync() {
      const all = [];
      for await (const synced of syncAgents(link("warden"))) all.push(synced);
      return all;
    },
  };
}

export type Machine = ReturnType<typeof createMachine>;

/** An overseer on the loopback, over a database of its own, and the homes of `replicas` more. */
export async function createFleet(
  postgres: Postgres,
  { flags = [] as string[], isSpire = false, env = {}, replicas = 0 } = {},
) {
  const world = createWorld();
  Object.assign(world.env, env);
  const database = postgres.createDatabase();
  const urls = (await freePorts(1 + replicas)).map((port) => `https://127.0.0.1:${port}`);
  const [url] = urls;
  const serveAt = (at: string) => ["--pg", database.url(), "--listen", new URL(at).host];
  const secrets = await OverseerSecrets.create(world.home, { domain: DOMAIN, urls, isSpire });
  const serve = (node?: string, given = flags) => startOverseer(world, [...serveAt(url), ...given], [], node);
  // Each has a home of its own, and runs only once the test starts it.
  const others = urls.slice(1).map((at) => {
    const place = createWorld();
    const takeKeys = () =>
      place.write(overseerPath(place.home), readFileSync(overseerPath(world.home), "utf8"));
    takeKeys();
    return { world: place, url: at, takeKeys, serve: () => startOverseer(place, [...serveAt(at), ...flags]) };
  });
  const overseer = await serve();

  const invite = async (role: FleetRole, name: string, tenant = "default", lifeMs = 600_000) =>
    (await Members.openDuring({ secrets, databaseUrl: database.url(), onNote: () => {} }, (members) =>
      members.invite({ domain: DOMAIN, tenant, role, name }, lifeMs),
    )) as string;
  async function add(
    role: FleetRole,
    name: string,
    { tenant = "default", constitution = {}, signers = [] as string[] } = {},
  ) {
    const machine = createMachine(constitution);
    const { urls, ...svid } = parseJoinToken(await invite(role, name, tenant));
    await joinFleet(machine.home, { urls, svid, signers, overseers: [] });
    return machine;
  }
  return { world, database, url, secrets, overseer, serve, others, invite, add };
}
