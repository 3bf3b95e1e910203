import { createPublicKey, randomBytes, randomUUID, verify } from "node:crypto";
import { cpSync, readFileSync, rmSync } from "node:fs";
import { Agent, createServer, request } from "node:https";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { OverseerClient } from "../../src/fleet/member/client.js";
import { renewMembership } from "../../src/fleet/member/enrolment.js";
import { verifyLease } from "../../src/fleet/member/lease.js";
import { sendOrder } from "../../src/fleet/member/operator-api.js";
import { generateTlsKey, type Svid } from "../../src/fleet/member/svid.js";
import { parseJoinToken } from "../../src/fleet/member/token.js";
import { issueCertificate } from "../../src/fleet/server/authority.js";
import { AgentLedger } from "../../src/ledger/agent-ledger.js";
import { readFirstAnnouncement } from "../../src/ledger/epochs.js";
import { OperatorKey } from "../../src/ledger/keys/operator.js";
import { NODE_PRIMITIVES } from "../../src/ledger/keys/primitives.js";
import { signOrder } from "../../src/policy/orders/orders.js";
import { statementText } from "../../src/record/proof/succession.js";
import { reseal, STEPS, writeChain } from "../ledger/chains.js";
import { eventually, listen } from "../support/confined.js";
import { createFleet, createMachine, DOMAIN } from "../support/fleet.js";
import { type Postgres, startPostgres } from "../support/postgres.mjs";

let postgres: Postgres;
beforeAll(() => {
  postgres = startPostgres();
});
afterAll(() => postgres.stop());

const nonce = () => randomBytes(32).toString("hex");
const codeOf = (call: Promise<unknown>) =>
  call.then(
    () => "passed",
    ({ code }) => code,
  );

/** A client that checks nothing of its own certificate. Resolves to the status, or to "hung up". */
function knock(url: string, { certificate, key, bundle }: Partial<Svid>, options = {}) {
  return new Promise((resolve) => {
    const sent = request(
      `${url}/healthz`,
      { cert: certificate, key, ca: bundle, agent: false, ...options },
      (response) => resolve(response.resume().statusCode),
    );
    sent.on("error", () => resolve("hung up")).end();
  });
}

function clientOf(url: string, svid: Svid) {
  const client = new OverseerClient([url], svid);
  onTestFinished(() => client.close());
  return client;
}

test("no certificate, an expired, a foreign or a misshapen one, and TLS 1.2 are each refused", async () => {
  const [fleet, foreign] = [await createFleet(postgres), await createFleet(postgres)];
  const own = (await fleet.add("auditor", "audit")).link("person").membership.svid as Svid;
  const publicKey = createPublicKey(own.key);
  const id = `spiffe://${DOMAIN}/lorica/default/auditor/audit`;
  const made = async (changes = {}, by = fleet) => ({
    ...own,
    certificate: await issueCertificate(by.secrets.authority, { id, publicKey, lifeMs: 60_000, ...changes }),
  });

  expect(await knock(fleet.url, await made())).toBe(200);
  expect(await knock(fleet.url, { bundle: own.bundle })).toBe("hung up");
  expect(await knock(fleet.url, await made({ lifeMs: -2000 }))).toBe("hung up");
  expect(await knock(fleet.url, await made({}, foreign))).toBe("hung up");
  expect(await knock(fleet.url, own, { maxVersion: "TLSv1.2" })).toBe("hung up");
  for (const other of [
    id.replace(DOMAIN, "other.test"),
    `spiffe://${DOMAIN}/lorica/overseer`,
    `${id}/..`,
    id.replace("auditor", "operator"),
  ])
    expect(await knock(fleet.url, await made({ id: other })), other).toBe(403);
  expect(await knock(fleet.url, { ...own, ...fleet.secrets.authority })).not.toBe(200);
  expect(await knock(fleet.url, own, { headers: { origin: "https://example.test" } })).toBe(403);
  expect(await codeOf(clientOf(foreign.url, own).call("GET", "/healthz"))).toBe("FLEET_UNREACHABLE");

  // A connection that was opened in time is no way round.
  const brief = await made({ lifeMs: 2000 });
  const agent = new Agent({ keepAlive: true });
  expect(await knock(fleet.url, brief, { agent })).toBe(200);
  await sleep(2100);
  expect(await knock(fleet.url, brief, { agent })).toBe(403);
  agent.destroy();
});

