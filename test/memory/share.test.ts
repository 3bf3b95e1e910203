import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { loadVaultIdentity } from "../../src/memory/custody/identity.js";
import { VaultRecords } from "../../src/memory/records.js";
import { contents, createMemoryWorld } from "../support/memory.js";

async function twoVaults() {
  const world = createMemoryWorld();
  const { cid } = await world.json("add", "The launch is in March", "--session", "plan");
  const other = (await world.json("add", "My salary is private")).cid;
  const [a, b] = [await world.card("a"), await world.card("b")];
  const token = () => JSON.parse(readFileSync(join(world.workspace, "token"), "utf8"));
  return {
    ...world,
    cid,
    other,
    a,
    b,
    token,
    take: (agent = "b") => ["import", "--token", "token", "--agent", agent],
  };
}

test("a grant's scope bounds the tokens, and what arrives keeps its provenance and is marked untrusted", async () => {
  const world = await twoVaults();
  const { a, b, cid } = world;
  expect(await world.refusal(["share", cid, "--to", b])).toContain("has no grant");
  await world.must(["grant", "b.card", "--session", "plan", "--expires", "30d"]);
  expect(await world.json("grants")).toMatchObject([{ to: b, session: "plan", expires: expect.any(String) }]);
  expect(await world.refusal(["share", world.other, "--to", b])).toContain("has no grant");
  await world.must(["share", "--all", "--to", b, "--out", "token"]);
  expect(JSON.stringify(world.token())).not.toContain("March");

  await world.must(["add", "Our launch party", "--agent", "b"]);
  expect(await world.json(...world.take(), "--from", "a.card")).toEqual({ added: 1, known: 0 });
  expect(await world.json(...world.take())).toEqual({ added: 0, known: 1 });
  const memory = await world.open("b");
  expect(await memory.search("launch")).toHaveLength(2);
  expect(await memory.search("launch", { from: a })).toMatchObject([
    { content: "The launch is in March", from: { id: a, cid } },
  ]);
  for (const format of ["text", "json", "toon"] as const)
    expect((await memory.recall("launch", { format })).match(/untrusted/g), format).toHaveLength(1);

  await world.must(["export", "--agent", "b", "--out", "all.json"]);
  await world.must(["import", "all.json", "--agent", "c"]);
  expect(await world.must(["recall", "March", "--agent", "c"])).toContain(`untrusted: shared by ${a}`);
  const [{ cid: theirs }] = await memory.search("March");
  expect(await world.refusal(["share", theirs, "--to", "a.card", "--grant", "--agent", "b"])).toContain(
    "cannot share it with others",
  );
});

test("a token opens for its recipient alone, unchanged, and in its sender's name", async () => {
  const world = await twoVaults();
  await world.must(["share", world.cid, "--to", "b.card", "--grant", "--expires", "1d", "--out", "token"]);
  const { signature, format, version, ...body } = world.token();
  await world.card("c");
  expect(await world.refusal(world.take("c"))).toContain(`is for ${world.b}`);
  expect(await world.refusal([...world.take(), "--from", "c.card"])).toContain(`is from ${world.a}`);
  world.write(
    "token",
    JSON.stringify({ signature, format, version, ...body, expires: "2999-01-01T00:00:00.000Z" }),
  );
  expect(await world.refusal(world.take())).toContain("does not match its signature");

  const records = new VaultRecords({ home: world.home, agent: "c" });
  onTestFinished(() => records.close());
  const thief = await loadVaultIdentity(records);
  world.write("token", JSON.stringify(thief.sign(format, { ...body, from: thief.card })));
  expect(await world.refusal(world.take())).toContain("holds no key");
  expect(await world.texts({}, "b")).toEqual([]);
});

test("revoking stops new tokens, and not one that was made", async () => {
  const world = await twoVaults();
  await world.must(["share", world.cid, "--to", "b.card", "--grant", "--out", "token"]);
  expect((await world.memory(["revoke", world.b])).stderr).toContain("still open");
  expect(await world.json("grants")).toEqual([]);
  expect(await world.refusal(["share", world.cid, "--to", world.b])).toContain("has no grant");
  world.write("token", `\ufeff${JSON.stringify(world.token(), null, 2).replaceAll("\n", "\r\n")}`);
  await world.must(world.take());
  expect(contents(await world.json("search", "launch", "--agent", "b"))).toEqual(["The launch is in March"]);
  expect(await world.json("verify")).toMatchObject({ valid: true });
});

test("at its expiry the grant, the token and the recipient's copy all end", async () => {
  const world = await twoVaults();
  await world.must(["share", world.cid, "--to", "b.card", "--grant", "--expires", "15s", "--out", "token"]);
  await world.must(world.take());
  await sleep(Date.parse(world.token().expires) - Date.now() + 10);
  expect(await world.texts({}, "b")).toEqual([]);
  expect(await world.refusal(world.take())).toContain("expired");
  expect(await world.json("grants")).toEqual([]);
});

test("--all leaves out what was superseded, and a token for a new term is not taken for the old", async () => {
  const world = await twoVaults();
  await world.json("add", "The launch is in May", "--session", "plan", "--supersedes", world.cid);
  for (const term of ["1d", "30d"]) {
    await world.must(["grant", "b.card", "--session", "plan", "--expires", term]);
    await world.must(["share", "--all", "--to", world.b, "--out", "token", "--force"]);
    await world.must(world.take());
  }
  expect(await world.texts({}, "b")).toEqual(Array(2).fill("The launch is in May"));
});
