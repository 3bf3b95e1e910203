import { randomBytes } from "node:crypto";
import { appendFileSync, cpSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { hashQuoteChallenge, NO_CONSTITUTION } from "../../src/fleet/member/attestation.js";
import { fingerprintOf, generateTlsKey } from "../../src/fleet/member/svid.js";
import { createQuote } from "../../src/ledger/tpm/attestation.js";
import { measureCode } from "../../src/ledger/tpm/measurement.js";
import { eventually } from "../support/confined.js";
import { createFleet, createMachine, DOMAIN, type Machine } from "../support/fleet.js";
import { PEERS } from "../support/peers.js";
import { type Postgres, startPostgres } from "../support/postgres.mjs";
import { startSwtpm } from "../support/tpm.mjs";
import { CLI, createWorld } from "../support/world.js";

const NODE_24 = join(PEERS, "openclaw/node/bin/node");

let postgres: Postgres;
beforeAll(() => {
  postgres = startPostgres();
});
afterAll(() => postgres.stop());

async function withTpm<Subject extends { env: object }>(subject: Subject) {
  const tpm = await startSwtpm();
  onTestFinished(() => tpm.stop());
  Object.assign(subject.env, tpm.env);
  return subject;
}

const measured = async (machine: Pick<Machine, "lorica">) =>
  (await machine.lorica(["fleet", "measure"])).stdout;

/** Issues SVIDs as SPIRE does, under an intermediate, and writes them as its helper does. The certificates are OpenSSL's. */
function createIssuer() {
  const world = createWorld();
  const make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1";
  const signer = `-addext subjectAltName=URI:spiffe://${DOMAIN} -addext keyUsage=critical,keyCertSign,cRLSign`;
  const sh = async (script: string) =>
    expect(await world.exec("sh", ["-ec", script])).toMatchObject({ code: 0 });
  return async function issue(
    path: string,
    { root = "one", bundle = root, usage = "digitalSignature,keyAgreement", more = "" } = {},
  ) {
    const folder = path.replaceAll("/", "-");
    await sh(`[ -f ${root}.pem ] || { ${make} -subj /O=${root} -keyout ${root}.key -out ${root}.pem ${signer}
        ${make} -subj /O=${root}-mid -keyout ${root}-mid.key -out ${root}-mid.pem -CA ${root}.pem -CAkey ${root}.key ${signer}; }
      mkdir -p ${folder}
      ${make} -subj /O=SPIRE -keyout ${folder}/svid_key.pem -out leaf.pem -CA ${root}-mid.pem -CAkey ${root}-mid.key \
        -addext basicConstraints=critical,CA:FALSE -addext keyUsage=critical,${usage} -addext extendedKeyUsage=serverAuth,clientAuth \
        -addext subjectAltName=URI:spiffe://${DOMAIN}/lorica/${path}${more}
      cat leaf.pem ${root}-mid.pem > ${folder}/svid.pem
      for name in ${bundle}; do cat $name.pem; done > ${folder}/svid_bundle.pem`);
    return join(world.workspace, folder);
  };
}

test("SVID files are taken up as they change on both sides, roots too, and a new key gets a new quote", async () => {
  const issue = createIssuer();
  const fleet = await createFleet(postgres, { isSpire: true, flags: ["--svid", await issue("overseer")] });
  const joinAs = async (machine: Machine, path: string, options?: object) =>
    machine.fleet("join", "--url", fleet.url, "--svid", await issue(path, options));
  const [operator, warden] = [createMachine(), await withTpm(createMachine())];
  expect(await joinAs(operator, "default/operator/ops", { usage: "digitalSignature,cRLSign" })).toMatchObject(
    { code: 2 },
  );
  expect(
    await joinAs(operator, "default/operator/ops", { more: ",URI:spiffe://other.test/x" }),
  ).toMatchObject({ code: 2 });
  expect(await joinAs(operator, "default/operator/ops")).toMatchObject({ code: 0 });
  await operator.operate("fleet", "expect", "w", operator.write("w.json", await measured(warden)));
  expect(await joinAs(warden, "default/warden/w")).toMatchObject({ code: 0 });
  await warden.run(["true"]);

  const stale = operator.link("person");
  await stale.call("GET", "/healthz");
  for (const path of ["overseer", "default/warden/w", "default/operator/ops"])
    await issue(path, { root: "two" });
  await eventually(() => expect(stale.call("GET", "/healthz")).rejects.toThrow(), 200);
  await operator.fleet("contain", "2", "w");
  await warden.reaches(2);
});

test("with SPIRE, deleting a removal lets nobody back in, and the keys can be rotated", async () => {
  const issue = createIssuer();
  const flags = ["--svid", await issue("overseer")];
  const fleet = await createFleet(postgres, { isSpire: true, flags, replicas: 1 });
  const [operator, gone, warden] = [createMachine(), createMachine(), createMachine()];
  for (const [machine, path] of [
    [operator, "operator/ops"],
    [gone, "operator/gone"],
    [warden, "warden/w"],
  ])
    await machine.operate("fleet", "join", "--url", fleet.url, "--svid", await issue(`default/${path}`));
  await operator.operate("fleet", "remove", "operator", "gone");
  fleet.database.sql("DELETE FROM lorica.members WHERE name = 'gone'");
  const [other] = fleet.others;
  await other.serve();
  for (const url of [other.url, fleet.url])
    await expect(gone.link("person").call("GET", "/healthz", { url })).rejects.toThrow("was removed");

  expect(await fleet.world.lorica(["serve", "rotate", "--pg", fleet.database.url()])).toMatchObject({
    code: 0,
  });
  await operator.fleet("contain", "2", "w");
  await warden.operate("fleet", "sync");
  expect((await warden.status()).level).toBe(2);
  expect((await gone.fleet("status")).stderr).toContain("was removed");
});

test("joining and renewing need a fresh quote from the expected TPM, over the expected code and constitution", async () => {
  const fleet = await createFleet(postgres);
  const operator = await fleet.add("operator", "ops");
  const [warden, clone] = [await withTpm(createMachine()), await withTpm(createMachine())];
  const measurement = await measured(warden);
  const expected = (text: string) => operator.write("expected.json", text);
  const token = (
    await operator.operate(
      "fleet",
      "invite",
      "warden",
      "w",
      "--expect",
      expected(measurement.replace(measureCode(), "0".repeat(64))),
    )
  ).trim();
  expect((await warden.fleet("join", token)).stderr).toMatch(/quote was refused: .*code/);
  await operator.operate("fleet", "expect", "w", expected(measurement));
  expect((await clone.fleet("join", token)).stderr).toMatch(/quote was refused: .*key/);
  await warden.operate("fleet", "join", token);

  vi.stubEnv("TPM2TOOLS_TCTI", warden.env.TPM2TOOLS_TCTI);
  onTestFinished(() => void vi.unstubAllEnvs());
  const link = warden.link("warden");
  const challenge = async () => (await link.call("POST", "/v1/challenges")).nonce;
  const [key, otherKey] = [generateTlsKey().publicKey, generateTlsKey().publicKey];
  const quoteFor = (nonce: string) =>
    createQuote(
      { code: measureCode(), constitution: NO_CONSTITUTION },
      hashQuoteChallenge("warden", nonce, fingerprintOf(key)),
    );
  const apply = (shown: object | undefined, publicKey = key) =>
    link.call("POST", "/v1/renew", {
      body: { key: publicKey.export({ type: "spki", format: "der" }).toString("base64"), quote: shown },
    });
  await expect(apply(quoteFor(await challenge()), otherKey)).rejects.toThrow("challenge");
  const fresh = quoteFor(await challenge());
  await apply(fresh);
  await expect(apply(fresh)).rejects.toThrow("no open challenge");
  for (const shown of [fresh, quoteFor(randomBytes(32).toString("hex")), undefined]) {
    await challenge();
    await expect(apply(shown)).rejects.toMatchObject({ code: "QUOTE_REFUSED" });
  }

  await operator.fleet("constitution", operator.write("c.yaml", "limits: { processes: 99 }\n"), "--all");
  await warden.operate("keys", "seal");
  await warden.operate("fleet", "renew");
  cpSync(warden.home, clone.home, { recursive: true });
  expect((await clone.fleet("sync")).stderr).toContain("TPM");
  const kept = join(warden.home, "fleet/constitutions");
  appendFileSync(join(kept, readdirSync(kept)[0]), "network: { allow: [example.test] }\n");
  expect((await warden.fleet("renew")).stderr).toMatch(/quote was refused: .*constitution/);
});

test("a warden can ask the same of the overseer", async () => {
  const fleet = await createFleet(postgres, await withTpm({ env: {} }));
  const warden = createMachine();
  const [token, measurement] = [await fleet.invite("warden", "w"), await measured(fleet.world)];
  const joinExpecting = (text: string) =>
    warden.fleet("join", token, "--expect-overseer", warden.write("overseer.json", text));
  expect((await joinExpecting(measurement.replace(measureCode(), "0".repeat(64)))).stderr).toMatch(
    /not as expected: .*code/,
  );
  expect((await joinExpecting(await measured(await withTpm(createMachine())))).stderr).toContain(
    "not one of the pinned ones",
  );
  expect(await joinExpecting(measurement)).toMatchObject({ code: 0 });

  const path = join(warden.home, "fleet/warden.json");
  warden.write(path, readFileSync(path, "utf8").replace(measureCode(), "1".repeat(64)));
  expect((await warden.fleet("renew")).stderr).toContain("not as expected");
});

test("the key exchange is hybrid where both ends have it, and is reported as what it was", async () => {
  const fleet = await createFleet(postgres);
  const warden = await fleet.add("warden", "w");
  const exchange = async (node: string) =>
    JSON.parse((await warden.exec(node, [CLI, "fleet", "whoami", "--json"])).stdout)[0].key_exchange;
  const own = Number.parseFloat(process.versions.openssl) >= 3.5 ? "X25519MLKEM768" : "X25519";
  expect(await exchange(NODE_24)).toBe(own);
  await fleet.overseer.kill();
  await fleet.serve(NODE_24);
  expect([await exchange(NODE_24), await exchange(process.execPath)]).toEqual(["X25519MLKEM768", own]);
  expect((await warden.exec(NODE_24, [CLI, "doctor"])).stdout).toMatch(/^ok +fleet .* with X25519MLKEM768$/m);
});
