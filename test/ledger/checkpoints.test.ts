import { createHash } from "node:crypto";
import { cpSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import fc from "fast-check";
import Database from "libsql";
import { describe, expect, test } from "vitest";
import { NODE_PRIMITIVES } from "../../src/ledger/keys/primitives.js";
import { openLedger } from "../../src/ledger/open.js";
import { inclusionProof, MerkleFrontier, rootFromProof } from "../../src/record/proof/merkle.js";
import { createWorld, type World } from "../support/world.js";
import { runSql, STEPS, verdictOf, writeChain } from "./chains.js";

const A = ["--agent", "a"];
const fails = (message: string) => ({ code: 1, errors: [{ error: expect.stringContaining(message) }] });
const blanks = (length: number) => Array.from({ length }, () => ({}));

async function checkpointed(world: World) {
  const chain = await writeChain(world, "a", [...STEPS, ...STEPS]);
  expect((await world.lorica(["checkpoint", "--out", "note", ...A])).code).toBe(0);
  const note = readFileSync(join(world.workspace, "note"), "utf8");
  const check = (lines: string[], text = note) =>
    verdictOf(
      world,
      world.write("chain", lines.join("\n")),
      "--pubkey",
      chain.key.publicKey,
      "--checkpoint",
      world.write("given", text),
    );
  return { ...chain, note, check };
}

function storedSizes(database: string) {
  return new Database(database).prepare("SELECT size FROM checkpoints").pluck().all();
}

describe("a checkpoint", () => {
  test("catches the last three records being removed, or all of them", async () => {
    const world = createWorld();
    const { lines, key, check } = await checkpointed(world);
    expect(await check(lines)).toMatchObject({ code: 0 });
    expect(await check(lines.slice(0, -3))).toMatchObject(
      fails("Tail cut: a checkpoint covers 8 records, and the chain has only 5"),
    );
    expect((await world.lorica(["verify", "chain", "--pubkey", key.publicKey])).stdout).toContain(
      "Tail unproven",
    );
    expect(await check([])).toMatchObject(fails("Tail cut"));
  });

  test("still holds when the chain has grown and changed its key, and verify says how far it reaches", async () => {
    const world = createWorld();
    await checkpointed(world);
    await world.lorica(["keys", "rotate", ...A]);
    const verify = async (...flags: string[]) =>
      (await world.lorica(["verify", ...A, "--checkpoint", "note", ...flags])).stdout;
    expect(await verify()).toContain(
      "Complete up to your checkpoint of 8 records; tail unproven for the 1 record after it",
    );
    await world.lorica(["checkpoint", "--out", "later", ...A]);
    expect(await verify("--checkpoint", "later")).toContain("Complete up to your checkpoint of 9 records");
    const [first, later] = ["note", "later"].map(
      (name) => readFileSync(join(world.workspace, name), "utf8").split("\n")[0],
    );
    expect(later).toBe(first);
  });

  test("catches a fork by the key's own holder, and tells it from another agent's chain", async () => {
    const world = createWorld();
    const { database } = await writeChain(world, "a");
    cpSync(dirname(database), join(world.home, "agents/twin"), { recursive: true });
    const { check } = await checkpointed(world);
    const fork = await writeChain(world, "twin", blanks(10));
    expect(await check(fork.lines)).toMatchObject(fails("Fork: the first 12 records"));
    expect(await check((await writeChain(world, "b", blanks(12))).lines)).toMatchObject(
      fails("it belongs to the chain did:key:"),
    );
  });

  test("needs both of its signatures, and reads the same after mail or an editor", async () => {
    const { lines, note, check } = await checkpointed(createWorld());
    const without = (index: number) => note.split("\n").toSpliced(index, 1).join("\n");
    expect(await check(lines, without(4))).toMatchObject(fails("no Ed25519 signature"));
    expect(await check(lines, without(5))).toMatchObject(fails("no ML-DSA-65 signature"));
    expect(await check(lines, note.replace(/.{8}(?=.{50}\n$)/, "AAAAAAAA"))).toMatchObject(
      fails("ML-DSA-65 signature is wrong"),
    );
    expect(await check(lines.slice(0, 5), note.replace("\n8\n", "\n5\n"))).toMatchObject(
      fails("Checkpoint mismatch"),
    );
    for (const saved of [
      `\ufeff${note.replaceAll("\n", "\r\n")}`,
      note.trimEnd(),
      `${note}— witness.example AAAAAAAAAAAA\n\n`,
    ]) {
      expect(await check(lines, saved)).toMatchObject({ code: 0 });
    }
    expect(await check(lines, lines[0])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("not a checkpoint"),
    });
  });

  test("that the ledger keeps catches a careless cut, and no other history is signed", async () => {
    const world = createWorld();
    runSql((await checkpointed(world)).database, "DELETE FROM records WHERE sequence >= 5");
    expect(await verdictOf(world, ...A)).toMatchObject(fails("Tail cut"));
    expect(await world.lorica(["checkpoint", ...A])).toMatchObject({ code: 1, stdout: "" });
    await writeChain(world, "a");
    expect(await verdictOf(world, ...A)).toMatchObject(fails("Fork"));
    expect(await world.lorica(["checkpoint", ...A])).toMatchObject({ code: 1, stdout: "" });
  });

  test("is made every 10,000 records, and after ten minutes; a long chain verifies on threads", async () => {
    const world = createWorld();
    const { database, lines, key } = await writeChain(world, "a", blanks(10_100));
    expect(storedSizes(database)).toEqual([10_100]);
    runSql(database, "UPDATE checkpoints SET made_ms = made_ms - 11 * 60000");
    await writeChain(world, "a", blanks(1));
    await writeChain(world, "a", blanks(1));
    expect(storedSizes(database)).toEqual([10_100, 10_101]);
    expect(await verdictOf(world, ...A)).toMatchObject({ code: 0, total_capsules: 10_102 });

    const check = (edited: string[]) =>
      verdictOf(world, world.write("chain", edited.join("\n")), "--pubkey", key.publicKey);
    const resigned = lines[7001].replace(/(?<="signature":")\w+/, JSON.parse(lines[7000]).signature);
    expect(await check(lines.with(7001, resigned).with(7100, "{}"))).toMatchObject({
      code: 1,
      capsules_verified: 7001,
      total_capsules: 10_100,
    });
    expect(await check(lines.with(7001, "{broken}"))).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("line 7002"),
    });
  });

  test("of an agent with no chain is an error, and covers the appends in flight", async () => {
    const world = createWorld();
    const ledger = await openLedger({ home: world.home, agent: "a" });
    await expect(ledger.checkpoint()).rejects.toMatchObject({ code: "LEDGER_EMPTY" });
    for (const draft of blanks(300)) void ledger.append(draft);
    expect((await ledger.checkpoint()).split("\n")[1]).toBe("300");
    await ledger.close();
  });
});

