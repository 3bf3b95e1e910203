// Someone who can write the database, and has none of the overseers' keys.
import { createPublicKey } from "node:crypto";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { renewMembership } from "../../src/fleet/member/enrolment.js";
import { fetchHolds, sendOrder } from "../../src/fleet/member/operator-api.js";
import { fingerprintOf } from "../../src/fleet/member/svid.js";
import { Members } from "../../src/fleet/server/members.js";
import { OperatorKey } from "../../src/ledger/keys/operator.js";
import { signOrder } from "../../src/policy/orders/orders.js";
import { eventually } from "../support/confined.js";
import { beginPost, createFleet, createMachine } from "../support/fleet.js";
import { type Postgres, startPostgres } from "../support/postgres.mjs";

let postgres: Postgres;
beforeAll(() => {
  postgres = startPostgres();
});
afterAll(() => postgres.stop());

const ROW = "default/operator/gone";
/** From then on the database acknowledges writes to members and orders, and makes none. */
const IGNORE_WRITES = `CREATE FUNCTION nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
  CREATE TRIGGER ignoring BEFORE INSERT OR UPDATE ON lorica.members FOR EACH ROW EXECUTE FUNCTION nothing();
  CREATE TRIGGER ignoring BEFORE INSERT OR UPDATE ON lorica.orders FOR EACH ROW EXECUTE FUNCTION nothing()`;
const health = (link, url?: string) =>
  link.client.call("GET", "/healthz", { url }).then(
    () => "passed",
    ({ message }) => message,
  );

/** A fleet with two operators, and the means to put all members and orders back as they are at this moment. */
async function createSite(options = {}) {
  const fleet = await createFleet(postgres, options);
  const [boss, gone] = [
    (await fleet.add("operator", "boss")).link("person"),
    (await fleet.add("operator", "gone")).link("person"),
  ];
  const { sql } = fleet.database;
  let copies = 0;
  function remember() {
    const copy = `copy${copies++}`;
    const each = (statement: (table: string) => string) => ["members", "orders"].map(statement).join(";");
    sql(each((table) => `CREATE TABLE ${copy}_${table} AS TABLE lorica.${table}`));
    const restore = (table: string) =>
      `LOCK lorica.${table}; DELETE FROM lorica.${table}; INSERT INTO lorica.${table} TABLE ${copy}_${table}`;
    return (andThen = "") => sql(`${each(restore)}; ${andThen}`);
  }
  const remove = (url?: string) => boss.call("DELETE", "/v1/members/operator/gone", { url });
  return { ...fleet, boss, gone, sql, remember, remove };
}

test("no UPDATE, INSERT, DELETE or old row restores a removed operator, and each is logged and undone", async () => {
  const { overseer, boss, gone, sql, remember, remove } = await createSite();
  const rollBack = remember();
  const keys = `'{${fingerprintOf(gone.client.certificate.publicKey)}}'`;
  await remove();
  const attempts = [
    [
      () => sql("UPDATE lorica.members SET removed = false WHERE name = 'gone'"),
      "was not written by an overseer",
    ],
    [
      () => sql(`UPDATE lorica.members SET removed = false, keys = ${keys} WHERE name = 'gone'`),
      "was not written",
    ],
    [
      () =>
        sql(`UPDATE lorica.members SET (removed, keys, details, tag) = (SELECT false, ${keys}::text[], details, tag
          FROM lorica.members WHERE name = 'boss') WHERE name = 'gone'`),
      "was not written",
    ],
    [
      () =>
        sql(`DELETE FROM lorica.members WHERE name = 'gone';
          INSERT INTO lorica.members VALUES ('default', 'operator', 'gone', ${keys})`),
      "was not written",
    ],
    [() => sql("DELETE FROM lorica.members WHERE name = 'gone'"), "was deleted"],
    [rollBack, "was rolled back"],
  ];
  for (const [attempt, fault] of attempts) {
    const logged = overseer.log().length;
    attempt();
    expect(await health(gone)).toContain("was removed");
    await eventually(() =>
      expect(overseer.log().slice(logged)).toMatch(new RegExp(`${ROW} ${fault}.*stays removed`)),
    );
    expect(sql("SELECT removed FROM lorica.members WHERE name = 'gone'")).toBe("t");
  }
  expect(await health(boss)).toBe("passed");
});

