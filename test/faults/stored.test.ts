import { readFileSync, renameSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readStored, stringifyWithChecksum } from "../../src/base/stored.js";
import { readKeyring, readPublicKey } from "../../src/ledger/keys/trust.js";
import { readWallet } from "../../src/ledger/keys/wallet.js";
import { createWorld } from "../support/world.js";

const FORMAT = { version: 1, code: "BROKEN", remedy: "remove it", isValid: ({ n }) => n > 0 } as const;

function read(text: string, format = FORMAT) {
  const { root, write } = createWorld();
  write(join(root, "stored.json"), text);
  return readStored(join(root, "stored.json"), format);
}

test("a stored file gives its content, and only a missing one gives nothing", () => {
  expect(read('{"version":1,"n":1}')).toEqual({ n: 1 });
  expect(read(stringifyWithChecksum(FORMAT, { n: 2 }))).toMatchObject({ n: 2 });
  const { root } = createWorld();
  expect(readStored(join(root, "none.json"), FORMAT)).toBeUndefined();
  expect(() => readStored(root, FORMAT)).toThrow("cannot read");
});

test.each([
  "",
  "null",
  '{"secret": hunter2',
  '{"n":1}',
  '{"version":"1","n":1}',
  '{"version":1,"n":0}',
  stringifyWithChecksum(FORMAT, { n: 1 }).replace('"n":1', '"n":3'),
  stringifyWithChecksum(FORMAT, { n: 1 }).replace('"version":1', '"version":3'),
])("%j is damaged, and is not quoted", (text) => {
  expect(() => read(text)).toThrow(/^\S+stored\.json is damaged$/);
});

test("a checksum cannot be left out where the format has one", () => {
  const format = { ...FORMAT, hasChecksum: true } as const;
  expect(read(stringifyWithChecksum(format, { n: 1 }), format)).toMatchObject({ n: 1 });
  expect(() => read(`${stringifyWithChecksum(format, { n: 1 })}\n`, format)).toThrow("is damaged");
  expect(() => read('{"version":2}', format)).toThrow("later Lorica");
});

test.each([
  ["agents/a/identity.json", "keys rotate"],
  ["agents/a/memory/vault.key", "memory search tea"],
])("%s from a later Lorica is named as such, and left alone", async (file, command) => {
  const world = createWorld();
  const lorica = (words: string) => world.lorica([...words.split(" "), "--agent", "a"]);
  await lorica("memory add tea");
  const path = join(world.home, file);
  world.write(path, '{"version":2}');
  expect(await lorica(command)).toMatchObject({ code: 2, stderr: expect.stringContaining("upgrade Lorica") });
  expect(readFileSync(path, "utf8")).toBe('{"version":2}');
});

test.each([readPublicKey, readKeyring, readWallet])("a huge file is no key for %o", async (reader) => {
  const { root, write } = createWorld();
  write(join(root, "huge"), "");
  truncateSync(join(root, "huge"), 1 << 30);
  await expect(async () => reader(join(root, "huge"))).rejects.toThrow("over the limit");
});

test("a forget that fails for want of the shares is not carried out later", async () => {
  const world = createWorld();
  const lorica = (words: string) => world.lorica([...words.split(" "), "--agent", "a"]);
  await lorica("memory add tea --session s");
  const shares = join(world.home, "agents/a/memory/shares");
  renameSync(shares, `${shares}.aside`);
  expect((await lorica("memory forget --session s")).stderr).toContain("is missing");
  renameSync(`${shares}.aside`, shares);
  expect((await lorica("memory search tea")).stdout).toContain("tea");
});
