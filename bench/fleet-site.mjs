import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { joinFleet } from "../dist/fleet/member/enrolment.js";
import { FleetLink } from "../dist/fleet/member/link.js";
import { parseJoinToken } from "../dist/fleet/member/token.js";
import { Members } from "../dist/fleet/server/members.js";
import { OverseerSecrets } from "../dist/fleet/server/secrets.js";
import { OperatorKey } from "../dist/ledger/keys/operator.js";
import { signOrder } from "../dist/policy/orders/orders.js";
import { CLI } from "./support.mjs";

const DOMAIN = "bench.test";

/** A fleet's keys and processes, in one benchmark's folder. */
export class Site {
  /** @type {import("node:child_process").ChildProcess[]} */
  #children = [];
  /** @type {FleetLink[]} */
  #links = [];

  /** @param {import("./support.mjs").Bench} bench @param {string} databaseUrl @param {import("../dist/fleet/server/secrets.js").OverseerSecrets} secrets */
  constructor(bench, databaseUrl, secrets) {
    this.bench = bench;
    this.databaseUrl = databaseUrl;
    this.secrets = secrets;
  }

  /** @param {import("./support.mjs").Bench} bench @param {string} databaseUrl @param {string[]} urls @returns {Promise<Site>} */
  static async create(bench, databaseUrl, urls) {
    return new Site(
      bench,
      databaseUrl,
      await OverseerSecrets.create(bench.home, { domain: DOMAIN, urls, isSpire: false }),
    );
  }

  /** @param {string} name @returns {string} */
  homeOf(name) {
    return join(this.bench.root, "homes", name);
  }

  /** @param {string} home @param {string[]} args @param {string[]} enter @returns {import("node:child_process").ChildProcessWithoutNullStreams} */
  launch(home, args, enter = []) {
    const [program = "", ...rest] = [...enter, process.execPath, CLI, ...args];
    const child = spawn(program, rest, {
      cwd: this.bench.workspace,
      env: { ...this.bench.env, LORICA_HOME: home, LORICA_AGENT: "a" },
    });
    this.#children.push(child);
    return child;
  }

  /** Resolves to a function that returns the process's resident megabytes. @param {string[]} flags @param {string[]} enter @returns {Promise<() => number>} */
  async serve(flags, enter = []) {
    const overseer = this.launch(this.bench.home, ["serve", "--pg", this.databaseUrl, ...flags], enter);
    const [line] = await once(overseer.stderr, "data");
    if (!String(line).includes("listening")) throw new Error(String(line));
    return () =>
      Number(/VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${overseer.pid}/status`, "utf8"))?.[1]) / 1000;
  }

  /** @param {import("../dist/policy/orders/names.js").FleetRole} role @param {string[]} names @returns {Promise<string[]>} */
  async invite(role, names) {
    const place = { secrets: this.secrets, databaseUrl: this.databaseUrl, onNote: () => {} };
    const tokens = await Members.openDuring(place, async (members) => {
      const made = [];
      for (const name of names)
        made.push(await members.invite({ domain: DOMAIN, tenant: "default", role, name }, 3_600_000));
      return made;
    });
    return tokens.map(String);
  }

  /** Members within this process. @param {import("../dist/policy/orders/names.js").FleetRole} role @param {string[]} names @returns {Promise<FleetLink[]>} */
  async add(role, names) {
    const links = [];
    for (const [at, token] of (await this.invite(role, names)).entries()) {
      const [{ urls, ...svid }, home] = [parseJoinToken(token), this.homeOf(names[at] ?? "")];
      await joinFleet(home, { urls, svid, signers: [], overseers: [] });
      links.push(new FleetLink(home, role === "warden" ? "warden" : "person"));
    }
    this.#links.push(...links);
    return links;
  }

  /** @returns {void} */
  close() {
    for (const link of this.#links) link.close();
    for (const child of this.#children) child.kill("SIGKILL");
  }
}

/** @param {FleetLink} operator @param {0 | 4} level @returns {Promise<{ serial: number }>} */
export function holdAll(operator, level) {
  const order = signOrder(
    { act: "hold", target: "*", level, reason: "" },
    operator.client.id,
    new OperatorKey(operator.home),
  );
  return operator.call("POST", "/v1/orders", { body: { order } });
}
