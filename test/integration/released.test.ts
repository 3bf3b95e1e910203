import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { writeMembership } from "../../src/fleet/member/membership.js";
import { fingerprintOf, generateTlsKey } from "../../src/fleet/member/svid.js";
import { encodeJoinToken } from "../../src/fleet/member/token.js";
import { issueCertificate } from "../../src/fleet/server/authority.js";
import { OverseerSecrets } from "../../src/fleet/server/secrets.js";
import { openLedger } from "../../src/ledger/public.js";
import { memberId } from "../../src/policy/orders/names.js";
import { MADE, RELEASED } from "../released/copy.js";
import { eventually } from "../support/confined.js";
import { createMachine, startOverseer } from "../support/fleet.js";
import { type Postgres, startPostgres } from "../support/postgres.mjs";
import { freePorts } from "../support/stores.js";

const { sent, session, witness } = MADE.database;

let postgres: Postgres;
beforeAll(() => {
  postgres = startPostgres();
});
afterAll(() => postgres.stop());

function restore() {
  const machine = createMachine();
  cpSync(join(RELEASED, "database"), machine.home, { recursive: true });
  const dump = gunzipSync(readFileSync(join(RELEASED, "handed/database.sql.gz"))).toString();
  const database = postgres.createDatabase(dump);
  const url = database.url();
  Object.assign(machine.env, { LORICA_PG: url, LORICA_AGENT: "sent" });
  return { machine, database, url };
}

async function moveToFreePort({ home }: { home: string }) {
  const [port] = await freePorts(1);
  const secrets = join(home, "overseer.json");
  writeFileSync(secrets, readFileSync(secrets, "utf8").replace("127.0.0.1:8443", `127.0.0.1:${port}`));
  return `https://127.0.0.1:${port}`;
}

test("an overseer goes on from a released database, with its members, orders, chains and witness", async () => {
  const { machine, url } = restore();
  const pinned = ["--pubkey", sent.key, "--witness", witness];
  expect(await machine.operate("verify", "--pg", url, "--agent", "laptop.sent", ...pinned)).toContain(
    "Witnessed",
  );

  await startOverseer(machine, ["--listen", new URL(await moveToFreePort(machine)).host]);
  const admit = async (role: string, name: string) =>
    machine.operate("fleet", "join", (await machine.operate("serve", "invite", role, name)).trim());

  await admit("operator", "successor");
  expect((await machine.json("members")).map(({ name }) => name).sort()).toEqual([
    "laptop",
    "on-call",
    "successor",
  ]);
  expect((await machine.json("status")).agents).toMatchObject([
    { name: "laptop.sent", size: sent.size, report: { level: 2 } },
  ]);

  await admit("warden", "laptop");
  await machine.operate("run", "--", "true");
  expect(await machine.operate("status")).toMatch(/L2.*an audit/s);
  const [opening] = (await machine.entries()).filter(({ kind }) => kind === "open").slice(-1);
  expect(await machine.operate("policy", "show", opening.policy)).toContain("fleet.example.com");

  await machine.operate("fleet", "sync");
  await machine.operate("fleet", "export", "laptop.sent", "--out", "bundle");
  const verdict = JSON.parse(await machine.operate("verify", "bundle", ...pinned, "--json"));
  expect(verdict.capsules_verified).toBe((await machine.records()).length);
  expect(verdict.capsules_verified).toBeGreaterThan(sent.size);
});

test("members, removals and tokens of a released database are adopted once, and its keys can be rotated", async () => {
  const { machine, database } = restore();
  const url = await moveToFreePort(machine);
  const { authority, domain, publicKeys } = OverseerSecrets.read(machine.home);
  async function certify(name: string, isJoining = false) {
    const { key, publicKey } = generateTlsKey();
    const id = memberId({ domain, tenant: "default", role: "operator", name, isJoining });
    const certificate = await issueCertificate(authority, { id, publicKey, lifeMs: 600_000 });
    return {
      svid: { certificate, key, bundle: authority.certificate },
      fingerprint: fingerprintOf(publicKey),
    };
  }
  // The release's own certificates have run out, so these are new ones in rows and files of its form.
  const [kept, gone, invited] = [
    await certify("kept"),
    await certify("gone"),
    await certify("invited", true),
  ];
  database.sql(`INSERT INTO lorica.members VALUES ('default', 'operator', 'kept', '{${kept.fingerprint}}', false),
      ('default', 'operator', 'gone', '{${gone.fingerprint}}', false), ('default', 'operator', 'invited', '{}', false);
    INSERT INTO lorica.tokens VALUES ('${invited.fingerprint}', 'default', 'operator', 'invited', now() + '1 hour')`);
  const beforeRemoval = database.dump();
  database.sql("UPDATE lorica.members SET removed = true, keys = '{}' WHERE name = 'gone'");
  const [stays, removed] = [kept, gone].map(({ svid }) => {
    const member = createMachine();
    const membership = {
      urls: [url],
      svid,
      keys: publicKeys,
      signers: [],
      overseers: [],
      renewedMs: Date.now(),
    };
    writeMembership(member.home, "person", membership);
    return member;
  });

  const listen = ["--listen", new URL(url).host];
  const overseer = await startOverseer(machine, listen);
  await createMachine().operate("fleet", "join", encodeJoinToken({ urls: [url], ...invited.svid }));
  expect((await stays.json("orders")).map(({ statement }) => statement.act)).toEqual([
    "constitution",
    "hold",
  ]);
  expect((await removed.fleet("status")).stderr).toContain("was removed");

  await overseer.kill();
  const again = ["--pg", postgres.createDatabase(beforeRemoval).url()];
  const restarted = await startOverseer(machine, [...listen, ...again]);
  expect((await removed.fleet("status")).stderr).toContain("was removed");
  await eventually(() => expect(restarted.log()).toMatch(/operator\/gone was not written.*stays removed/));

  await machine.operate("serve", "rotate", ...again);
  expect(await stays.json("orders")).toHaveLength(2);
  expect((await stays.fleet("export", "laptop.sent", "--out", "bundle")).stderr).toContain(witness);
});

test("a ledger whose home is a released database is searched, and goes on", async () => {
  const { machine, url } = restore();
  const ledger = await openLedger({ home: machine.home, agent: "direct", url, tenant: "acme" });
  onTestFinished(() => ledger.close());
  const found = [];
  for await (const { record } of ledger.read({ session })) found.push(record.sequence);
  expect(found).toEqual([1]);
  expect(await ledger.append({})).toMatchObject({ sequence: 2 });
  await ledger.checkpoint();
  const earlier = ["--checkpoint", join(RELEASED, "handed/direct.checkpoint")];
  expect(
    await machine.operate("verify", "--pg", url, "--agent", "direct", "--tenant", "acme", ...earlier),
  ).toContain("3 records verified");
});