test("every route refuses the roles that it is not for, and a member cannot pose as the overseer", async () => {
  const fleet = await createFleet(postgres);
  const { urls, ...token } = parseJoinToken(await fleet.invite("operator", "late"));
  const clients = {
    joining: clientOf(fleet.url, token),
    warden: (await fleet.add("warden", "w")).link("warden").client,
    operator: (await fleet.add("operator", "ops")).link("person").client,
    auditor: (await fleet.add("auditor", "audit")).link("person").client,
  };
  const allowed = { joining: [], warden: [], operator: [], auditor: [] };
  const { paths } = await clients.auditor.call("GET", "/openapi.json");
  for (const [path, methods] of Object.entries(paths))
    for (const method of Object.keys(methods))
      for (const [role, client] of Object.entries(clients))
        if (
          (await codeOf(client.call(method.toUpperCase(), path.replace(/\{\w+\}/g, "w.a")))) !==
          "ROLE_REFUSED"
        )
          allowed[role].push(`${method} ${path}`);

  const common = ["get /healthz", "get /openapi.json", "get /v1/keys", "post /v1/attestation"];
  const reads = [
    "metrics",
    ...[
      "members",
      "orders",
      "holds",
      "resolve",
      "chains",
      "chains/{chain}",
      "chains/{chain}/records",
      "chains/{chain}/sequences",
      "chains/{chain}/policies",
    ].map((path) => `v1/${path}`),
  ];
  const auditor = [...common, "post /v1/renew", ...reads.map((path) => `get /${path}`)];
  const chain = "/v1/chains/{chain}";
  const expected = {
    joining: [...common, "post /v1/challenges", "post /v1/join"],
    warden: [
      ...common,
      "post /v1/challenges",
      "post /v1/renew",
      "post /v1/lease",
      "get /v1/constitutions/{hash}",
      "post /add-checkpoint",
      `put ${chain}`,
      `post ${chain}/records`,
      `put ${chain}/policies/{hash}`,
      `put ${chain}/report`,
      `put ${chain}/waiting/{call}`,
    ],
    operator: [
      ...auditor,
      "post /v1/invitations",
      "delete /v1/members/{role}/{name}",
      "post /v1/orders",
      "get /v1/approvals",
      `get ${chain}/waiting/{call}`,
    ],
    auditor,
  };
  for (const role of Object.keys(clients))
    expect(allowed[role].sort(), role).toEqual(expected[role].toSorted());

  const port = await listen(
    createServer({ cert: token.certificate, key: token.key }, (_, response) => response.end("{}")),
  );
  await expect(clientOf(`https://127.0.0.1:${port}`, token).call("GET", "/healthz")).rejects.toThrow(
    "it is not spiffe://",
  );
});

test("a token works once, even in a race; a renewed, replaced or removed member's old keys stop working", async () => {
  const fleet = await createFleet(postgres, { flags: ["--certificate-life", "1h"] });
  const text = await fleet.invite("warden", "w");
  const { urls, ...token } = parseJoinToken(text);
  const apply = () =>
    clientOf(fleet.url, token).call("POST", "/v1/join", {
      body: { key: generateTlsKey().publicKey.export({ type: "spki", format: "der" }).toString("base64") },
    });
  expect((await Promise.all(Array.from({ length: 6 }, () => codeOf(apply())))).sort()).toEqual([
    ...Array(5).fill("FLEET_REFUSED"),
    "passed",
  ]);
  const late = createMachine();
  expect((await late.fleet("join", text)).stderr).toContain("has been used");
  expect((await late.fleet("join", text.slice(0, -20))).stderr).toContain("cut short");
  expect((await late.fleet("join", await fleet.invite("warden", "w", "default", -1000))).stderr).toContain(
    "token of warden w expired",
  );

  const warden = await fleet.add("warden", "w");
  const health = (link) => codeOf(link.client.call("GET", "/healthz"));
  const first = warden.link("warden");
  await renewMembership(warden.home, "warden");
  const second = warden.link("warden");
  expect(await health(first)).toBe("passed"); // Its answer might have been lost.
  await renewMembership(warden.home, "warden");
  expect([await health(first), await health(second)]).toEqual(["FLEET_REFUSED", "passed"]);
  const unspent = await fleet.invite("warden", "w");
  await (await fleet.add("operator", "ops")).operate("fleet", "remove", "warden", "w");
  expect(await health(warden.link("warden"))).toBe("FLEET_REFUSED");
  expect(await late.fleet("join", unspent)).toMatchObject({ code: 2 });
});