test("a proof leads to the root from its own leaf and place only", () => {
  const { sha256 } = NODE_PRIMITIVES;
  const leaf = (index: number) => createHash("sha256").update(String(index)).digest("hex");
  const subtree = (start: number, end: number) => {
    const tree = new MerkleFrontier(sha256);
    for (let index = start; index < end; index++) tree.add(leaf(index));
    return tree.root();
  };
  const property = fc.property(
    fc.integer({ min: 1, max: 70 }),
    fc.nat(),
    fc.nat(80),
    (size, seed, elsewhere) => {
      const index = seed % size;
      const proof = inclusionProof(subtree, index, size);
      const root = subtree(0, size);
      expect(rootFromProof(sha256, { recordHash: leaf(index), index, size }, proof)).toBe(root);
      expect(rootFromProof(sha256, { recordHash: leaf(index + 1), index, size }, proof)).not.toBe(root);
      expect(rootFromProof(sha256, { recordHash: leaf(index), index: elsewhere, size }, proof) === root).toBe(
        elsewhere === index,
      );
    },
  );
  fc.assert(property, { seed: 4, numRuns: 300 });
});

describe("a receipt", () => {
  async function proved(world: World) {
    const { lines, key: old } = await writeChain(world, "a");
    const early = JSON.parse((await world.lorica(["prove", "capsule://a/2"])).stdout);
    await world.lorica(["keys", "rotate", ...A]);
    const { key } = await writeChain(world, "a", blanks(600));
    const receipt = JSON.parse(
      (await world.lorica(["prove", `capsule://sha3_${JSON.parse(lines[2]).hash}`, ...A])).stdout,
    );
    const check = (given: object, pin = old) =>
      verdictOf(world, world.write("receipt", JSON.stringify(given)), "--pubkey", pin.publicKey);
    return { lines, early, receipt, key, check };
  }

  test("verifies under any key of the chain, is small, and discloses no other record", async () => {
    const world = createWorld();
    const { lines, receipt, key, check } = await proved(world);
    for (const pin of [undefined, key]) expect(await check(receipt, pin)).toMatchObject({ code: 0 });
    expect((await world.lorica(["verify", "receipt", ...A])).stdout).toMatch(
      /^PASS: record 2 is in the chain[\s\S]*605 records/,
    );
    expect(JSON.stringify(receipt).match(/step \d/g)).toEqual(["step 2"]);
    expect(JSON.stringify(receipt)).not.toContain(JSON.parse(lines[1]).id);
    expect(JSON.stringify(receipt).length).toBeLessThan(24_000);
  });

  test("fails if any part is changed", async () => {
    const world = createWorld();
    const { lines, early, receipt, key, check } = await proved(world);
    expect(await check({ ...receipt, record: receipt.record.replace("step 2", "step 9") })).toMatchObject(
      fails("Content hash mismatch"),
    );
    expect(await check({ ...receipt, record: lines[3] })).toMatchObject(fails("Proof mismatch"));
    expect(await check({ ...receipt, proof: receipt.proof.slice(1) })).toMatchObject(fails("Proof mismatch"));
    expect(await check({ ...receipt, keys: receipt.keys.slice(1) })).toMatchObject(fails("out of order"));
    expect(await check({ ...receipt, keys: [] })).toMatchObject(fails("Checkpoint mismatch"));
    expect(await check({ ...early, keys: receipt.keys }, key)).toMatchObject(
      fails("not signed by the receipt's newest key"),
    );
    expect(await check(early, key)).toMatchObject(fails("signer unconfirmed"));
    expect(await check({ ...receipt, version: 2 })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("another version"),
    });
  });

  test.each([
    ["capsule://a/99", "has no record"],
    ["capsule://a/1#outcome", "discloses its whole record"],
    ["1", "not a capsule URI"],
  ])("is not written for %s", async (uri, message) => {
    const world = createWorld();
    await writeChain(world, "a");
    expect(await world.lorica(["prove", uri])).toMatchObject({
      code: 2,
      stdout: "",
      stderr: expect.stringContaining(message),
    });
  });
});
