import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { sha3 } from "../../src/ledger/seal.js";
import { canonicalize } from "../../src/record/capsule/canonical.js";
import type { CapsuleDraft } from "../../src/record/capsule/model.js";
import { parseJson } from "../../src/record/capsule/parse.js";
import { runSql, STEPS, verdictOf, writeChain } from "../ledger/chains.js";
import { anyValue, jsonText } from "../record/capsule/arbitraries.js";
import { CAPSULE, PYTHON, SHARED_DATA } from "../support/peers.js";
import { createWorld, type World } from "../support/world.js";

type Results = Record<
  string,
  { exit_code: number; first_bad_sequence: number | null; total_capsules: number }
>;

const DATA = join(SHARED_DATA, "capsule-interop");
const KEYRING = ["--keyring", join(DATA, "keyring.json")];
const files: Record<string, { reference: Results; correct?: Results }> = JSON.parse(
  readFileSync(join(DATA, "expected.json"), "utf8"),
).files;

function copyOf(world: World, name: string): string {
  return world.write(name, readFileSync(join(DATA, name)));
}

test("every chain in the folder has an expected result", () => {
  expect([...Object.keys(files), "expected.json", "keyring.json"].sort()).toEqual(readdirSync(DATA).sort());
});

test.each(Object.entries(files))("%s gets its result at each level", async (name, { reference, correct }) => {
  const world = createWorld();
  const source = [...(name.endsWith(".db") ? ["--db"] : []), copyOf(world, name)];
  for (const [level, { exit_code, first_bad_sequence }] of Object.entries(correct ?? reference)) {
    const total = reference[level]?.total_capsules;
    expect(await verdictOf(world, ...source, `--${level}`, ...KEYRING)).toMatchObject({
      code: exit_code,
      level,
      capsules_verified: first_bad_sequence ?? total,
      total_capsules: total,
      errors: first_bad_sequence === null ? [] : [{ sequence: first_bad_sequence }],
    });
  }
  expect(readdirSync(world.workspace)).toEqual([name]);
});

test.each([
  ["type = 'other'", "Column mismatch: type"],
  ["session_id = 'other'", "Column mismatch: session_id"],
  ["session_id = CAST(session_id AS BLOB)", "Column mismatch: session_id"],
  ["previous_hash = NULL", "Column mismatch: previous_hash"],
  [`data = '{"hash": "",' || substr(data, 2)`, "seal key hash"],
])("SET %s in the reference's store is caught", async (change, message) => {
  const world = createWorld();
  const database = copyOf(world, "capsules.db");
  runSql(database, `UPDATE capsules SET ${change} WHERE sequence = 2`);
  expect(await verdictOf(world, "--db", database, ...KEYRING)).toMatchObject({
    code: 1,
    errors: [{ sequence: 2, error: expect.stringContaining(message) }],
  });
});

test("qp-capsule accepts an export of arbitrary values, and refuses it once edited", async () => {
  const world = createWorld();
  const drafts = fc.sample(anyValue, { seed: 4, numRuns: 300 }).map((value) => ({
    context: { environment: { value } },
    execution: { tool_calls: [{ result: value, duration_ms: 1.5 }] },
    outcome: { result: value, error: value },
  }));
  const particular = [
    { id: "0F8FAD5B-D9CB-469F-A165-70867728950E", trigger: { timestamp: "2026-01-01T00:00:00.000-08:00" } },
    { reasoning: { confidence: 1, options_considered: ["wait", "go"], selected_option: "go" } },
    { reasoning: { confidence: 1e-7, options: [{ description: "go", feasibility: 1 }] } },
    { domain: "", trigger: { type: "", user_id: "" }, authority: { chain: [{ level: 1 }] } },
    { outcome: { result: { "\uffff": 1e-7, "🌱": 2, big: 10n ** 4299n, bigger: 10n ** 4300n } } },
  ] as CapsuleDraft[];
  const { key, lines } = await writeChain(world, "a", [...STEPS, ...particular, ...drafts]);
  await world.lorica(["export", "--agent", "a", "--out", "chain.json"]);
  world.write(
    "edited.json",
    readFileSync(join(world.workspace, "chain.json"), "utf8").replace("step 2", "x"),
  );
  const check = async (file: string): Promise<unknown> => {
    const { code, stdout, stderr } = await world.exec(CAPSULE, [
      "verify",
      file,
      "--json",
      "--pubkey",
      key.publicKey,
    ]);
    return { code, stderr, ...JSON.parse(stdout || "{}") };
  };
  expect(await check("chain.json")).toMatchObject({
    code: 0,
    level: "signatures",
    capsules_verified: lines.length,
  });
  expect(await check("edited.json")).toMatchObject({ code: 1, capsules_verified: 2 });
});

test("the Python reference hashes any JSON to the same bytes", async () => {
  const script = `
import json, sys
from qp_capsule.seal import compute_hash
for text in json.load(sys.stdin): print(compute_hash(json.loads(text)))`;
  const texts = fc.sample(jsonText, { seed: 5, numRuns: 20_000 }).map((text) => `{"value": ${text}}`);
  const { stdout, stderr } = await createWorld().exec(PYTHON, ["-c", script], {
    input: JSON.stringify(texts),
  });
  expect(stderr).toBe("");
  const hashes = stdout.split("\n");
  expect(texts.filter((text, at) => sha3(canonicalize(parseJson(text))) !== hashes[at])).toEqual([]);
});