test("fleet sync renews a certificate before it runs out", async () => {
  const fleet = await createFleet(postgres, { flags: ["--certificate-life", "8s"] });
  const warden = await fleet.add("warden", "w");
  const { serialNumber } = warden.link("warden").client.certificate;
  await warden.run(["true"]);
  await eventually(
    () => expect(warden.link("warden").client.certificate.serialNumber).not.toBe(serialNumber),
    200,
  );
  expect(await warden.sync()).toMatchObject([{ trouble: null }]);
});

test("a replayed, borrowed, edited or half-signed lease is refused, and so is an order put into the database", async () => {
  const fleet = await createFleet(postgres);
  const [mine, theirs] = [
    (await fleet.add("warden", "w")).link("warden"),
    (await fleet.add("warden", "x")).link("warden"),
  ];
  const wanted = { holder: mine.client.id, nonce: nonce() };
  const ask = (link, asked = wanted.nonce) => link.call("POST", "/v1/lease", { body: { nonce: asked } });
  const open = (signed, expected = wanted) => verifyLease(signed, mine.membership.keys.lease, expected);
  const [signed, borrowed] = await Promise.all([ask(mine), ask(theirs)]);
  const later = await ask(mine, nonce());

  expect(open(signed)).toMatchObject({ lasts_ms: 30_000, orders: [] });
  expect(() => open(signed, { ...wanted, nonce: nonce() })).toThrow("an earlier request");
  expect(() => open(borrowed)).toThrow("another warden's");
  expect(() => open({ ...signed, text: signed.text.replace("30000", "90000") })).toThrow("Ed25519");
  for (const [algorithm, name] of [
    ["ed25519", "Ed25519"],
    ["ml_dsa_65", "ML-DSA-65"],
  ])
    expect(() =>
      open({ ...signed, signatures: { ...signed.signatures, [algorithm]: later.signatures[algorithm] } }),
    ).toThrow(name);

  const forged = signOrder(
    { act: "hold", target: "*", level: 5, reason: "" },
    `spiffe://${DOMAIN}/lorica/default/operator/ops`,
    new OperatorKey(mine.home),
  );
  fleet.database.sql(
    `INSERT INTO lorica.orders VALUES (1, 'default', false, '${JSON.stringify(forged)}', NULL, '')`,
  );
  expect(open(await ask(mine)).orders).toEqual([]);
  await eventually(() => expect(fleet.overseer.log()).toContain("order 1 in the database"));
});

test("another tenant's chains, members and orders do not exist, and another warden's chain cannot be written", async () => {
  const fleet = await createFleet(postgres);
  const warden = await fleet.add("warden", "w");
  const { lines } = await writeChain(warden, "a");
  await warden.sync();
  const outsider = await fleet.add("operator", "ops", { tenant: "other" });
  const link = outsider.link("person");
  const { id, hash } = JSON.parse(lines[1]);
  for (const path of ["", "/records", "/policies"])
    expect(await codeOf(link.call("GET", `/v1/chains/w.a${path}`))).toBe("NOT_FOUND");
  for (const reference of [id, `sha3_${hash}`, "w.a/1"])
    expect(await codeOf(link.call("GET", `/v1/resolve?uri=capsule://${reference}`))).toBe("NOT_FOUND");
  expect(await outsider.json("status")).toEqual({ agents: [], holds: [], approvals: [] });
  expect(await outsider.json("members")).toMatchObject([{ name: "ops" }]);
  expect(await codeOf(link.call("DELETE", "/v1/members/warden/w"))).toBe("NOT_FOUND");
  await outsider.operate("fleet", "contain", "5", "--all");
  expect(
    JSON.parse((await warden.link("warden").call("POST", "/v1/lease", { body: { nonce: nonce() } })).text)
      .orders,
  ).toEqual([]);

  const body = await readFirstAnnouncement({ home: warden.home, agent: "a" });
  const [namesake, neighbour] = [
    (await fleet.add("warden", "w", { tenant: "other" })).link("warden"),
    (await fleet.add("warden", "x")).link("warden"),
  ];
  expect(await codeOf(namesake.call("PUT", "/v1/chains/w.a", { body }))).toBe("CHAIN_TAKEN");
  expect(await codeOf(namesake.call("POST", "/v1/chains/w.a/records?from=4", { body: "{}" }))).toBe(
    "NOT_FOUND",
  );
  expect(await codeOf(neighbour.call("PUT", "/v1/chains/x.a", { body }))).toBe("CHAIN_TAKEN");
  expect(await codeOf(neighbour.call("POST", "/v1/chains/w.a/records?from=4", { body: "{}" }))).toBe(
    "ROLE_REFUSED",
  );
});

