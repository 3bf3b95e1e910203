import { createHash } from "node:crypto";
import { decode } from "@toon-format/toon";
import { expect, test } from "vitest";
import { estimateTokens } from "../../src/memory/recall.js";
import { Vectors } from "../../src/memory/search/vectors.js";
import { contents, createMemoryWorld, note } from "../support/memory.js";

async function holding(...texts: string[]) {
  const memory = await createMemoryWorld().open();
  for (const text of texts) await memory.add(note(text));
  return memory;
}

test.each([
  ["周末我们去杭州西湖骑车", "西湖"],
  ["来週は京都でラーメンを食べます", "ラーメン"],
  ["We met at the Café Müller", "cafe muller"],
  ["I bought two bicycles", "buy a bicycle"],
  ["Ｆｕｌｌｗｉｄｔｈ letters", "fullwidth"],
  ["the model printed <|endoftext|> twice", "<|endoftext|>"],
  ["a party 🎉 on the roof", "party \ud83c"],
  ['he said "NEAR(x)" OR *', '"NEAR( OR *'],
])("%s is found by %s", async (text, query) => {
  const memory = await holding("今天下雨了", text, "nothing of the kind");
  expect(contents(await memory.search(query))[0]).toBe(text);
});

test("a superseded memory leaves search, and stays in history", async () => {
  const memory = await holding();
  const { cid } = await memory.add(note("I work at Northwind"));
  const newer = await memory.add(note("I moved to Contoso", { supersedes: cid }));
  expect(contents(await memory.search("where do I work?"))).toEqual(["I moved to Contoso"]);
  expect(contents(await memory.search("where do I work?", { history: true })).sort()).toEqual([
    "I moved to Contoso",
    "I work at Northwind",
  ]);
  await memory.forget(newer.cid);
  expect(contents(await memory.search("work"))).toEqual(["I work at Northwind"]);
});

test("an answer is found by its question, across memories of one session alone", async () => {
  const memory = await holding();
  await memory.add(note("How long have you had the dog?", { session: "a" }));
  await memory.add(note("Unrelated", { session: "b" }));
  await memory.add(note("Since May", { session: "a" }));
  expect(contents(await memory.search("dog"))).toEqual(["How long have you had the dog?", "Since May"]);
});

test("a name leads to a second hop", async () => {
  const memory = await holding(
    "My employer is Contoso",
    "Lunch was soup",
    "The office of Contoso lies in Oslo",
  );
  expect(contents(await memory.search("employer"))).toEqual([
    "My employer is Contoso",
    "The office of Contoso lies in Oslo",
  ]);
});

test("the speaker and the date that a question names come first, and filters hold", async () => {
  const memory = await holding();
  const said = [
    ["Buyer", "user", "2026-03-02"],
    ["Seller", "assistant", "2026-06-02"],
    ["Courier", "tool", "2026-09-02"],
  ];
  for (const [name, role, time] of said)
    await memory.add({ session: name, messages: [{ name, role, time, content: "The parcel is late" }] });
  const names = async (query: string, options = {}) =>
    (await memory.search(query, options)).map(({ name }) => name);
  expect((await names("What did the buyer say of the parcel?"))[0]).toBe("Buyer");
  expect((await names("the parcel in June 2026"))[0]).toBe("Seller");
  for (const filter of [
    { name: "Seller" },
    { role: "assistant" },
    { session: "Seller" },
    { since: "2026-04-01", until: "2026-07-01" },
  ])
    expect(await names("parcel", filter)).toEqual(["Seller"]);
  expect(await names("parcel", { limit: 2 })).toHaveLength(2);
  expect(await names("parcel", { minScore: 0.99 })).toEqual([]);
  await expect(memory.search("parcel", { limit: -1 })).rejects.toThrow("the limit");
});

test("a search sees what another process has just added and forgotten", async () => {
  const world = createMemoryWorld();
  const memory = await world.open();
  await memory.add(note("first kiwi"));
  expect(await memory.search("kiwi")).toHaveLength(1);
  const { cid } = await world.json("add", "second kiwi");
  expect(await memory.search("kiwi")).toHaveLength(2);
  await world.json("forget", cid);
  expect(contents(await memory.search("kiwi"))).toEqual(["first kiwi"]);
});

