import fc from "fast-check";
import { expect, test } from "vitest";
import type { SigningKey } from "../../src/ledger/keys/signing-key.js";
import { verifySource } from "../../src/ledger/verify/verify.js";
import { splitChainFile } from "../../src/record/proof/chain-file.js";
import { createWorld } from "../support/world.js";
import { reseal, runSql, verdictOf, writeChain } from "./chains.js";

type Edit = (lines: string[]) => string[];

function replace(from: string | RegExp, to: string, position = 2): Edit {
  return (lines) => lines.map((line, at) => (at === position ? line.replace(from, to) : line));
}

const LEVELS = ["structural", "full", "signatures"] as const;
const edited = replace("step 2", "step 9");

test.each<[string, Edit, (typeof LEVELS)[number], string]>([
  ["a removed record", (lines) => lines.toSpliced(2, 1), "structural", "Sequence gap"],
  ["a repeated record", (lines) => lines.toSpliced(2, 0, ...lines.slice(1, 2)), "structural", "Sequence gap"],
  ["a changed link", replace(/"previous_hash":"\w+"/, '"previous_hash":null'), "structural", "Chain broken"],
  ["a removed seal", replace(/"hash":"\w+"/, '"hash":""'), "structural", "not sealed"],
  ["a duplicate key", replace("{", '{"domain":"lie",'), "structural", 'duplicate key "domain"'],
  ["a lone surrogate", replace("step", "\\ud83d"), "structural", "lone surrogate"],
  ["edited text", edited, "full", "Content hash mismatch"],
  ["a float made an integer", replace('"confidence":0.0', '"confidence":0'), "full", "Content hash"],
  ["a large integer off by one", replace("9007199254740993", "9007199254740992"), "full", "Content hash"],
  ["an added key", replace("{", '{"approved":true,'), "full", "Content hash"],
  ["an added __proto__", replace("{", '{"__proto__":{},'), "full", "Content hash"],
  ["a removed default", replace('"spec_version":"1.0",', ""), "full", "Content hash"],
  ["a respelled time", replace(/("timestamp":"[^+]+)\+00:00/, "$1Z"), "full", "Content hash"],
  ["an edit with new hashes", (lines) => reseal(edited(lines)), "signatures", "is not by key"],
  ["a removed signature", replace(/"signature":"\w+"/, '"signature":""'), "signatures", "128 lowercase hex"],
  [
    "a renamed signer",
    replace(/"signed_by":"\w+"/, `"signed_by":"${"0".repeat(16)}"`),
    "signatures",
    "another key",
  ],
  ["junk in signature_pq", replace('"signature_pq":""', '"signature_pq":"x"'), "signatures", "signature_pq"],
  ["junk in signed_at", replace('"signed_at":"', '"signed_at":"x'), "signatures", "signed_at"],
])("%s is caught", async (_, edit, firstLevel, message) => {
  const world = createWorld();
  const { lines, key } = await writeChain(world, "a");
  const file = world.write("chain.jsonl", edit(lines).join("\n"));
  for (const [rank, level] of LEVELS.entries()) {
    const { fault } = await verifySource({ file }, { level, trust: { keys: [key] } });
    if (rank < LEVELS.indexOf(firstLevel)) expect(fault).toBeUndefined();
    else expect(fault).toMatchObject({ position: 2, message: expect.stringContaining(message) });
  }
});

test("in a chain that announces no keys, a second must be trusted, and once it has signed the first may not", async () => {
  const world = createWorld();
  const { lines: announced, key: first } = await writeChain(world, "a");
  const lines = announced.map((line) => line.replace('"keys":', '"other":'));
  const second = Object.assign((await writeChain(world, "b")).key, { epoch: 1 });
  const check = (signers: SigningKey[], keys: SigningKey[]): Promise<unknown> =>
    verifySource(
      { file: world.write("chain", reseal(lines, signers).join("\n")) },
      { level: "signatures", trust: { keys } },
    );
  const rotated = [first, first, second, second];
  expect(await check(rotated, [first])).toMatchObject({ fault: undefined, unconfirmed: { position: 2 } });
  expect(await check(rotated, [first, second])).toMatchObject({ fault: undefined, unconfirmed: undefined });
  expect(await check([first, second, first], [first, second])).toMatchObject({
    fault: { position: 2, message: expect.stringContaining("retired") },
  });
});

test("a chain file reads the same wherever its chunks end", async () => {
  const { lines } = await writeChain(createWorld(), "a");
  const bytes = Buffer.from(`\ufeff[${lines.join(",\r\n")}]`);
  const property = fc.asyncProperty(fc.integer({ min: 1, max: 40 }), async (size) => {
    const chunks = [];
    for (let at = 0; at < bytes.length; at += size) chunks.push(bytes.subarray(at, at + size));
    const texts = [];
    for await (const found of splitChainFile(chunks)) texts.push(...found.map(({ text }) => text));
    expect(texts).toEqual(lines);
  });
  await fc.assert(property, { seed: 3, numRuns: 30, examples: [[1]] });
});

test.each([
  ["record = replace(record, 'step 2', 'step 9')", "Content hash mismatch"],
  ["record = record || char(0) || 'more'", "Record is malformed"],
  ["record = CAST(x'ff' AS TEXT)", "not UTF-8"],
  ["session_id = NULL", "Column mismatch: session_id"],
  ["session_id = session_id || char(0)", "Column mismatch: session_id"],
  ["domain = 'other'", "Column mismatch: domain"],
  ["type = 'kill'", "Column mismatch: type"],
  ["id = 'other'", "Column mismatch: id"],
  ["hash = ''", "Column mismatch: hash"],
])("SET %s in the ledger is caught", async (change, message) => {
  const world = createWorld();
  runSql((await writeChain(world, "a")).database, `UPDATE records SET ${change} WHERE sequence = 2`);
  expect(await verdictOf(world, "--agent", "a")).toMatchObject({
    code: 1,
    errors: [{ sequence: 2, error: expect.stringContaining(message) }],
  });
});

test("an index that hides a record is caught", async () => {
  const world = createWorld();
  runSql(
    (await writeChain(world, "a")).database,
    `DROP INDEX records_by_session;
     CREATE INDEX records_by_session ON records (session_id) WHERE sequence <> 2;
     PRAGMA writable_schema = ON;
     UPDATE sqlite_schema SET sql = replace(sql, ' WHERE sequence <> 2', '');`,
  );
  expect(await verdictOf(world, "--agent", "a")).toMatchObject({
    code: 1,
    errors: [{ error: expect.stringContaining("Index mismatch") }],
  });
});

test("a view in place of the records fails, since it could answer each reader differently", async () => {
  const world = createWorld();
  runSql(
    (await writeChain(world, "a")).database,
    "ALTER TABLE records RENAME TO real; CREATE VIEW records AS SELECT rowid, * FROM real",
  );
  for (const command of ["verify", "log"]) {
    expect(await world.lorica([command, "--agent", "a"])).toMatchObject({
      code: 1,
      stdout: "",
      stderr: expect.stringContaining("not those of a Lorica ledger"),
    });
  }
});

test.each([
  ["UPDATE signers SET every_record = 1", "Table mismatch: signers"],
  ["UPDATE subtrees SET hash = 'aa' WHERE stop = 256", "Table mismatch: subtrees"],
  ["INSERT INTO subtrees VALUES (0, 1024, 'aa')", "Table mismatch: subtrees"],
])("%s is caught, since a writer would trust it when signing", async (sql, message) => {
  const world = createWorld();
  const { database } = await writeChain(world, "a", Array(520).fill({}));
  await world.lorica(["checkpoint", "--agent", "a"]);
  expect(await verdictOf(world, "--agent", "a")).toMatchObject({ code: 0 });
  runSql(database, sql);
  expect(await verdictOf(world, "--agent", "a")).toMatchObject({
    code: 1,
    errors: [{ error: expect.stringContaining(message) }],
  });
});
