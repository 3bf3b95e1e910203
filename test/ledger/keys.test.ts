import { once } from "node:events";
import { cpSync, readFileSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { rotateKey } from "../../src/ledger/epochs.js";
import { Identity } from "../../src/ledger/keys/identity.js";
import { openLedger } from "../../src/ledger/open.js";
import { statementText } from "../../src/record/proof/succession.js";
import { createWorld, finished, type World } from "../support/world.js";
import { reseal, verdictOf, writeChain, writerArguments } from "./chains.js";

const A = ["--agent", "a"];

/** Four records, a rotation, and four more. */
async function rotatedChain(world: World) {
  const before = await writeChain(world, "a");
  expect((await world.lorica(["keys", "rotate", ...A])).code).toBe(0);
  const { lines, key, database } = await writeChain(world, "a");
  const check = (edited: string[], pin = before.key) =>
    verdictOf(world, world.write("chain", edited.join("\n")), "--pubkey", pin.publicKey);
  return { lines, old: before.key, key, check, identity: join(dirname(database), "identity.json") };
}

const failsAt = (sequence: number, message: string) => ({
  code: 1,
  errors: [{ sequence, error: expect.stringContaining(message) }],
});

test("a chain rotated halfway verifies under either key, with no talk of tampering", async () => {
  const world = createWorld();
  const { lines, old, key, check, identity } = await rotatedChain(world);
  for (const pin of [old, key]) expect(await check(lines, pin)).toMatchObject({ code: 0, total_capsules: 9 });
  expect((await world.lorica(["verify", ...A])).stdout).toMatch(
    /^PASS[\s\S]*rotated 1 time, last at record 4/,
  );
  expect((await world.lorica(["keys", "export-public", ...A])).stdout).toBe(`${key.publicKey}\n`);
  expect((await world.lorica(["keys", "info", ...A])).stdout).toMatch(
    /Origin: +did:key:z6Mk[\s\S]*retired[\s\S]*active/,
  );
  expect(JSON.parse(readFileSync(identity, "utf8")).epochs.map(({ secret }) => Boolean(secret))).toEqual([
    false,
    true,
  ]);
});

test("a retired key signs nothing after its successor, and a successor nothing before", async () => {
  const { lines, old, key, check } = await rotatedChain(createWorld());
  const signedBy = (at: number, signer) => reseal(lines, Object.assign([], { [at]: signer }));
  expect(await check(signedBy(7, old))).toMatchObject(failsAt(7, "retired"));
  expect(await check(signedBy(2, key))).toMatchObject(failsAt(2, "never handed over"));
  expect(await check(signedBy(4, key))).toMatchObject(failsAt(4, "Signature verification failed"));
});

test("a stolen old key cannot put another past under the pinned new one", async () => {
  const { lines, old, key, check } = await rotatedChain(createWorld());
  const forged = reseal(
    lines.slice(0, 5).map((line) => line.replace("step 1", "step 9")),
    Array(5).fill(old),
  );
  expect(await check(forged, key)).toMatchObject(failsAt(4, "made for another position in the chain"));
  expect(await check(forged.slice(0, 4), key)).toMatchObject(failsAt(0, "signer unconfirmed"));
});

test.each([
  ["ed25519", "the new key did not sign"],
  ["previous_ed25519", "the outgoing keys did not sign"],
  ["previous_ml_dsa_65", "the outgoing keys did not sign"],
])("a handover needs its %s signature", async (name, message) => {
  const { lines, old, check } = await rotatedChain(createWorld());
  const signature = JSON.parse(lines[4]).context.environment.lorica.keys.signatures[name];
  const wrong = `${signature[0] === "0" ? "1" : "0"}${signature.slice(1)}`;
  expect(
    await check(
      reseal(
        lines.slice(0, 5).map((line) => line.replace(signature, wrong)),
        Array(5).fill(old),
      ),
    ),
  ).toMatchObject(failsAt(4, message));
});

test("a stranger's whole chain is self-consistent and unconfirmed, and a draft cannot announce a key", async () => {
  const world = createWorld();
  const { check } = await rotatedChain(world);
  const stranger = await writeChain(world, "b");
  expect(await check(stranger.lines)).toMatchObject(
    failsAt(0, `unconfirmed: no trusted key has the fingerprint ${stranger.key.publicKey.slice(0, 16)}`),
  );
  const ledger = await openLedger({ home: world.home, agent: "a" });
  for (const lorica of [JSON.parse(stranger.lines[0]).context.environment.lorica, "text"]) {
    await expect(ledger.append({ context: { environment: { lorica } } })).rejects.toMatchObject({
      code: "RECORD_INVALID",
    });
  }
});

test("with no chain, info says so and rotate makes the first key", async () => {
  const world = createWorld();
  expect(await world.lorica(["keys", "info"])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("no keys yet"),
  });
  expect((await world.lorica(["keys", "rotate"])).stdout).toContain("epoch 0");
  expect(await verdictOf(world)).toMatchObject({ code: 0, total_capsules: 1 });
});