test("a batch is stored whole, once and in order, or not at all", async () => {
  const fleet = await createFleet(postgres);
  const warden = await fleet.add("warden", "w");
  const [{ lines, key }, stranger] = [await writeChain(warden, "a"), await writeChain(createMachine(), "a")];
  const link = warden.link("warden");
  await link.call("PUT", "/v1/chains/w.a", {
    body: await readFirstAnnouncement({ home: warden.home, agent: "a" }),
  });
  const send = (from: number, batch: string[]) =>
    link.call("POST", `/v1/chains/w.a/records?from=${from}`, { body: `${batch.join("\n")}\n` });
  const edited = lines.with(2, lines[2].replace("step 2", "step 9"));
  const repeated = reseal(lines.with(2, lines[2].replace(JSON.parse(lines[2]).id, JSON.parse(lines[1]).id)), [
    key,
    key,
    key,
    key,
  ]);

  for (const [batch, reason] of [
    [edited, "record 2 does not verify: Content hash mismatch"],
    [reseal(edited), "record 2 does not verify: Signature"],
    [reseal(edited, [key, key, stranger.key, stranger.key]), "never handed over"],
    [lines.toSpliced(1, 1), "Sequence gap"],
    [stranger.lines, "registered with"],
    [repeated, "the id of an earlier record"],
    [[lines[0], "{\0"], "record 1 does not verify: Record is malformed"],
  ])
    await expect(send(0, batch)).rejects.toThrow(reason);
  expect(await codeOf(send(0, Array(1001).fill("{}")))).toBe("REQUEST_TOO_LARGE");
  expect(await codeOf(send(2, lines.slice(2)))).toBe("CHAIN_MOVED");
  expect(fleet.database.sql("SELECT count(*) FROM lorica.records")).toBe("0");
  expect((await Promise.all([1, 2, 3, 4].map(() => codeOf(send(0, lines))))).sort()).toEqual([
    ...Array(3).fill("CHAIN_MOVED"),
    "passed",
  ]);
  expect(fleet.database.sql("SELECT record FROM lorica.records ORDER BY sequence")).toBe(lines.join("\n"));
});

test("a chain cannot take another's origin by claiming to inherit its key", async () => {
  const fleet = await createFleet(postgres);
  const [victim, thief] = [
    await fleet.add("warden", "w"),
    await fleet.add("warden", "x", { tenant: "other" }),
  ];
  const [wanted, own] = [await writeChain(victim, "a"), await writeChain(thief, "a")];
  const { statement } = await readFirstAnnouncement({ home: thief.home, agent: "a" });
  const ed25519 = [wanted, own].map(({ key }) => ({ epoch: 0, key: key.publicKey }));
  const claim = {
    ...statement,
    sequence: 9,
    origin: NODE_PRIMITIVES.didKey(wanted.key.publicKey),
    inherits: { ed25519, ml_dsa_65: null },
  };
  const link = thief.link("warden");
  await link.call("PUT", "/v1/chains/x.a", {
    body: { statement: claim, signatures: { ed25519: own.key.sign(statementText(claim)) } },
  });
  const [body] = reseal([own.lines[1].replace('"sequence":1', '"sequence":0')], [own.key]);
  await expect(link.call("POST", "/v1/chains/x.a/records?from=0", { body })).rejects.toThrow(
    "origin did not sign it",
  );
  expect(await victim.sync()).toMatchObject([{ cosigned: 4, trouble: null }]);
});

