import { join } from "node:path";
import { expect, test } from "vitest";
import { AgentLedger } from "../../src/ledger/agent-ledger.js";
import { rotateKey } from "../../src/ledger/epochs.js";
import { NODE_PRIMITIVES } from "../../src/ledger/keys/primitives.js";
import { openLedger } from "../../src/ledger/open.js";
import { makeReceipt } from "../../src/ledger/verify/receipts.js";
import { parseCheckpoint } from "../../src/record/proof/checkpoint.js";
import { writeChain } from "../ledger/chains.js";
import { CAPSULE, PEERS, PYTHON } from "../support/peers.js";
import { createWorld, type World } from "../support/world.js";

const keyringOf = async (world: World) =>
  JSON.parse((await world.lorica(["keys", "info", "--json", "--agent", "a"])).stdout);

test("Go's note and tlog accept our checkpoints and proofs, at every size and across a rotation", async () => {
  const world = createWorld();
  const target = { home: world.home, agent: "a" };
  for (const growth of [1, 1, 1, 252, 1, 1, 255, 800]) {
    if (growth === 800) await rotateKey(target, false);
    const { lines } = await writeChain(world, "a", Array(growth).fill({}));
    const indexes = [...new Set([0, lines.length >> 1, lines.length - 1])];
    const receipts = await Promise.all(indexes.map((index) => makeReceipt(target, index)));
    const job = {
      note: receipts[0].checkpoint,
      key: (await keyringOf(world)).epochs.at(-1).note_verifier_key,
      leaves: lines.map((line) => JSON.parse(line).hash),
      proofs: Object.fromEntries(indexes.map((index, at) => [index, receipts[at].proof])),
      extensions: {},
    };
    const ledger = new AgentLedger(target);
    for (const older of indexes)
      job.extensions[older + 1] = await ledger.consistencyProof(older + 1, lines.length);
    await ledger.close();
    const go = (given: object) => world.exec(join(PEERS, "tlogcheck"), [], { input: JSON.stringify(given) });
    expect(await go(job)).toEqual({ code: 0, stdout: `accepted ${2 * indexes.length} proofs\n`, stderr: "" });
    expect((await go({ ...job, leaves: job.leaves.with(0, "00".repeat(32)) })).code).toBe(1);
  }
});

test("another ML-DSA implementation accepts our records' and checkpoints' signatures, and we accept its own", async () => {
  const world = createWorld();
  const ledger = await openLedger({ home: world.home, agent: "a", postQuantum: true });
  const records = await Promise.all(Array.from({ length: 5 }, () => ledger.append({})));
  const { body, signatures } = parseCheckpoint(await ledger.checkpoint());
  await ledger.close();
  const signed = [
    ...records.map(({ hash, signature_pq }) => [hash, signature_pq]),
    [body, signatures[1].bytes.slice(8)],
    ["other", records[0].signature_pq],
  ];
  const script = `import json, sys
from dilithium_py.ml_dsa import ML_DSA_65 as dsa
key, signed = json.load(sys.stdin)
verdicts = [dsa.verify(bytes.fromhex(key), text.encode(), bytes.fromhex(signature)) for text, signature in signed]
public, secret = dsa.keygen()
print(json.dumps([verdicts, public.hex(), dsa.sign(secret, b"theirs").hex()]))`;
  const input = JSON.stringify([(await keyringOf(world)).epochs[0].ml_dsa_65_public_key_hex, signed]);
  const [verdicts, key, signature] = JSON.parse((await world.exec(PYTHON, ["-c", script], { input })).stdout);
  expect(verdicts).toEqual([...Array(6).fill(true), false]);
  expect(["theirs", "other"].map((text) => NODE_PRIMITIVES.verifyMlDsa(signature, text, key))).toEqual([
    true,
    false,
  ]);
});

test("qp-capsule verifies a rotated chain with the keyring that we print", async () => {
  const world = createWorld();
  await writeChain(world, "a");
  await rotateKey({ home: world.home, agent: "a" }, false);
  const file = world.write("chain.json", `[${(await writeChain(world, "a")).lines}]`);
  world.write(join(world.userHome, ".quantumpipes/keyring.json"), JSON.stringify(await keyringOf(world)));
  expect(await world.exec(CAPSULE, ["verify", file, "--signatures"])).toMatchObject({ code: 0 });
});