test("an edit is logged and undone even if its member never calls", async () => {
  const { overseer, boss, sql, remove } = await createSite();
  await remove();
  sql(`UPDATE lorica.members SET removed = false WHERE name = 'gone';
    INSERT INTO lorica.members VALUES ('default', 'operator', 'invented')`);
  const { items } = await boss.call("GET", "/v1/members");
  expect(items.filter(({ removed }) => !removed)).toMatchObject([{ name: "boss" }]);
  await eventually(() => {
    expect(overseer.log()).toMatch(/operator\/invented was not written.*is refused/);
    expect(overseer.log()).toContain(`${ROW} was not written`);
    expect(sql("SELECT removed FROM lorica.members WHERE name = 'gone'")).toBe("t");
  });
});

test("an old dump, restored while the overseer is down, undoes no removal, renewal, spent token or order", async () => {
  const site = await createSite();
  const { boss, gone } = site;
  const [token, warden] = [await site.invite("warden", "late"), await site.add("warden", "w")];
  const replaced = warden.link("warden");
  const dump = site.database.dump();

  await site.remove();
  await createMachine().operate("fleet", "join", token);
  for (let count = 0; count < 2; count++) await renewMembership(warden.home, "warden");
  const renewed = warden.link("warden");
  const serial = await sendOrder(boss, { act: "hold", target: "*", level: 4, reason: "" });
  const expectation = { key: "0".repeat(66), code: "0".repeat(64) };
  await sendOrder(boss, { act: "expect", target: "w", expectation });
  await site.overseer.kill();

  const restored = postgres.createDatabase(dump);
  const overseer = await site.serve(undefined, ["--pg", restored.url()]);
  expect(await health(gone)).toContain("was removed");
  expect(await health(replaced)).toContain("has been replaced");
  expect(await health(renewed)).toBe("passed");
  expect((await createMachine().fleet("join", token)).stderr).toContain("has been used");
  expect(await fetchHolds(boss)).toMatchObject([{ serial }]);
  expect((await renewed.call("POST", "/v1/challenges")).nonce).not.toBeNull();
  await eventually(() => {
    expect(overseer.log()).toContain(`order ${serial} was deleted`);
    expect(restored.sql("SELECT count(*) FROM lorica.orders")).toBe("2");
  });
});

test("an overseer that was down, or has lost its disk, hears of a removal and a hold from another", async () => {
  const site = await createSite({ replicas: 1 });
  const [second] = site.others;
  const rollBack = site.remember();
  await site.remove();
  await sendOrder(site.boss, { act: "hold", target: "*", level: 4, reason: "" });
  rollBack(IGNORE_WRITES);
  async function expectKnownAt(url: string) {
    expect(await health(site.gone, url)).toContain("was removed");
    expect((await site.boss.call("GET", "/v1/holds", { url })).items).toHaveLength(1);
  }

  await second.serve();
  await site.overseer.kill();
  await expectKnownAt(second.url);
  rmSync(join(site.world.home, "overseer"), { recursive: true });
  await site.serve();
  await expectKnownAt(site.url);
});

test("a removal that the database silently drops holds at every overseer", async () => {
  const site = await createSite({ replicas: 1 });
  const [second] = site.others;
  await second.serve();
  expect(await health(site.gone, second.url)).toBe("passed");
  site.sql(IGNORE_WRITES);
  await site.remove(site.url);
  await eventually(async () => expect(await health(site.gone, second.url)).toContain("was removed"));
  expect(await health(site.gone, site.url)).toContain("was removed");
  await expect(
    site.boss.call("POST", "/v1/peers", { body: { epoch: 9, cursors: {}, facts: [] } }),
  ).rejects.toThrow("only an overseer");
});

