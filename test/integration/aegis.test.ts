import { chmodSync, cpSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { computeCidV0 } from "../../src/memory/aegis/unixfs.js";
import { inLines, walletOf } from "../support/aegis.js";
import { createMemoryWorld } from "../support/memory.js";
import { SHARED_DATA } from "../support/peers.js";

const FIXTURE = join(SHARED_DATA, "aegis");
const expected = JSON.parse(readFileSync(join(FIXTURE, "expected.json"), "utf8"));
const wallet = walletOf(Buffer.from(expected.seed_hex, "hex"));

function withWallet() {
  const world = createMemoryWorld();
  world.write("id.json", wallet.file);
  const folder = join(world.workspace, "aegis");
  return {
    ...world,
    take: (from = folder) => ["import", "--aegis", from, "--wallet", "id.json"],
    copyFixture() {
      cpSync(FIXTURE, folder, { recursive: true });
      chmodSync(folder, 0o700);
    },
    put(text: string) {
      const file = wallet.envelope(text, "A_MESSAGE_OF_ONES_OWN");
      world.write(join(folder, computeCidV0(file)), file);
    },
  };
}

test("AegisMemory's own chain and profile come in with every line, once", async () => {
  const world = withWallet();
  expect(await world.json(...world.take(FIXTURE))).toEqual({ added: 5, known: 0, profiles: 1, troubles: [] });
  expect(await world.json(...world.take(FIXTURE))).toMatchObject({ added: 0, known: 5, profiles: 0 });
  const said = (messages) => messages.map(({ role, content }) => [role, content]);
  expect(
    (await world.json("export")).map(({ session = null, messages }) => [session, said(messages)]),
  ).toEqual(expected.memories.map(({ session_id, messages }) => [session_id, said(messages)]));
  const { contributions, achievements, communities, decrypted_text: original } = expected.profile;
  expect(await world.json("profile", "get", "1000001")).toMatchObject({
    score: 417,
    rank: 8,
    tier: "HARMONIC",
    contributions,
    achievements,
    communities,
    original,
  });
  expect((await world.json("search", "青竹酒店"))[0].content).toContain("青竹酒店");
});

test("a wrong wallet, a missing link or a changed file adds nothing, unless a part is asked for", async () => {
  const world = withWallet();
  world.copyFixture();
  const { cid } = expected.memories[1];
  const bytes = readFileSync(join(FIXTURE, cid));
  rmSync(join(world.workspace, "aegis", cid));
  expect(await world.refusal(world.take())).toContain(`${cid}: it is not in the folder`);
  world.write(`aegis/${cid}`, `${bytes}\n`);
  expect(await world.refusal(world.take())).toContain("do not match its CID");
  expect(
    await world.refusal([
      ...world.take(),
      "--wallet",
      world.write("other.json", walletOf(Buffer.alloc(32)).file),
    ]),
  ).toContain("no chain of wallet");
  expect(await world.texts()).toEqual([]);
  expect(await world.json(...world.take(), "--partial")).toMatchObject({
    added: 4,
    troubles: [expect.stringContaining(cid)],
  });
});

test("a memory that was edited and encrypted again fails its hash", async () => {
  const world = withWallet();
  world.put(expected.memories[0].decrypted_text.replace("Biscuit", "Crumpet"));
  expect(await world.refusal(world.take())).toContain("does not match its hash");
});

test("forks, the queue, and text that looks like the format itself all come in", async () => {
  const world = withWallet();
  world.put(inLines("[10:00:00] user: a log:\n[09:00:00] server: started\ndate: never", 1));
  world.put(
    inLines("[10:00:00] user: my list\n\ntags: milk, eggs", 1).replace("10:00:00.000", "11:00:00.000"),
  );
  const doc = { ...JSON.parse(expected.memories[0].decrypted_text), timestamp: "2026-03-02T00:00:00.000Z" };
  world.write(
    "aegis/queue.jsonl",
    `\ufeff${JSON.stringify({ type: "UPLOAD_MEMORY", payload: { doc } })}\r\n\r\n{"type":"ANCHOR_MEMORY","payload":{}}\r\n`,
  );
  await world.must(world.take());
  expect(await world.texts()).toEqual([
    expect.stringContaining("a log:\n[09:00:00] server: started\ndate: never"),
    "my list\n\ntags: milk, eggs",
    ...expected.memories[0].messages.map(({ content }) => content),
  ]);
});

test("a profile in the line format keeps its fields and its original", async () => {
  const world = withWallet();
  const original = [
    "@cyberdyne_profile_v2\nversion: 2\ncreated: 2026-02-01T00:00:00.000Z\nupdated: 2026-02-02T00:00:00.000Z",
    "# Identity\ntelegram: 42\nusername: test_user",
    "# Reputation\nscore: 120\nrank: 0\ntier: ATTUNING\nxp: 20/100",
    "# Contributions\n[builder]\n- A bot (120 pts)\n  what it does",
    "# Achievements\n- First",
  ].join("\n\n");
  world.put(original);
  await world.must(world.take());
  expect(await world.json("profile", "get", "42")).toMatchObject({
    score: 120,
    contributions: [{ name: "A bot", score: 120 }],
    achievements: ["First"],
    original,
  });
});
