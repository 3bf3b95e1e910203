import { cpSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { openLedger } from "../../src/ledger/open.js";
import { entries } from "../ledger/chains.js";
import { watch } from "../support/confined.js";
import { createMachine, DOMAIN, startOverseer, TICKER } from "../support/fleet.js";
import { createNetwork } from "../support/network.mjs";
import { startPostgres } from "../support/postgres.mjs";
import { CLI, createWorld } from "../support/world.js";

const PATIENCE = { timeout: 60_000, interval: 250 };

async function createFleet() {
  const { addHost, close } = await createNetwork();
  onTestFinished(close);
  const postgres = startPostgres({ network: await addHost() });
  onTestFinished(() => postgres.stop());
  const LORICA_PG = "postgresql://postgres@10.77.0.1/postgres";

  const placed = async <World extends ReturnType<typeof createWorld>>(world: World) => {
    const host = await addHost();
    const command = (...args: string[]) => [host.enter[1], process.execPath, CLI, ...args];
    async function must(...args: string[]) {
      const result = await world.exec("nsenter", command(...args));
      expect(result, result.stderr).toMatchObject({ code: 0 });
      return result.stdout.trim();
    }
    return {
      ...world,
      ...host,
      must,
      launch: (...args: string[]) => watch(world.start("nsenter", command(...args))),
    };
  };
  const places = [await placed(createWorld()), await placed(createWorld())];
  await places[0].must(
    "serve",
    "init",
    "--domain",
    DOMAIN,
    ...places.flatMap(({ address }) => ["--url", `https://${address}:8443`]),
  );
  cpSync(places[0].home, places[1].home, { recursive: true });
  const serve = async (at: number) => ({
    ...places[at],
    ...(await startOverseer(places[at], ["--pg", LORICA_PG], places[at].enter)),
  });
  const overseers = await Promise.all([serve(0), serve(1)]);

  const operator = await placed(createMachine());
  await operator.must(
    "fleet",
    "join",
    await places[0].must("serve", "invite", "operator", "ops", "--pg", LORICA_PG),
  );
  const wardens = await Promise.all(
    ["w0", "w1", "w2"].map(async (name) => {
      const warden = await placed(createMachine());
      await warden.must("fleet", "join", await operator.must("fleet", "invite", "warden", name));
      return { ...warden, name };
    }),
  );
  return { postgres, overseers, serve, operator, wardens };
}

test("partitions, a crash of the database and killed overseers lose no record, and a freeze reaches every warden", async () => {
  const { postgres, overseers, serve, operator, wardens } = await createFleet();
  const runs = wardens.map((warden) => warden.launch("run", "--", ...TICKER));
  for (const run of runs) await run.until(/\d/);
  const ledgers = await Promise.all(wardens.map(({ home }) => openLedger({ home, agent: "a" })));
  const sealed = [0, 0, 0];
  let isWriting = true;
  const writers = ledgers.map(async (ledger, at) => {
    for (; isWriting; await sleep(25)) sealed[at] = (await ledger.append({})).sequence + 1;
  });
  onTestFinished(() => {
    isWriting = false;
  });

  // What the database has shown once has been acknowledged, and must never be less.
  let most = [0, 0, 0];
  function held() {
    const sizes = wardens.map(({ name }) =>
      Number(postgres.sql("postgres", `SELECT size FROM lorica.chains WHERE name = '${name}.a'`)),
    );
    most = most.map((size, at) => Math.max(size, sizes[at]));
    return sizes;
  }
  async function catchUp(...which: number[]) {
    const wanted = [...sealed];
    await vi.waitUntil(() => held().every((size, at) => !which.includes(at) || size > wanted[at]), PATIENCE);
  }
  await catchUp(0, 1, 2);

  wardens[0].cutOff();
  await overseers[0].kill();
  await catchUp(1, 2);
  await sleep(1000);
  expect(sealed[0]).toBeGreaterThan(held()[0] + 10);
  overseers[0] = await serve(0);
  await overseers[1].kill();
  wardens[0].reconnect();
  await catchUp(0, 1, 2);

  postgres.crash();
  await sleep(1000);
  postgres.start();
  const acknowledged = [...most];
  expect(held().map((size, at) => size >= acknowledged[at])).toEqual([true, true, true]);
  overseers[1] = await serve(1);
  await catchUp(0, 1, 2);

  // The first overseer goes silent, and one warden hears of the freeze only when it is back.
  overseers[0].cutOff();
  wardens[2].cutOff();
  const ordering = operator.launch("fleet", "contain", "freeze", "--all");
  await Promise.all([wardens[0].reaches(4), wardens[1].reaches(4)]);
  expect((await ordering.done).stdout).toContain("received by 2 of 3 machines");
  expect((await wardens[2].status()).level).toBe(0);
  wardens[2].reconnect();
  await vi.waitUntil(async () => (await wardens[2].status()).level === 4, { ...PATIENCE, interval: 1000 });
  const stopped = runs.map((run) => run.output());
  await catchUp(0, 1, 2);
  expect(runs.map((run) => run.output())).toEqual(stopped);

  isWriting = false;
  await Promise.all(writers);
  await operator.must("fleet", "contain", "terminate", "--all");
  await Promise.all(runs.map(({ done }) => done));
  for (const [at, { name }] of wardens.entries()) {
    const lines = (await entries(ledgers[at])).map(({ json }) => JSON.parse(json).hash);
    await ledgers[at].close();
    const chain = `lorica.chains WHERE name = '${name}.a'`;
    await vi.waitUntil(
      () => postgres.sql("postgres", `SELECT checkpoint FROM ${chain}`).includes(`\n${lines.length}\n`),
      PATIENCE,
    );
    expect(
      postgres
        .sql(
          "postgres",
          `SELECT hash FROM lorica.records WHERE chain = (SELECT id FROM ${chain}) ORDER BY sequence`,
        )
        .split("\n"),
    ).toEqual(lines);
    await wardens[at].operate(
      "verify",
      "--pg",
      postgres.url("postgres"),
      "--agent",
      `${name}.a`,
      "--pubkey",
      (await wardens[at].operate("keys", "export-public")).trim(),
    );
  }
  expect(postgres.sql("postgres", "SELECT count(alarm) FROM lorica.reports")).toBe("0");
});
