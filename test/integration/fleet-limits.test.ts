import { afterAll, beforeAll, expect, test } from "vitest";
import { sendOrder } from "../../src/fleet/member/operator-api.js";
import { syncOrders } from "../../src/fleet/sync/sync-once.js";
import { readFleetHold } from "../../src/policy/orders/holds.js";
import { writeChain } from "../ledger/chains.js";
import { eventually } from "../support/confined.js";
import { createFleet } from "../support/fleet.js";
import { type Postgres, startPostgres } from "../support/postgres.mjs";

let postgres: Postgres;
beforeAll(() => {
  postgres = startPostgres();
});
afterAll(() => postgres.stop());

const padded = (count: number, characters: number) =>
  Array.from({ length: count }, () => ({ outcome: { result: "x".repeat(characters) } }));
const freeze = (link) => sendOrder(link, { act: "hold", target: "*", level: 4, reason: "" });

test("over its rate a member is refused with the time to wait, while its lease, a freeze and others get through", async () => {
  const fleet = await createFleet(postgres, { flags: ["--member-rate", "16K"] });
  const operator = (await fleet.add("operator", "ops")).link("person");
  const [warden, neighbour] = [await fleet.add("warden", "w"), await fleet.add("warden", "x")];
  await writeChain(warden, "a");
  await writeChain(neighbour, "a");
  const link = warden.link("warden");
  // Whatever becomes of it, this body takes over ten minutes of the rate.
  await link.client.send("POST", "/v1/chains/w.a/records?from=0", { body: "x".repeat(12 << 20) });

  const refusal = await link.client.send("GET", "/openapi.json");
  expect(refusal).toMatchObject({ status: 429, text: expect.stringContaining("16,384 bytes a second") });
  expect(refusal.retryAfterSeconds).toBeGreaterThan(400);
  expect(await warden.fleet("sync")).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("--member-rate"),
  });
  expect((await warden.status()).fleet_unsent).toContain("over the overseer's limit");
  await freeze(operator);
  await syncOrders(link);
  expect(readFleetHold(warden.home, "a", false).level).toBe(4);
  expect(await neighbour.sync()).toMatchObject([{ size: 4, trouble: null }]);
});

test("a backlog larger than the burst is sent whole, at the pace that is allowed", async () => {
  const fleet = await createFleet(postgres, { flags: ["--member-rate", "256K"] });
  const warden = await fleet.add("warden", "w");
  await writeChain(warden, "a", padded(33, 100_000));
  const began = performance.now();
  expect(await warden.sync()).toMatchObject([{ size: 33, cosigned: 33, trouble: null }]);
  expect(performance.now() - began).toBeGreaterThan(2000); // 13 seconds of the rate, less the burst.
});

test("past its quota a member keeps its records and says so, still obeys, and sends them all once there is room", async () => {
  const flags = ["--member-storage", "100K"];
  const fleet = await createFleet(postgres, { flags, replicas: 1 });
  const [operator, warden] = [await fleet.add("operator", "ops"), await fleet.add("warden", "w")];
  await writeChain(warden, "a", padded(1, 60_000));
  const [{ size }] = await warden.sync();
  await writeChain(warden, "a", padded(1, 60_000));

  const link = warden.link("warden");
  const send = (url: string) =>
    link.client.send("POST", `/v1/chains/w.a/records?from=${size}`, { url, body: "x".repeat(60_000) });
  expect(await send(fleet.url)).toMatchObject({ status: 429, retryAfterSeconds: 30 });
  expect(await warden.fleet("sync")).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("--member-storage"),
  });
  expect(await warden.operate("status")).toMatch(
    /unsent +its newest records are kept here.*\n.*of the 102,400 allowed/,
  );
  expect(await operator.operate("fleet", "status")).toMatch(/STUCK w\.a: warden w has no room/);

  // The count is in the database, so it holds at another overseer too.
  const stored = Number(fleet.database.sql("SELECT sum(octet_length(record) + 1) FROM lorica.records"));
  await eventually(
    async () =>
      expect((await operator.json("members")).at(-1)).toMatchObject({ name: "w", stored_bytes: stored }),
    300,
  );
  const [other] = fleet.others;
  const second = await other.serve();
  expect((await send(other.url)).status).toBe(429);
  await second.kill();

  // An operator with no room left can still freeze.
  const text = `# ${"x".repeat(60_000)}\n`;
  const publish = () => operator.fleet("constitution", operator.write("c.yaml", text), "--all");
  await fleet.overseer.kill();
  const tight = await fleet.serve(undefined, ["--member-storage", "100B"]);
  expect((await publish()).stderr).toContain("operator ops has no room");
  await freeze(operator.link("person"));
  await syncOrders(warden.link("warden"));
  expect(readFleetHold(warden.home, "a", false).level).toBe(4);

  await tight.kill();
  await fleet.serve(undefined, []);
  expect(await warden.sync()).toMatchObject([{ size: size + 1, cosigned: size + 1, trouble: null }]);
  expect((await warden.status()).fleet_unsent).toBeNull();
  expect(await operator.operate("fleet", "status")).not.toContain("STUCK");
});
