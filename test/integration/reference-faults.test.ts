// Cases in which the protocol's reference implementations disagree, lose a record or pass a forgery.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { openLedger } from "../../src/ledger/public.js";
import { entries, verdictOf, writeChain } from "../ledger/chains.js";
import { jsonText } from "../record/capsule/arbitraries.js";
import { CAPSULE, PYTHON } from "../support/peers.js";
import { createWorld, type World } from "../support/world.js";

const PRELUDE = `import json, sys, qp_capsule as qp
from datetime import datetime, timedelta, timezone
from qp_capsule.keyring import Keyring
records = []
def add(change="", seal=None, **sections):
    c = qp.Capsule(sequence=len(records), previous_hash=records[-1]["hash"] if records else None, **sections)
    exec(change)
    records.append((seal or qp.Seal()).seal(c).to_sealed_dict())
`;

async function sealedByPython(world: World, script: string, input?: string): Promise<string> {
  const { stdout, stderr } = await world.exec(
    PYTHON,
    ["-c", `${PRELUDE}${script}\nprint(json.dumps(records))`],
    { input },
  );
  expect(stderr).toBe("");
  return stdout;
}

const check = (world: World, chain: string, ...flags: string[]) =>
  verdictOf(world, world.write("chain", chain), ...flags);
const fails = (text: string) => ({ code: 1, errors: [{ error: expect.stringContaining(text) }] });

test("we verify whatever JSON qp-capsule seals", async () => {
  const world = createWorld();
  const texts = fc.sample(jsonText, { seed: 6, numRuns: 1000 });
  const script = "for text in json.load(sys.stdin): add(outcome=qp.OutcomeSection(result=json.loads(text)))";
  const chain = await sealedByPython(world, script, JSON.stringify(texts));
  expect(await check(world, chain)).toMatchObject({ code: 0, total_capsules: 1000 });
});

test.each([
  ["c.outcome.result = [1.0, -0.0, 1000000000000000.0]", { code: 0 }],
  ["c.outcome.result = [1e-05, 1e-07, 1e+16, 0.0001, 1.5e-10, 1e+21]", { code: 0 }],
  ["c.outcome.result = [2**53 + 1, 10**30]", { code: 0 }],
  ["c.outcome.result = {chr(0xff5e): 1, chr(0x1f600): 2}", { code: 0 }],
  ["c.outcome.summary = ''.join(map(chr, [10, 9, 13, 8, 12, 0, 0x7f, 0x2028]))", { code: 0 }],
  ["c.outcome.result = {'__proto__': 1, '10': 2, '9': 3}", { code: 0 }],
  ["c.reasoning.confidence = 1e-07", { code: 0 }],
  ["c.reasoning.confidence = 1", { code: 0 }],
  ["c.reasoning.options = [qp.ReasoningOption(feasibility=1)]", { code: 0 }],
  ["c.reasoning.options_considered = ['wait']", { code: 0 }],
  ["c.trigger.timestamp = datetime(2026, 1, 2)", { code: 0 }],
  ["c.trigger.timestamp = datetime(2026, 1, 2, tzinfo=timezone(timedelta(minutes=330)))", { code: 0 }],
  // These two are not stored as they were hashed, and not JSON.
  ["c.outcome.result = {9: 'a', 10: 'b'}", fails("Content hash mismatch")],
  ["c.outcome.result = float('nan')", { code: 2, stderr: expect.stringContaining("NaN") }],
])("sealed by qp-capsule after %s", async (change, verdict) => {
  const world = createWorld();
  expect(await check(world, await sealedByPython(world, `add(${JSON.stringify(change)})`))).toMatchObject(
    verdict,
  );
});