test("what a removed member does at an overseer that had not heard of the removal does not outlast it", async () => {
  const site = await createSite({ replicas: 1 });
  const [second] = site.others;
  const rollBack = site.remember();
  await site.remove();
  await site.overseer.kill();
  rollBack();
  const uninformed = await second.serve();
  await eventually(() => expect(uninformed.log()).toContain("trusts the database about who was removed"));
  await renewMembership(site.gone.home, "person");
  site.gone.reload();

  await site.serve();
  expect(await health(site.gone, site.url)).toContain("was removed");
  await eventually(async () => expect(await health(site.gone, second.url)).toContain("was removed"));
});

test("a row gives no other role, and a removed operator's tokens end even if it is invited again", async () => {
  const site = await createSite();
  const auditor = (await site.add("auditor", "audit")).link("person");
  const key = fingerprintOf(createPublicKey(auditor.membership.svid.key));
  site.sql(`UPDATE lorica.members SET role = 'operator' WHERE name = 'audit';
    UPDATE lorica.members SET keys = '{${key}}' WHERE name = 'boss'`);
  await expect(auditor.call("GET", "/v1/approvals")).rejects.toMatchObject({ code: "ROLE_REFUSED" });
  expect([await health(auditor), await health(site.boss)]).toEqual(["passed", "passed"]);

  const body = { role: "operator", name: "spare", life_ms: 600_000 };
  const { token } = await site.gone.call("POST", "/v1/invitations", { body });
  await site.remove();
  expect((await createMachine().fleet("join", token)).stderr).toContain("withdrawn");
  expect(await health((await site.add("operator", "gone")).link("person"))).toBe("passed");
  expect((await createMachine().fleet("join", token)).stderr).toContain("withdrawn");
  expect(await health(site.gone)).toContain("has been replaced");
});

test("requests that an operator began before its removal neither let it back in nor give an order", async () => {
  const { url, gone, boss, remove } = await createSite();
  const { svid } = gone.membership;
  const invitation = { role: "operator", name: "gone", life_ms: 600_000 };
  const command = { act: "hold", target: "*", level: 5, reason: "" };
  const begun = [
    await beginPost(`${url}/v1/invitations`, svid, invitation),
    await beginPost(`${url}/v1/invitations`, svid, invitation),
    await beginPost(`${url}/v1/orders`, svid, {
      order: signOrder(command, gone.id, new OperatorKey(gone.home)),
    }),
  ];
  await remove();
  for (const finish of begun) expect(await finish()).toMatchObject({ code: "FLEET_REFUSED" });
  expect(await health(gone)).toContain("was removed");
  expect(await fetchHolds(boss)).toEqual([]);
});

test("an invitation that waited behind its operator's removal is refused", async () => {
  const { secrets, database, gone, remove } = await createSite();
  await Members.openDuring({ secrets, databaseUrl: database.url(), onNote: () => {} }, async (members) => {
    const { member } = gone.client;
    await remove();
    await expect(members.invite(member, 600_000, member)).rejects.toThrow("was removed");
  });
  expect(await health(gone)).toContain("was removed");
});

test.each(["body = '{}'", "lapses = true"])(
  "an order in force is restored after SET %s, which leaves its tag alone",
  async (edit) => {
    const { boss, sql } = await createSite();
    await sendOrder(boss, { act: "hold", target: "*", level: 4, reason: "" });
    const stored = sql("TABLE lorica.orders");
    sql(`UPDATE lorica.orders SET ${edit}`);
    await eventually(() => expect(sql("TABLE lorica.orders")).toBe(stored), 300);
  },
);

test("a database that answers with another member's row gives nobody that member's rights", async () => {
  const { boss, sql } = await createSite();
  sql(`CREATE COLLATION loose (provider = icu, locale = 'und-u-ka-shifted', deterministic = false);
    ALTER TABLE lorica.members ALTER name TYPE text COLLATE loose`);
  await eventually(() =>
    expect(boss.call("DELETE", "/v1/members/operator/go-ne")).rejects.toMatchObject({ code: "NOT_FOUND" }),
  );
});
