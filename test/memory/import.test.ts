import { existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { contents, createMemoryWorld, note } from "../support/memory.js";

const CHAT = [
  { role: "user", content: "Where is 西湖?", timestamp: 1_780_000_000 },
  { role: "assistant", content: [{ type: "text", text: "In Hangzhou." }, { type: "image" }] },
  { type: "summary", summary: "bookkeeping" },
  {
    type: "user",
    sessionId: "other",
    timestamp: "2026-05-01T11:30:00+0200",
    message: { role: "user", content: "Thanks" },
  },
].map((entry) => JSON.stringify(entry));

test.each([
  ["clean", `${CHAT.join("\n")}\n`],
  ["with a byte-order mark, CRLF and blank lines", `\ufeff${CHAT.join("\r\n\r\n")}`],
  ["as an array", `[\n${CHAT.join(",\n")}\n]`],
])("a chat %s is imported, once", async (_, text) => {
  const world = createMemoryWorld();
  const path = world.write("my chat.jsonl", text);
  expect(await world.json("import", path)).toEqual({ added: 2, known: 0 });
  expect(await world.json("import", path)).toEqual({ added: 0, known: 2 });
  expect(await world.json("export")).toMatchObject([
    {
      session: "my chat.jsonl",
      messages: [
        { content: "Where is 西湖?", time: "2026-05-28T20:26:40.000Z" },
        { content: "In Hangzhou." },
      ],
    },
    { session: "other", messages: [{ content: "Thanks", time: "2026-05-01T09:30:00.000Z" }] },
  ]);
});

test.each([
  [`${CHAT[0]}\n{"role": "user", "content": "private`, "line 2 is not JSON"],
  [`${CHAT[0]}\n\n{"role": "user"}`, "line 3: a message needs a `role` and a `content`"],
  [
    `${CHAT[0]}\n{"role": "user", "content": "private", "time": "01/02/2026"}`,
    "line 2: the time of the message is not a time",
  ],
  [Buffer.from(`\ufeff${CHAT[0]}`, "utf16le"), "not UTF-8"],
  ["\n", "no message or note"],
])("a bad file names its fault, quotes nothing and adds nothing: %#", async (text, fault) => {
  const world = createMemoryWorld();
  const { code, stderr } = await world.memory(["import", world.write("bad.jsonl", text)]);
  expect([code, stderr]).toEqual([2, expect.stringContaining(fault)]);
  expect(stderr).not.toContain("private");
  expect(existsSync(world.home)).toBe(false);
});

test("notes keep every line, split at headings but not in code, and take their day from their name", async () => {
  const world = createMemoryWorld();
  const passages = [
    "# Garden\n\n## Roses\nPrune in March.\n\n```sh\n# not a heading\n```",
    "## Beans\n  - sow in May",
  ];
  world.write("notes/daily/2026-05-01.md", passages.join("\n\n").replaceAll("\n", "\r\n"));
  world.write("notes/.trash/old.md", "thrown away");
  await world.json("import", "notes");
  const [{ session, messages }, ...others] = await world.json("export");
  expect([session, contents(messages), messages[0].time, others]).toEqual([
    "daily/2026-05-01.md",
    passages,
    "2026-05-01T00:00:00.000Z",
    [],
  ]);
});

test("a chat that no block can hold is split, and loses nothing", async () => {
  const world = createMemoryWorld();
  const texts = Array.from({ length: 30 }, (_, n) => `${n} ${"語".repeat(30_000)}`);
  await world.json(
    "import",
    world.write("long.jsonl", texts.map((content) => JSON.stringify({ role: "user", content })).join("\n")),
  );
  expect((await world.json("export")).flatMap(({ messages }) => contents(messages))).toEqual(texts);
});

test("an export moves to another agent with its history and expiry", async () => {
  const world = createMemoryWorld();
  const { cid } = await world.json("add", "I work at Northwind");
  await world.json("add", "I moved to Contoso", "--supersedes", cid, "--expires", "7d");
  await world.memory(["export", "--out", "all.json"]);
  await world.json("import", "all.json", "--agent", "b");
  const [mine, theirs] = [await world.json("export"), await world.json("export", "--agent", "b")];
  expect(theirs).toEqual([
    { ...mine[0], cid: theirs[0].cid },
    { ...mine[1], cid: theirs[1].cid, supersedes: [theirs[0].cid], expires: expect.any(String) },
  ]);
});

test("in the page, text stays text", async () => {
  const world = createMemoryWorld();
  const hostile = `"><script>alert(1)</script><img src=x onerror='alert(2)'>`;
  await (await world.open()).add({
    ...note(hostile),
    session: hostile,
    messages: [{ role: hostile, content: hostile }],
  });
  expect((await world.memory(["view"])).code).toBe(0);
  const path = join(world.workspace, "memories.html");
  const page = readFileSync(path, "utf8");
  expect(page).not.toMatch(/<script|<img/);
  expect(page.match(/&#60;script&#62;alert\(1\)/g)).toHaveLength(3);
  expect(statSync(path).mode & 0o077).toBe(0);
});

test("the same words on another day are another memory, and an expiry may be in seconds", async () => {
  const world = createMemoryWorld();
  for (const time of ["2026-01-01", "2026-01-02"]) {
    const chat = { session: "s", expires: 9e9, messages: [{ role: "user", content: "took my pills", time }] };
    await world.must(["import", world.write("chat.jsonl", JSON.stringify(chat))]);
  }
  expect(await world.texts()).toHaveLength(2);
});

test.each(["time", "id", "name", "content"])(
  "a %s that is nested very deep is refused in plain words",
  async (field) => {
    const world = createMemoryWorld();
    const deep = `${"[".repeat(20_000)}${"]".repeat(20_000)}`;
    world.write("chat.json", `[{"role": "user", "content": "tea", "${field}": ${deep}}]`);
    expect(await world.refusal(["import", "chat.json"])).not.toContain("call stack");
  },
);