test("the stored index gives what a fresh one gives, and a damaged one is rebuilt", async () => {
  const world = createMemoryWorld();
  const memory = await world.open();
  for (let part = 0; part < 5; part++) {
    const messages = Array.from({ length: 1100 }, (_, n) => ({
      role: "user",
      content: `part${part} has word${n % 97}?`,
    }));
    await memory.add({ session: `s${part % 2}`, messages });
  }
  const fresh = await memory.search("part3 word5");
  expect(world.sql("SELECT first FROM segments")).toHaveLength(2);
  expect(await world.json("search", "part3 word5")).toEqual(fresh);
  world.sql("UPDATE segments SET sealed = x'00' WHERE first = 0");
  expect(await world.json("search", "part3 word5")).toEqual(fresh);
});

test.each(["text", "json", "toon"] as const)("recall as %s fits its budget", async (format) => {
  const memory = await holding(
    ...Array.from({ length: 30 }, (_, n) => `Tea, number ${n}:\n"西湖" ${"leaf ".repeat(n)}`),
  );
  for (const tokens of [100, 300, 1000]) {
    const recalled = await memory.recall("tea", { tokens, format });
    expect(estimateTokens(recalled)).toBeLessThanOrEqual(tokens);
    expect(estimateTokens(recalled)).toBeGreaterThan(tokens / 2);
    const body = recalled.split("\n").slice(2, -1).join("\n");
    if (format !== "text")
      expect((format === "json" ? JSON.parse : decode)(body)[0].text).toContain('\n"西湖"');
  }
  expect(await memory.recall("tea", { tokens: 5, format })).toBe("");
});

test("recall with no query gives the newest, and the command says that search is lexical", async () => {
  const world = createMemoryWorld();
  const memory = await world.open();
  for (const text of ["one", "two", "three \u001b[2J"]) await memory.add(note(text));
  const { stdout, stderr } = await world.memory(["recall", "--limit=2"]);
  expect(stdout).toMatch(
    /^<recalled-memories>\n.*\n.* user: two\n.* user: three \\u001b\[2J\n<\/recalled-memories>\n$/,
  );
  expect(stderr).toContain("lorica memory setup");
});

test("an index read back from its segments ranks as the one that was built", async () => {
  const world = createMemoryWorld();
  const built = await world.open();
  for (let part = 0; part < 5; part++) {
    const messages = Array.from({ length: 1100 }, (_, n) => ({
      role: "user",
      name: `Name${n % 3}`,
      content: `w${n % 7} w${(n * part) % 11} at Place${n % 500}`,
    }));
    await built.add({ session: `s${part % 2}`, messages });
  }
  const ask = (memory) =>
    Promise.all(["w3 w5", "Name1 w2", "Place77"].map((query) => memory.search(query, { limit: 40 })));
  const hits = await ask(built);
  expect(world.sql("SELECT first FROM segments")).toHaveLength(2);
  expect(hits.map(({ length }) => length)).toEqual([40, 40, 40]);
  expect(await ask(await world.open())).toEqual(hits);
});

test("among more vectors than are compared exactly, their signs keep the nearest", () => {
  const vectorOf = (seed: string) =>
    new Int8Array(createHash("shake256", { outputLength: 384 }).update(seed).digest());
  const vectors = new Vectors();
  for (let turn = 0; turn < 30_000; turn++) vectors.add(vectorOf(String(turn)));
  for (const turn of [0, 1234, 15_000, 29_999]) {
    const noise = vectorOf(`noise ${turn}`);
    const query = Float32Array.from(vectorOf(String(turn)), (value, at) => value + 2 * noise[at]);
    const candidates = vectors.candidates(query, new Uint8Array(30_000).fill(1));
    expect([candidates.length, candidates.includes(turn)]).toEqual([1000, true]);
  }
});
