import { randomBytes, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { AgentLedger } from "../dist/ledger/agent-ledger.js";
import { readFirstAnnouncement } from "../dist/ledger/epochs.js";
import { openLedger } from "../dist/ledger/open.js";
import { createNetwork } from "../test/support/network.mjs";
import { startPostgres } from "../test/support/postgres.mjs";
import { holdAll, Site } from "./fleet-site.mjs";
import { median, quantile, seeded } from "./support.mjs";

/** @typedef {import("./support.mjs").Result} Result @typedef {import("./support.mjs").Bench} Bench */
/** @typedef {import("../test/support/postgres.mjs").Postgres} Postgres @typedef {import("../dist/fleet/member/link.js").FleetLink} Link */

const BEGINNING_MS = Date.parse("2026-01-01T00:00:00Z");
const TICKER = ["node", "-e", "setInterval(() => console.log(Date.now()), 5)"];

/** @param {string} prefix @param {number} count @returns {string[]} */
const namesOf = (prefix, count) => Array.from({ length: count }, (_, at) => `${prefix}${at}`);
/** @param {number} amount @returns {string} */
const whole = (amount) => Math.round(amount).toLocaleString("en");

/** Like a gated call's record: one a second, 1,000 to a run. @param {number} at @param {string[]} runs @returns {import("../dist/record/capsule/model.js").CapsuleDraft} */
function draftAt(at, runs) {
  runs[Math.floor(at / 1000)] ??= randomUUID();
  const run = runs[Math.floor(at / 1000)];
  const lorica = {
    version: 1,
    source: "gateway",
    confined: true,
    kind: "intent",
    call: randomUUID(),
    tool: "files__read_file",
    rule: "tools.allow: files__*",
    level: 0,
    text: randomBytes(32).toString("hex"),
  };
  return {
    type: at % 10 === 0 ? "agent" : "tool",
    domain: at % 10 === 0 ? "lorica.run" : "lorica.gate",
    parent_id: run,
    trigger: {
      type: "agent",
      source: "gateway",
      request: "files__read_file",
      timestamp: new Date(BEGINNING_MS + at * 1000),
    },
    context: { session_id: run, environment: { lorica } },
    reasoning: { reasoning: "The test names a fixture that is not in the folder, so read the list of them." },
    authority: { type: "policy", policy_reference: `sha3_${"0".repeat(64)}` },
    outcome: { status: at % 5000 === 4999 ? "blocked" : "success", summary: "allowed files__read_file" },
  };
}

/** One overseer on the loopback, over PostgreSQL with its default settings. @param {Bench} bench @param {(site: Site, postgres: Postgres, megabytes: () => number) => Promise<Result[]>} measure @returns {Promise<Result[]>} */
async function onLoopback(bench, measure) {
  const spare = createServer().listen(0, "127.0.0.1");
  await once(spare, "listening");
  const address = `127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (spare.address()).port}`;
  spare.close();
  const postgres = startPostgres({ flushes: true });
  const site = await Site.create(bench, postgres.url("postgres"), [`https://${address}`]);
  try {
    return await measure(site, postgres, await site.serve(["--listen", address]));
  } finally {
    site.close();
    postgres.stop();
  }
}

/** @param {Bench} bench @returns {Promise<Result[]>} */
export function fleetIngest(bench) {
  const STAGES = [
    { batch: 100, records: 200 },
    { batch: 100, records: 2000 },
    { batch: 12, records: 600 },
    { batch: 1, records: 100 },
  ]; // The first warms up.
  return onLoopback(bench, async (site, postgres, megabytes) => {
    const total = STAGES.reduce((sum, { records }) => sum + records, 0);
    const chains = [];
    for (const link of await site.add("warden", namesOf("w", 10)))
      for (const agent of namesOf("a", 10)) {
        const ledger = new AgentLedger({ home: link.home, agent });
        const [runs, lines] = [/** @type {string[]} */ ([]), /** @type {string[]} */ ([])];
        await Promise.all(Array.from({ length: total }, (_, at) => ledger.append(draftAt(at, runs))));
        for await (const { json } of ledger.lines(0, total)) lines.push(json);
        const note = await ledger.checkpoint();
        await ledger.close();
        const path = `/v1/chains/${link.client.member.name}.${agent}`;
        await link.call("PUT", path, { body: await readFirstAnnouncement({ home: link.home, agent }) });
        chains.push({ link, path, lines, note });
      }

    const rates = [];
    for (let start = 0, stage = 0; stage < STAGES.length; start += STAGES[stage++]?.records ?? 0) {
      const { batch = 0, records = 0 } = STAGES[stage] ?? {};
      const began = performance.now();
      await Promise.all(
        chains.map(async ({ link, path, lines }) => {
          for (let from = start; from < start + records; from += batch)
            await link.call("POST", `${path}/records?from=${from}`, {
              body: lines.slice(from, from + batch).join("\n"),
            });
        }),
      );
      rates.push((1000 * records * chains.length) / (performance.now() - began));
    }
    const began = performance.now();
    const answers = await Promise.all(
      chains.map(({ link, note }) =>
        link.client.send("POST", "/add-checkpoint", { body: `old 0\n\n${note}` }),
      ),
    );
    const cosignMs = (performance.now() - began) / chains.length;
    const [stored = 0, bytes = 0] = postgres
      .sql("postgres", "SELECT count(*), pg_total_relation_size('lorica.records') FROM lorica.records")
      .split("|")
      .map(Number);
    if (stored !== total * chains.length || answers.some(({ status }) => status !== 200))
      throw new Error("not all was stored and cosigned");
    const [, large = 0, small = 0, single = 0] = rates;
    const figure = `${whole(large)} records/s in batches of 100, ${whole(small)} in batches of 12, ${whole(single)} one at a time; records of ${whole(chains[0]?.lines[1]?.length ?? 0)} bytes take ${whole(bytes / stored)} on disk; ${cosignMs.toFixed(1)} ms to cosign; the overseer holds ${whole(megabytes())} MB`;
    return [
      {
        name: "100 chains verified and stored by one overseer",
        figure,
        target: "at least 5,000 records/s",
        met: large >= 5000,
      },
    ];
  });
}

/** @param {Bench} bench @returns {Promise<Result[]>} */
export function fleetPage(bench) {
  const RECORDS = 1_000_000;
  return onLoopback(bench, async (site, postgres) => {
    const ledger = await openLedger({
      home: site.homeOf("writer"),
      agent: "big",
      url: site.databaseUrl,
    });
    const [runs, hashes] = [/** @type {string[]} */ ([]), /** @type {string[]} */ ([])];
    for (let from = 0; from < RECORDS; from += 1000)
      hashes.push(
        (
          await Promise.all(Array.from({ length: 1000 }, (_, at) => ledger.append(draftAt(from + at, runs))))
        )[0]?.hash ?? "",
      );
    await ledger.close();
    postgres.sql("postgres", "ANALYZE"); // As autovacuum would within a minute.

    const [auditor] = await site.add("auditor", ["audit"]);
    const random = seeded(1);
    const place = () => Math.floor(random() * (RECORDS - 2000)) + 1000;
    const time = (at = place()) => new Date(BEGINNING_MS + at * 1000).toISOString();
    const records = "/v1/chains/big/records?";
    const queries = {
      "from any sequence": () => `${records}after=${place()}`,
      "newest first": () => `${records}order=newest&after=${place()}`,
      "of one run": () => `${records}session=${runs[Math.floor(place() / 1000)]}`,
      "of one domain": () => `${records}domain=lorica.run&after=${place()}`,
      "of rare refusals": () => `${records}status=blocked&after=${Math.floor(place() / 2)}`,
      "since a time": () => `${records}since=${time()}`,
      "until a time, newest first": () => `${records}order=newest&until=${time()}`,
      "between two times": (at = place()) => `${records}since=${time(at)}&until=${time(at + 50)}`,
      "one record by its hash": () => `/v1/resolve?uri=capsule://sha3_${hashes[Math.floor(place() / 1000)]}`,
    };
    const results = [];
    for (const [name, pathOf] of Object.entries(queries)) {
      const times = [];
      for (let round = 0; round < 100; round++) {
        const began = performance.now();
        const { items, record } = await /** @type {Link} */ (auditor).call("GET", pathOf());
        times.push(performance.now() - began);
        if (!record && items.length < 50) throw new Error(`a page ${name} has only ${items.length} records`);
      }
      const figure = `median ${median(times).toFixed(1)} ms, p95 ${quantile(times, 0.95).toFixed(1)} ms`;
      results.push({
        name: `a page of a million-record chain: ${name}`,
        figure,
        target: "at most 50 ms",
        met: quantile(times, 0.95) <= 50,
      });
    }
    return results;
  });
}

/** From the start of the operator's command to the last sign of life. @param {Bench} bench @returns {Promise<Result>} */
export async function fleetFreeze(bench) {
  const { addHost, close } = await createNetwork();
  const database = await addHost();
  const postgres = startPostgres({ network: database, flushes: true });
  const overseers = [await addHost(), await addHost()];
  const site = await Site.create(
    bench,
    postgres.url("postgres"),
    overseers.map(({ address }) => `https://${address}:8443`),
  );
  try {
    for (const { enter } of overseers)
      await site.serve(["--pg", `postgresql://postgres@${database.address}/postgres`], enter);
    /** @param {"warden" | "operator"} role @param {string} name */
    const member = async (role, name) => {
      const [{ enter }, [token = ""]] = [await addHost(), await site.invite(role, [name])];
      const launch = (/** @type {string[]} */ ...args) => site.launch(site.homeOf(name), args, enter);
      await once(launch("fleet", "join", token), "exit");
      return launch;
    };
    const operator = await member("operator", "ops");
    const aliveAt = [0, 0, 0];
    for (const at of aliveAt.keys()) {
      const { stdout } = (await member("warden", `w${at}`))("run", "--", ...TICKER);
      stdout.on("data", (text) => (aliveAt[at] = Number(String(text).trim().split("\n").at(-1))));
    }

    const times = [];
    for (let round = 0; round < 20; round++) {
      if (round === 10) overseers[0]?.cutOff();
      while (aliveAt.some((at) => at < Date.now() - 100)) await sleep(100);
      await sleep(500);
      const began = Date.now();
      const [code] = await once(operator("fleet", "contain", "freeze", "--all"), "exit");
      await sleep(1500);
      if (code !== 0 || aliveAt.some((at) => at > Date.now() - 500))
        throw new Error("an agent was not frozen");
      times.push(Math.max(...aliveAt) - began);
      await once(operator("fleet", "release", "--all"), "exit");
    }
    const [both, one] = [times.slice(0, 10), times.slice(10)].map(
      (some) => `median ${median(some)} ms, slowest ${Math.max(...some)} ms`,
    );
    const figure = `${both}; with one overseer silently cut off, ${one}`;
    return {
      name: "three wardens frozen, in network namespaces",
      figure,
      target: "at most 1 s",
      met: Math.max(...times) <= 1000,
    };
  } finally {
    site.close();
    postgres.stop();
    close();
  }
}

/** The wardens are connections of this process, which check no signature and freeze nothing. @param {Bench} bench @returns {Promise<Result[]>} */
export function fleetLeases(bench) {
  const WARDENS = 1000;
  return onLoopback(bench, async (site, _, megabytes) => {
    const [operator] = await site.add("operator", ["ops"]);
    const wardens = await site.add("warden", namesOf("w", WARDENS));
    /** @type {(link: Link, known?: number) => Promise<{ text: string }>} */
    const lease = (link, known) =>
      link.call("POST", "/v1/lease", { body: { nonce: randomBytes(32).toString("hex"), known } });
    for (const link of wardens) await lease(link);
    const times = [];
    for (let known = 0; times.length < 5; ) {
      const waiting = wardens.map((link) => lease(link, known));
      await sleep(3000);
      const began = performance.now();
      ({ serial: known } = await holdAll(/** @type {Link} */ (operator), 4));
      const leases = await Promise.all(waiting);
      times.push(performance.now() - began);
      if (leases.some(({ text }) => JSON.parse(text).serial !== known))
        throw new Error("a warden did not get the order");
    }
    const figure = `median ${whole(median(times))} ms, slowest ${whole(Math.max(...times))} ms; the overseer holds ${whole(megabytes())} MB`;
    return [
      {
        name: `an order reaches ${whole(WARDENS)} machines from one overseer`,
        figure,
        target: "at most 1 s",
        met: Math.max(...times) <= 1000,
      },
    ];
  });
}
