import { createPublicKey } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { OverseerChannel } from "../../src/fleet/member/client.js";
import { fetchHolds, sendOrder } from "../../src/fleet/member/operator-api.js";
import { generateTlsKey } from "../../src/fleet/member/svid.js";
import { issueCertificate } from "../../src/fleet/server/authority.js";
import { initialMemberState } from "../../src/fleet/server/member-state.js";
import { OverseerSecrets } from "../../src/fleet/server/secrets.js";
import { syncOrders } from "../../src/fleet/sync/sync-once.js";
import { OperatorKey } from "../../src/ledger/keys/operator.js";
import { overseerPath } from "../../src/policy/orders/fleet-files.js";
import { readFleetHold } from "../../src/policy/orders/holds.js";
import { overseerId } from "../../src/policy/orders/names.js";
import { signOrder } from "../../src/policy/orders/orders.js";
import { writeChain } from "../ledger/chains.js";
import { eventually } from "../support/confined.js";
import { beginPost, createFleet, createMachine, DOMAIN, startOverseer, TICKER } from "../support/fleet.js";
import { type Postgres, startPostgres } from "../support/postgres.mjs";

let postgres: Postgres;
beforeAll(() => {
  postgres = startPostgres();
});
afterAll(() => postgres.stop());

const hold = (link, level: number) => sendOrder(link, { act: "hold", target: "*", level, reason: "" });
const rotateAt = (world, fleet) => world.lorica(["serve", "rotate", "--pg", fleet.database.url()]);

/** Resolves to the new keys once the running overseer uses them. */
async function rotate(fleet) {
  expect(await rotateAt(fleet.world, fleet)).toMatchObject({ code: 0 });
  const secrets = OverseerSecrets.read(fleet.world.home);
  await eventually(() => expect(fleet.overseer.log()).toContain(`keys of rotation ${secrets.epoch}`));
  return secrets;
}

test("members follow a rotation while they run, or after missing two, and old cosignatures still verify", async () => {
  const fleet = await createFleet(postgres);
  const operator = await fleet.add("operator", "ops");
  const [busy, away] = [await fleet.add("warden", "busy"), await fleet.add("warden", "away")];
  const token = await fleet.invite("warden", "late");
  await writeChain(away, "a");
  await away.sync();
  await busy.begin(TICKER).until(/\d/);
  await operator.operate("fleet", "svid", "tls");
  await hold(operator.link("person"), 1);

  const second = await rotate(fleet);
  await hold(operator.link("person"), 2);
  await busy.reaches(2);
  const third = await rotate(fleet);
  await hold(operator.link("person"), 3);
  await busy.reaches(3);
  expect(await operator.json("orders")).toHaveLength(3);

  async function exportAndVerify(file: string) {
    const { stderr } = await operator.fleet("export", "away.a", "--out", file);
    const [, key, witness] = /--pubkey (\w+) --witness (\S+)/.exec(stderr);
    expect(await operator.operate("verify", file, "--pubkey", key, "--witness", witness)).toContain(
      "Witnessed",
    );
    return witness;
  }
  expect(await exportAndVerify("before")).toBe(fleet.secrets.publicKeys.witness);
  await writeChain(away, "a", [{}]);
  expect(await away.json("sync")).toMatchObject([{ size: 5, cosigned: 5, trouble: null }]);
  expect(readFleetHold(away.home, "a", false).level).toBe(3);
  expect(await exportAndVerify("after")).toBe(third.publicKeys.witness);

  const [early, fresh] = [createMachine(), createMachine()];
  await early.operate("fleet", "join", token);
  await fresh.operate("fleet", "join", (await operator.operate("fleet", "invite", "warden", "fresh")).trim());
  await away.operate("fleet", "renew");
  for (const member of [early, fresh, away, operator]) {
    expect(await member.json("whoami")).toMatchObject([
      {
        witness: third.publicKeys.witness,
        former_witnesses: [fleet.secrets, second].map(({ publicKeys }) => publicKeys.witness),
      },
    ]);
    expect(member.link(member === operator ? "person" : "warden").membership.svid.bundle).toBe(
      third.authority.certificate,
    );
  }
  // These files hold the first root and a certificate under it.
  const curl = `curl -sS --cacert tls/svid_bundle.pem --cert tls/svid.pem --key tls/svid_key.pem ${fleet.url}/healthz`;
  expect(await operator.outside(curl)).toContain('"ok"');
  expect(fleet.overseer.log()).not.toMatch(/database/);
});