test("past its limits a warden is refused at once, and can put no invented call before an operator", async () => {
  const fleet = await createFleet(postgres);
  const warden = await fleet.add("warden", "w");
  const { id } = JSON.parse((await writeChain(warden, "a")).lines[1]);
  await warden.sync();
  const link = warden.link("warden");
  for (const call of [id, randomUUID()])
    expect(await codeOf(link.call("PUT", `/v1/chains/w.a/waiting/${call}`, { body: "" }))).toBe("NOT_FOUND");
  expect(
    await codeOf(link.call("PUT", "/v1/chains/w.a/report", { body: { padding: "x".repeat(70_000) } })),
  ).toBe("REQUEST_TOO_LARGE");
  const polls = Array.from({ length: 17 }, () =>
    link.call("POST", "/v1/lease", { body: { nonce: nonce(), known: 0 } }),
  );
  await expect(Promise.race(polls)).rejects.toThrow("too many requests in progress");
  await sendOrder((await fleet.add("operator", "ops")).link("person"), {
    act: "hold",
    target: "*",
    level: 4,
    reason: "",
  });
  expect((await Promise.all(polls.map(codeOf))).filter((code) => code === "passed")).toHaveLength(16);
});

test("the witness cosigns what extends the last checkpoint, and no rewritten or cut history, though the key signed it", async () => {
  const fleet = await createFleet(postgres);
  const warden = await fleet.add("warden", "w");
  const { client } = warden.link("warden");
  const folder = join(warden.home, "agents/a");
  await writeChain(warden, "a");
  await warden.sync();
  cpSync(folder, join(warden.root, "before"), { recursive: true });
  const rewind = () => {
    rmSync(folder, { recursive: true });
    cpSync(join(warden.root, "before"), folder, { recursive: true });
  };
  async function submission(old: number, home = warden.home) {
    const ledger = new AgentLedger({ home, agent: "a" });
    const [note, size] = [await ledger.checkpoint(), await ledger.size()];
    const proof = old > size ? [] : await ledger.consistencyProof(old, size);
    await ledger.close();
    return {
      note,
      text: `old ${old}\n${proof.map((hash) => `${Buffer.from(hash, "hex").toString("base64")}\n`).join("")}\n${note}`,
    };
  }
  const submit = (body: string) => client.send("POST", "/add-checkpoint", { body });

  const { lines } = await writeChain(warden, "a", STEPS.slice(1));
  const honest = await submission(4);
  await client.call("POST", "/v1/chains/w.a/records?from=4", { body: lines.slice(4).join("\n") });
  expect(await submit((await submission(0)).text)).toMatchObject({ status: 409, text: "4\n" });
  expect((await submit(honest.text.replace(/\n— [^\n]+\n$/, "\n"))).status).toBe(403);
  expect((await submit(honest.text.replace("old 4", "old 04"))).status).toBe(400);
  const other = createMachine();
  await writeChain(other, "a");
  expect((await submit((await submission(0, other.home)).text)).status).toBe(404);

  // These extend what was cosigned, but not what the overseer has been sent since.
  for (const growth of [0, 3, 5]) {
    rewind();
    await writeChain(warden, "a", Array(growth).fill({}));
    expect((await submit((await submission(4)).text)).status, `${growth}`).toBe(422);
  }

  const { status, text } = await submit(honest.text);
  expect(status).toBe(200);
  const [, name, , key] = /^([^+]+)\+(\w+)\+(.+)$/.exec(fleet.secrets.publicKeys.witness);
  const [dash, signer, base64] = text.trimEnd().split(" ");
  const bytes = Buffer.from(base64, "base64");
  const signed = `cosignature/v1\ntime ${bytes.readBigUInt64BE(4)}\n${honest.note.split("\n\n")[0]}\n`;
  const x = Buffer.from(key, "base64").toString("base64url", 1);
  expect([dash, signer]).toEqual(["—", name]);
  expect(
    verify(
      null,
      Buffer.from(signed),
      { key: { kty: "OKP", crv: "Ed25519", x }, format: "jwk" },
      bytes.subarray(12),
    ),
  ).toBe(true);

  for (const [growth, refusal] of [
    [0, 400],
    [3, 422],
    [5, 422],
  ]) {
    rewind();
    await writeChain(warden, "a", Array(growth).fill({}));
    expect((await submit((await submission(7)).text)).status, `${growth}`).toBe(refusal);
  }
  expect(await warden.fleet("sync")).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("has different records in their place"),
  });
  const auditor = await fleet.add("auditor", "audit");
  expect(await auditor.operate("fleet", "status")).toMatch(/ALARM w\.a: .* other records .*\nSTUCK w\.a/);
  await auditor.operate("fleet", "checkpoint", "w.a", "--out", "note");
  expect(readFileSync(join(auditor.workspace, "note"), "utf8")).toBe(honest.note + text);
  expect((await warden.lorica(["verify", "--checkpoint", join(auditor.workspace, "note")])).stdout).toContain(
    "Fork",
  );
});
