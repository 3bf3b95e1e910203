import { copyFileSync, existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createWorld } from "../support/world.js";
import { runSql, verdictOf, writeChain } from "./chains.js";

test.each([["verify"], ["export", "--out", "chain.json"], ["keys", "export-public"]])(
  "%s before the first record says so and creates nothing",
  async (...command) => {
    const world = createWorld();
    const stderr = expect.stringMatching(/has no (chain yet|key)/);
    expect(await world.lorica(command)).toEqual({ code: 2, stdout: "", stderr });
    expect(existsSync(world.home)).toBe(false);
    expect(readdirSync(world.workspace)).toEqual([]);
  },
);

test("verify says what it established, and what it did not", async () => {
  const world = createWorld();
  const { key, lines } = await writeChain(world, "a");
  const run = async (...flags: string[]): Promise<string> =>
    (await world.lorica(["verify", "--agent", "a", ...flags])).stdout;
  expect(await run()).toMatch(/^PASS: 4 records.*did:key:z6Mk\w+, the key of agent a.*Tail unproven/s);
  expect(await run("--full")).toContain("Signatures were not checked");
  expect(await run("--quiet")).toBe("");
  expect(JSON.parse(await run("--quiet", "--json", "--structural", "--pubkey", key.publicKey))).toEqual({
    valid: true,
    level: "signatures",
    capsules_verified: 4,
    total_capsules: 4,
    errors: [],
    head: JSON.parse(lines[3]).hash,
    origin: expect.stringMatching(/^did:key:/),
    signers: [{ key: key.publicKey, epoch: 0, sequence: 0, trusted: "the key that you pinned" }],
    post_quantum: { checked: 0, unchecked: 0 },
    complete_up_to: 0,
    receipt: null,
    witness: null,
    anchors: [],
    operators: [],
    unconfined: { records: 4, stretches: 1, first: [[0, 3]] },
    policies: { named: [], enclosed: null },
    texts: null,
    text: (await run("--pubkey", key.publicKey)).trim().split(/\n */),
  });
});

test("an export verifies for a stranger once the key is pinned", async () => {
  const [owner, auditor] = [createWorld(), createWorld()];
  const { key, lines } = await writeChain(owner, "a");
  const file = join(auditor.workspace, "the chain.json");
  const exported = await owner.lorica(["export", "--agent", "a", "--out", file]);
  expect(exported).toMatchObject({ code: 0, stdout: "" });
  expect(exported.stderr).toContain(`capsule verify '${file}' --pubkey ${key.publicKey}`);
  expect(readFileSync(file, "utf8")).toBe(`[\n${lines.join(",\n")}\n]\n`);

  const unpinned = await auditor.lorica(["verify", file]);
  expect(unpinned.code).toBe(1);
  expect(unpinned.stdout).toMatch(
    RegExp(`self-consistent, signer unconfirmed.*${key.publicKey.slice(0, 16)}.*--pubkey`, "s"),
  );

  const { stdout: publicKey } = await owner.lorica(["keys", "export-public", "--agent", "a"]);
  expect(publicKey).toBe(`${key.publicKey}\n`);
  const epochs = [{ epoch: 0, algorithm: "ed25519", public_key_hex: key.publicKey }];
  for (const flags of [
    ["--pubkey", key.publicKey.toUpperCase()],
    ["--pubkey-file", auditor.write("a.pub", `\ufeff${key.publicKey}\r\n`)],
    ["--keyring", auditor.write("keyring.json", JSON.stringify({ version: 1, epochs }))],
  ]) {
    expect(await verdictOf(auditor, file, ...flags)).toMatchObject({ code: 0, capsules_verified: 4 });
  }
  expect(existsSync(auditor.home)).toBe(false);
});

test("an edit is named even when the signer is unknown", async () => {
  const world = createWorld();
  const { lines } = await writeChain(world, "a");
  const { code, stdout } = await world.lorica(["verify", "-"], {
    input: lines.join("\n").replace("step 2", "x"),
  });
  expect(code).toBe(1);
  expect(stdout).toMatch(/^FAIL at record 2 .*Content hash mismatch/);
});

