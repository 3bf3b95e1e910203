import { cpSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { verdictOf, writeChain } from "../ledger/chains.js";
import { CAPSULE, PYTHON, SHARED_DATA } from "../support/peers.js";
import { createWorld, type World } from "../support/world.js";

const A = ["--agent", "a"];

/** The reference's files, where it keeps them. */
function referenceFolder(world: World) {
  const folder = join(world.userHome, ".quantumpipes");
  cpSync(join(SHARED_DATA, "capsule-interop"), folder, { recursive: true });
  return {
    folder,
    contents: () => readdirSync(folder).map((name) => [name, readFileSync(join(folder, name), "hex")]),
  };
}

test("import continues the reference's chain, and writes nothing of its own there", async () => {
  const world = createWorld();
  const { folder, contents } = referenceFolder(world);
  const before = contents();
  expect(
    await world.lorica(["import", "--db", "capsules.db", "--agent", "b"], { cwd: folder }),
  ).toMatchObject({ code: 0 });
  expect(await verdictOf(world, "--agent", "b")).toMatchObject({ code: 0, total_capsules: 7 });
  expect(await world.lorica(["import", "chain.json", ...A], { cwd: folder })).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("12 records"),
  });
  expect(contents()).toEqual(before);

  const { lines, key } = await writeChain(world, "a");
  const original = JSON.parse(readFileSync(join(folder, "chain.json"), "utf8"));
  expect(lines.slice(0, 12).map((line) => JSON.parse(line))).toEqual(original);
  expect((await world.lorica(["verify", ...A])).stdout).toMatch(
    /^PASS: 17 records[\s\S]*Imported records are signed by did:key/,
  );

  const pin = ["--pubkey", key.publicKey];
  const check = (edited: string[], ...flags: string[]) =>
    verdictOf(world, world.write("chain", edited.join("\n")), ...flags);
  expect(await check(lines, ...pin)).toMatchObject({ code: 0 });
  expect(
    await check(lines.with(3, lines[3].replace(original[3].signature, original[2].signature)), ...pin),
  ).toMatchObject({ code: 1, capsules_verified: 3 });
  // The old keys never vouched for the new one, nor does the new one for a stranger.
  expect(await check(lines, "--keyring", join(folder, "keyring.json"))).toMatchObject({
    code: 1,
    capsules_verified: 12,
  });
  expect(await check(lines, "--pubkey", (await writeChain(world, "b")).key.publicKey)).toMatchObject({
    code: 1,
    capsules_verified: 0,
  });

  await world.lorica(["prove", "capsule://a/3", "--out", "receipt"]);
  expect(await verdictOf(world, "receipt", ...pin)).toMatchObject({ code: 0 });
  expect((await world.exec(CAPSULE, ["verify", world.write("array", `[${lines}]`), "--full"])).code).toBe(0);
});

test("nothing is imported from a chain that fails, from an unknown signer, or over a chain", async () => {
  const world = createWorld();
  const { folder } = referenceFolder(world);
  const bring = (file: string, env = {}) => world.lorica(["import", file, ...A], { cwd: folder, env });
  expect(await bring("tampered-rehash-all.json")).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("Nothing was imported"),
  });
  expect(await bring("chain.json", { QUANTUMPIPES_DATA_DIR: world.workspace })).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("unconfirmed"),
  });
  expect(await verdictOf(world, ...A)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("no chain yet"),
  });
  const ours = await writeChain(world, "b");
  const own = await world.lorica(["import", "--db", ours.database, "--pubkey", ours.key.publicKey, ...A]);
  expect(own).toMatchObject({ code: 2, stderr: expect.stringContaining("a Lorica chain") });
  expect((await bring("chain.json")).code).toBe(0);
  expect(await bring("chain.json")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("has a chain already"),
  });
});

test("a chain from the reference's high-level API verifies with its key file, and its ML-DSA signatures with key.ml.pub", async () => {
  const world = createWorld();
  const script = `import json, pathlib, qp_capsule as qp
from dilithium_py.ml_dsa import ML_DSA_65 as dsa
public, secret = dsa.keygen()
seal, records, previous = qp.Seal(), [], None
for sequence in range(3):
    record = seal.seal(qp.Capsule(sequence=sequence, previous_hash=previous)).to_sealed_dict()
    previous = record["hash"]
    records.append({**record, "signature_pq": dsa.sign(secret, previous.encode()).hex()})
(pathlib.Path.home() / ".quantumpipes/key.ml.pub").write_bytes(public)
print("\\n".join(map(json.dumps, records)))`;
  const sealed = await world.exec(PYTHON, ["-c", script]);
  const lines = sealed.stdout.trim().split("\n");
  const verify = async (edited: string[]) =>
    (await world.lorica(["verify", "-"], { input: edited.join("\n") })).stdout;
  const [first, , last] = lines.map((line) => JSON.parse(line).signature_pq);
  expect(await verify(lines), sealed.stderr).toMatch(/^PASS[\s\S]*Checked too: 3 ML-DSA/);
  expect(await verify(lines.with(2, lines[2].replace(last, first)))).toContain("ML-DSA signature is wrong");
  expect(await verify(lines.with(2, lines[2].replace(last, "")))).toContain("ML-DSA signature is missing");
  await world.lorica(["import", "-", ...A], { input: sealed.stdout });
  await writeChain(world, "a");
  expect((await world.lorica(["verify", ...A])).stdout).toContain("Checked too: 8 ML-DSA");
});