test("rotation is safe under live writers, and under another rotation", async () => {
  const world = createWorld();
  const body =
    'let go = true; process.stdin.on("end", () => (go = false)).resume(); while (go) console.log((await ledger.append({})).signed_by);';
  const writers = [0, 1].map(() => world.start(process.execPath, writerArguments("a", body)));
  const results = writers.map(finished);
  await Promise.all(writers.map((writer) => once(writer.stdout, "data")));
  const rotations = await Promise.all([0, 1, 2].map(() => world.lorica(["keys", "rotate", ...A])));
  for (const writer of writers) writer.stdin.end();
  const finishedWriters = await Promise.all(results);
  expect([...rotations, ...finishedWriters].map(({ code }) => code)).toEqual([0, 0, 0, 0, 0]);
  expect(new Set(finishedWriters.flatMap(({ stdout }) => stdout.trim().split("\n"))).size).toBeGreaterThan(1);
  expect((await world.lorica(["verify", ...A])).stdout).toMatch(/^PASS[\s\S]*rotated 3 times/);
});

test("a crash after the new key is saved leaves the old one in charge, and the next rotation finishes the job", async () => {
  const world = createWorld();
  const { key: old, database } = await writeChain(world, "a");
  const pending = Identity.read(dirname(database)).keyToAnnounce(1);
  expect(JSON.parse((await writeChain(world, "a")).lines[7]).signed_by).toBe(old.publicKey.slice(0, 16));
  expect((await world.lorica(["keys", "export-public", ...A])).stdout).toContain(old.publicKey);
  expect((await world.lorica(["keys", "rotate", ...A])).stdout).toContain(pending.publicKey);
  expect(await verdictOf(world, ...A)).toMatchObject({ code: 0, total_capsules: 9 });
});

test("a crash before the old key is destroyed is made good by the next writer", async () => {
  const world = createWorld();
  const folder = dirname((await writeChain(world, "a")).database);
  Identity.read(folder).keyToAnnounce(1);
  const withBothSecrets = readFileSync(join(folder, "identity.json"));
  await rotateKey({ home: world.home, agent: "a" }, false);
  world.write(join(folder, "identity.json"), withBothSecrets);
  await writeChain(world, "a");
  expect(Identity.read(folder).epochs.map(({ secret }) => Boolean(secret))).toEqual([false, true]);
});

test("once a chain signs with ML-DSA every writer does, and a stripped or swapped signature fails", async () => {
  const world = createWorld();
  const { key: pin } = await writeChain(world, "a");
  const ledger = await openLedger({ home: world.home, agent: "a", postQuantum: true });
  await ledger.append({});
  await ledger.close();
  const { lines, key } = await writeChain(world, "a");
  const check = (edited: string[]) =>
    verdictOf(world, world.write("chain", edited.join("\n")), "--pubkey", pin.publicKey);
  const withSignature = (from: number, to: number, signature: string) =>
    lines.map((line, at) =>
      at >= from && at <= to ? line.replace(/(?<="signature_pq":")\w*/, signature) : line,
    );
  const genuine = JSON.parse(lines[6]).signature_pq;

  expect((await world.lorica(["verify", ...A])).stdout).toContain("Checked too: 5 ML-DSA signatures");
  expect(await check(withSignature(9, 9, ""))).toMatchObject(failsAt(9, "ML-DSA signature is missing"));
  expect(await check(withSignature(0, 9, ""))).toMatchObject(failsAt(5, "ML-DSA signature is missing"));
  expect(await check(withSignature(7, 7, genuine))).toMatchObject(failsAt(7, "ML-DSA signature is wrong"));
  expect(await check(withSignature(1, 1, genuine))).toMatchObject(failsAt(1, "ML-DSA signature is wrong"));

  await rotateKey({ home: world.home, agent: "a" }, false);
  const rotated = await writeChain(world, "a", []);
  const { statement, signatures } = JSON.parse(rotated.lines[10]).context.environment.lorica.keys;
  expect(statement.every_record).toBe(true);
  const downgrade = rotated.lines[10]
    .replace('"every_record":true', '"every_record":false')
    .replace(signatures.ed25519, rotated.key.sign(statementText({ ...statement, every_record: false })));
  expect(await check(reseal([...lines, downgrade], Object.assign([], { 10: key })))).toMatchObject(
    failsAt(10, "gives up ML-DSA"),
  );
});

test("a past that a retired key wrote is not the agent's own chain, and a lost ledger is not begun again", async () => {
  const world = createWorld();
  const { database } = await writeChain(world, "a");
  const thief = createWorld();
  cpSync(world.home, thief.home, { recursive: true });
  await world.lorica(["keys", "rotate", "--agent", "a"]);
  const forged = await writeChain(thief, "a");
  expect((await world.lorica(["verify", "--db", forged.database, "--agent", "a"])).stdout).toContain(
    "RETIRED key",
  );
  for (const suffix of ["", "-wal", "-shm"]) rmSync(database + suffix, { force: true });
  cpSync(forged.database, database);
  expect(await verdictOf(world, "--agent", "a")).toMatchObject({ code: 1 });

  for (const suffix of ["", "-wal", "-shm"]) rmSync(forged.database + suffix, { force: true });
  await expect(writeChain(thief, "a")).rejects.toMatchObject({ code: "LEDGER_ALTERED" });
});