test("the old keys are destroyed, and a copy of them makes no member, order or overseer", async () => {
  const fleet = await createFleet(postgres);
  const [operator, warden] = [await fleet.add("operator", "ops"), await fleet.add("warden", "w")];
  const { authority, lease, witness, orders } = JSON.parse(
    readFileSync(overseerPath(fleet.world.home), "utf8"),
  );
  const old = fleet.secrets;
  await rotate(fleet);
  const file = readFileSync(overseerPath(fleet.world.home), "utf8");
  for (const secret of [authority.key.split("\n")[2], lease.secret.ed25519, witness, orders])
    expect(file).not.toContain(secret);

  const link = operator.link("person");
  const [serial, body] = [
    Date.now(),
    JSON.stringify(
      signOrder({ act: "hold", target: "*", level: 5, reason: "" }, link.id, new OperatorKey(link.home)),
    ),
  ];
  fleet.database.sql(
    `INSERT INTO lorica.orders VALUES (${serial}, 'default', false, '${body}', NULL, '${old.tagOf(serial, "default", body, null)}')`,
  );
  expect(await fetchHolds(link)).toEqual([]);

  async function posingAs(id: string) {
    const { key } = generateTlsKey();
    const certificate = await issueCertificate(old.authority, {
      id,
      publicKey: createPublicKey(key),
      lifeMs: 60_000,
    });
    const channel = new OverseerChannel(
      [fleet.url],
      { certificate, key, bundle: authority.certificate },
      DOMAIN,
    );
    onTestFinished(() => channel.close());
    return channel;
  }
  await expect((await posingAs(link.id)).call("GET", "/v1/members")).rejects.toMatchObject({
    code: "FLEET_REFUSED",
  });
  const question = { epoch: 9, cursors: {}, facts: [] };
  expect(
    await (await posingAs(overseerId(DOMAIN))).call("POST", "/v1/peers", { body: question }),
  ).toMatchObject({
    epoch: 1,
    changes: [],
  });

  // An overseer with the old file and a database of its own, at the same address.
  await syncOrders(warden.link("warden"));
  await fleet.overseer.kill();
  old.save();
  await fleet.serve(undefined, ["--pg", postgres.createDatabase().url()]);
  await expect(syncOrders(warden.link("warden"))).rejects.toMatchObject({ code: "FLEET_UNREACHABLE" });
});

test("an overseer without the new keys stops serving, and goes on once it has the file", async () => {
  const fleet = await createFleet(postgres, { replicas: 1 });
  const [other] = fleet.others;
  const second = await other.serve();
  const link = (await fleet.add("operator", "ops")).link("person");
  await rotate(fleet);
  const { serial } = await link.call("POST", "/v1/orders", {
    url: fleet.url,
    body: {
      order: signOrder(
        { act: "hold", target: "*", level: 4, reason: "" },
        link.id,
        new OperatorKey(link.home),
      ),
    },
  });
  const holdsThere = () => link.call("GET", "/v1/holds", { url: other.url });
  await expect(holdsThere()).rejects.toThrow("does not have the new ones");
  await eventually(() => expect(second.log()).toContain("copy overseer.json"));
  expect(await rotateAt(other.world, fleet)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("have been rotated"),
  });

  other.takeKeys();
  await eventually(async () => expect((await holdsThere()).items).toMatchObject([{ serial }]));
  expect(second.log() + fleet.overseer.log()).not.toMatch(/not (written|stored) by/);
});

test("a rotation that was cut short, before or after its commit, is finished by the next", async () => {
  const fleet = await createFleet(postgres);
  const operator = await fleet.add("operator", "ops");
  await hold(operator.link("person"), 2);
  await fleet.overseer.kill();
  const path = overseerPath(fleet.world.home);
  const next = await OverseerSecrets.read(fleet.world.home).prepareNext();
  const halfway = readFileSync(path, "utf8");
  for (let count = 0; count < 2; count++) {
    fleet.world.write(path, halfway);
    expect((await rotateAt(fleet.world, fleet)).stdout).toContain(next.publicKeys.witness);
  }

  // An overseer with no copy of its own has only the database's rows to go by.
  const moved = createMachine();
  moved.write(join(moved.home, "overseer.json"), readFileSync(path, "utf8"));
  await startOverseer(moved, ["--pg", fleet.database.url(), "--listen", new URL(fleet.url).host]);
  expect((await operator.json("status")).holds).toHaveLength(1);
});

test("the old keys plant no member through a request that spans the rotation, or an overseer that lacks the new file", async () => {
  const fleet = await createFleet(postgres, { replicas: 1 });
  const [other] = fleet.others;
  const second = await other.serve();
  const link = (await fleet.add("operator", "ops")).link("person");
  const { key, publicKey } = generateTlsKey();
  const { authority } = fleet.secrets;
  const subject = { id: overseerId(DOMAIN), publicKey, lifeMs: 600_000 };
  const stolen = {
    certificate: await issueCertificate(authority, subject),
    key,
    bundle: authority.certificate,
  };
  const plant = (url: string, name: string, epoch: number) => {
    const standing = initialMemberState({ tenant: "default", role: "operator", name });
    return beginPost(`${url}/v1/peers`, stolen, {
      epoch,
      cursors: {},
      facts: [{ kind: "member", standing }],
    });
  };

  const finish = await plant(fleet.url, "early", 0);
  await rotate(fleet);
  expect(await finish()).toMatchObject({ changes: [] });
  await eventually(() => expect(second.log()).toContain("copy overseer.json"));
  for (const epoch of [0, 9])
    expect(await (await plant(other.url, "late", epoch))()).toMatchObject({ changes: [] });

  other.takeKeys();
  for (const url of [other.url, fleet.url]) {
    await eventually(() => link.call("GET", "/v1/holds", { url }));
    for (const name of ["early", "late"])
      await expect(link.call("DELETE", `/v1/members/operator/${name}`, { url })).rejects.toMatchObject({
        code: "NOT_FOUND",
      });
  }
});