test("every form of chain file verifies from stdin", async () => {
  const world = createWorld();
  const { lines } = await writeChain(world, "a");
  const { stdout: exported } = await world.lorica(["export", "--agent", "a", "--out", "-"]);
  for (const [input, records] of [
    [exported, "4 records"],
    [`\ufeff${lines.join("\r\n\r\n")}\r\n`, "4 records"],
    [lines[0]?.replaceAll(',"', ',\n  "'), "1 record"],
  ]) {
    expect((await world.lorica(["verify", "-", "--agent", "a"], { input })).stdout).toContain(
      `PASS: ${records} `,
    );
  }
});

test.each<[string | Buffer, string]>([
  ["", "holds no records"],
  ["[]", "holds no records"],
  ["[\n{", "ends inside the record that starts on line 2"],
  ["[{}", "ends before the closing ]"],
  ["[{}] []", "expected nothing more"],
  ["\nhello", "line 2: expected { or ["],
  ['{"a": NaN}', "is not JSON: expected a value, found 'NaN}'"],
  [Buffer.from("\ufeff[]", "utf16le"), "not UTF-8"],
])("the input %j is a load error", async (input, message) => {
  const result = await createWorld().lorica(["verify", "-", "--json"], { input });
  expect(result).toEqual({ code: 2, stdout: "", stderr: expect.stringContaining(message) });
});

test.each([
  ["missing.json", "cannot read missing.json"],
  ["--db missing.db", "cannot read missing.db"],
  ["--db .", "not a file"],
  ["--db text", "not a database"],
  ["--db other.db", "neither a Lorica ledger nor"],
  ["text --db other.db", "only one of"],
  ["text --full --structural", "cannot be used with"],
  ["text --pubkey 00 --pubkey-file text", "cannot be used with"],
  ["text --pubkey 00", "64 hex digits"],
  ["text --pubkey-file missing", "cannot read missing"],
  ["text --keyring text", "is not a keyring: version"],
])("verify %s is refused", async (flags, message) => {
  const world = createWorld();
  world.write("text", '{"version": 2}'.padEnd(200));
  runSql(join(world.workspace, "other.db"), "CREATE TABLE other (a)");
  expect(await verdictOf(world, ...flags.split(" "))).toEqual({
    code: 2,
    stderr: expect.stringContaining(message),
  });
  expect(readdirSync(world.workspace)).toEqual(["other.db", "text"]);
});

test("a copy of a closed ledger is whole, and verifying it leaves no trace", async () => {
  const world = createWorld();
  const { database, key } = await writeChain(world, "a");
  const copy = join(world.workspace, "odd ?#%41.db");
  copyFileSync(database, copy);
  const before = readFileSync(copy);
  expect(await verdictOf(world, "--db", copy, "--pubkey", key.publicKey)).toMatchObject({
    code: 0,
    total_capsules: 4,
  });
  expect(readdirSync(world.workspace)).toEqual(["odd ?#%41.db"]);
  expect(readFileSync(copy).equals(before)).toBe(true);
});

test("a failed export leaves what was there", async () => {
  const world = createWorld();
  const { database } = await writeChain(world, "a");
  const exportTo = (out: string): Promise<unknown> =>
    world.lorica(["export", "--agent", "a", "--out", out, "--force"]);
  expect(await exportTo(database)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("write it elsewhere"),
  });
  expect(await exportTo("no/chain.json")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("cannot write"),
  });
  runSql(database, "UPDATE records SET record = 'x' WHERE sequence = 3");
  const file = world.write("chain.json", "earlier");
  expect(await exportTo(file)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("record 3 is not JSON"),
  });
  expect(readdirSync(world.workspace)).toEqual(["chain.json"]);
  expect(readFileSync(file, "utf8")).toBe("earlier");
});