test("no edit of a record that qp-capsule sealed passes", async () => {
  const world = createWorld();
  const chain = await sealedByPython(
    world,
    "add(reasoning=qp.ReasoningSection(options_considered=['wait']))",
  );
  const { id } = JSON.parse(chain)[0];
  for (const [from, to, message] of [
    ['{"id"', '{"approved": true, "id"', "Content hash"],
    ['"approver"', '"approved_by": "me", "approver"', "Content hash"],
    ['["wait"]', '["go"]', "Content hash"],
    [/"authority": \{.*?\}, /, "", "Content hash"],
    ['"spec_version": "1.0", ', "", "Content hash"],
    [id, id.toUpperCase(), "Content hash"],
    ["+00:00", "Z", "Content hash"],
    ['{"id"', '{"domain": "lie", "id"', "duplicate key"],
    ['"signature_pq": ""', '"signature_pq": "00"', "signature_pq"],
    [/"signed_by": "\w+"/, '"signed_by": "qp_key_0000"', "another key signed"],
    ['"summary": "', '"summary": "\\ud83d', "lone surrogate"],
  ] as const) {
    expect(await check(world, chain.replace(from, to)), to).toMatchObject(fails(message));
  }
});

test("after the reference rotates, each key answers for its own stretch, whatever its fingerprint", async () => {
  const world = createWorld();
  // Two keys whose short fingerprints collide, found by search.
  const setUp = `import pathlib, nacl.signing
seen = {}
for n in range(10**6):
    key = nacl.signing.SigningKey(n.to_bytes(32, "big"))
    twin = seen.setdefault(bytes(key.verify_key)[:2], key)
    if twin is not key: break
epochs, seals = [], []
for epoch, each in enumerate([twin, key]):
    pathlib.Path(f"key{epoch}").write_bytes(bytes(each))
    seals.append(qp.Seal(key_path=pathlib.Path(f"key{epoch}")))
    epochs.append({"epoch": epoch, "algorithm": "ed25519", "public_key_hex": bytes(each.verify_key).hex()})
pathlib.Path("ring").write_text(json.dumps({"version": 1, "epochs": epochs}))
`;
  const signedBy = (order: string) =>
    sealedByPython(world, `${setUp}for at in ${order}: add(seal=seals[at])`);
  const short = (chain: string) => chain.replace(/"signed_by": "(\w{4})\w+"/g, '"signed_by": "qp_key_$1"');
  for (const spell of [String, short]) {
    expect(await check(world, spell(await signedBy("0, 1")), "--keyring", "ring")).toMatchObject({ code: 0 });
    expect(await check(world, spell(await signedBy("0, 1, 0")), "--keyring", "ring")).toMatchObject(
      fails("retired key"),
    );
  }
});

test("the reference's keyring is read and never written, and a damaged one is not taken for tampering", async () => {
  const world = createWorld();
  const chain = await sealedByPython(world, "Keyring().rotate()\nadd(seal=qp.Seal(keyring=Keyring()))");
  const keyring = join(world.userHome, ".quantumpipes/keyring.json");
  const { stdout: key } = await world.exec(CAPSULE, ["keys", "export-public"]);
  expect((await world.lorica(["keys", "export-public", "--keyring", keyring])).stdout).toBe(key);
  expect(await world.lorica(["keys", "info"])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining(key),
  });
  expect(await check(world, chain)).toMatchObject({ code: 0 });

  const stranger = createWorld();
  expect(await check(stranger, chain)).toMatchObject(fails("self-consistent, signer unconfirmed"));
  expect([readdirSync(stranger.root), readdirSync(stranger.userHome)]).toEqual([["user"], ["project"]]);

  world.write(keyring, "{");
  const damaged = { code: 2, stderr: expect.stringContaining("is not a keyring") };
  expect(await check(world, chain)).toMatchObject(damaged);
  expect(await world.lorica(["keys", "info"])).toMatchObject(damaged);
});

test("a session is found by an id of any length and form", async () => {
  const world = createWorld();
  const session = "not a UUID, and ".repeat(10);
  await writeChain(world, "a", [{}, { context: { session_id: session } }]);
  const ledger = await openLedger({ home: world.home, agent: "a" });
  expect(await entries(ledger, { session })).toMatchObject([{ record: { sequence: 1 } }]);
  await ledger.close();
});
