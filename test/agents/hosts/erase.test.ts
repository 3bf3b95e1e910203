// What `erase` and `record.retention` do to the files that hosts keep, and to snapshots.
import { existsSync, readdirSync, readFileSync, renameSync, rmSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { SideStore } from "../../../src/ledger/side-store.js";
import { createHookWorld, eventOf } from "./support.js";

const DAY_MS = 86_400_000;
const idOf = (digit: number) => `${String(digit).repeat(8)}-0000-4000-8000-000000000000`;

/** Stand-ins for the hosts that run their last argument, after reporting a conversation as a real one does. */
function createWorld() {
  const world = createHookWorld({});
  Object.assign(world.env, { LORICA_AGENT: "a", ANTHROPIC_API_KEY: "made-up", OPENAI_API_KEY: "made-up" });
  for (const name of ["claude", "codex"])
    Object.assign(world.env, world.impostor(name, 'for last; do :; done; eval "$last"'));
  const commandOf = (host: string, digit: number, script: string) => {
    const report = `echo '${eventOf("Stop", { session_id: idOf(digit) })}' | lorica hook codex`;
    const folder = host === "claude" ? "~/.claude/projects/p" : "~/.codex/sessions/2027";
    return [
      host,
      `${report}; mkdir -p ${folder}; cd ${folder}; echo said >> ${idOf(digit)}.jsonl; ${script}`,
    ];
  };
  const folder = join(world.home, "agents/a");
  return {
    ...world,
    folder,
    async talk(host: string, digit: number, script = "", flags: string[] = []) {
      const result = await world.run(commandOf(host, digit, script), { flags });
      expect(result, result.stderr).toMatchObject({ code: 0 });
    },
    beginTalk: (host: string, digit: number, script: string) => world.begin(commandOf(host, digit, script)),
    /** The first character of each file's name. */
    files: () =>
      readdirSync(join(folder, "hosts"), { recursive: true, withFileTypes: true })
        .flatMap((entry) => (entry.isDirectory() ? [] : entry.name[0]))
        .sort()
        .join(""),
    runs: async () =>
      (await world.entries()).flatMap(({ kind, record }) => (kind === "open" ? record.id : [])),
    /** As if the retention of that run had passed. */
    expire(run: string) {
      const notes = join(folder, "retention");
      const name = readdirSync(notes).find((each) => each.startsWith(run)) ?? "";
      expect(Number(name.split(".")[1]) - Date.now()).toBeGreaterThan(29 * DAY_MS);
      renameSync(join(notes, name), join(notes, `${run}.1.json`));
    },
  };
}

test("a run's conversations go, and those of a run beside it stay", async () => {
  const world = createWorld();
  const first = world.beginTalk("claude", 1, `echo ready; read line; echo more >> ${idOf(1)}.jsonl`);
  await first.until("ready");
  await world.talk(
    "claude",
    2,
    `mkdir -p ${idOf(2)}/tool-results memory; echo x > ${idOf(2)}/tool-results/r; echo x > memory/M`,
  );
  first.child.stdin.end("\n");
  await world.wardensGone();
  await world.talk("claude", 3);
  expect(world.files()).toBe("123Mr");

  const [, second = ""] = await world.runs();
  const output = await world.operate("erase", "--run", second);
  expect(output).toContain("2 files of hosts' conversations");
  expect(output).toContain("the hosts' own memory files");
  expect(world.files()).toBe("13M");
  await world.operate("erase", "--before", "1d");
  expect(world.files()).toBe("13M");
  await world.operate("erase", "--all");
  expect(world.files()).toBe("M");
});

test("a run of version 0.1, which left no note, is matched by time", async () => {
  const world = createWorld();
  await world.talk("claude", 1);
  await world.talk("claude", 2);
  rmSync(join(world.folder, "retention"), { recursive: true });
  await world.operate("erase", "--run", (await world.runs())[0] ?? "");
  expect(world.files()).toBe("2");
});

test("a live run keeps what it uses, and the shared databases go once it has ended", async () => {
  const world = createWorld();
  await world.talk("codex", 1, "echo first > ~/.codex/databases/state");
  const live = world.beginTalk("codex", 2, "echo ready; read line; cat 2* ~/.codex/databases/state");
  await live.until("ready");
  const { left } = JSON.parse(await world.operate("erase", "--all", "--json"));
  expect(left).toContainEqual(expect.objectContaining({ kind: "live-run", run: (await world.runs())[1] }));
  expect(world.files()).toBe("2s");
  live.child.stdin.end("\n");
  await live.until("said\nfirst");
  await world.wardensGone();
  await world.sh("true");
  expect(world.files()).toBe("2");
});

test("links, locked folders, odd names and deep nesting neither steer the removal nor stop it", async () => {
  const world = createWorld();
  const victim = world.write(join(world.root, "outside/keep.txt"), "mine");
  const nest = `node -e 'for (let i = 0; i < 60; i++) { fs.mkdirSync("d".repeat(100)); process.chdir("d".repeat(100)); } fs.writeFileSync("deep", "x")'`;
  await world.talk(
    "claude",
    1,
    `ln -s ${world.root}/outside folder; ln -s ${victim} file; mkfifo pipe; echo x > "$(printf '\\377')"; ${nest}
     touch -d 2099-01-01 future; mkdir -p locked/in; echo x > locked/in/f; chmod 500 locked/in; chmod 0 locked`,
  );
  await world.operate("erase", "--all");
  expect(world.files()).toBe("");
  expect(readFileSync(victim, "utf8")).toBe("mine");
  await world.talk("claude", 2);
  expect(world.files()).toBe("2");
});

test("conversations and snapshots expire with their run, and a resumed conversation with its last run", async () => {
  const world = createWorld();
  const secret = world.write("draft.txt", "an old draft");
  await world.talk("claude", 1, "", ["--snapshot"]);
  rmSync(secret);
  await world.talk("claude", 2, "", ["--snapshot"]);
  await world.talk("claude", 2, "", ["--snapshot"]);
  const [first = "", second = "", third = ""] = await world.runs();
  expect(world.stored("an old draft")).toHaveLength(1);
  world.expire(first);
  world.expire(second);
  world.setPolicy({ record: { retention: "1s" } }); // Another run's retention does not count for them.
  await world.sh("true");
  expect(world.files()).toBe("2");
  expect(world.stored("an old draft")).toEqual([]);
  expect((await world.lorica(["diff", "--run", second])).stderr).toContain("has no snapshot");
  await world.operate("diff", "--run", third);
});

test("what version 0.1 left expires by its age, after a week of warnings", async () => {
  const world = createWorld();
  await world.talk("claude", 1, "touch -d '40 days ago' 1*", ["--snapshot"]);
  await world.talk("claude", 2);
  const [first] = await world.runs();
  const old = new Date(Date.now() - 40 * DAY_MS);
  for (const part of ["before", "after"])
    utimesSync(join(world.folder, `snapshots/${first}.${part}.json`), old, old);
  const notes = join(world.folder, "retention");
  rmSync(notes, { recursive: true });
  expect((await world.sh("true")).stderr).toContain("older than record.retention");
  expect(world.files()).toBe("12");
  expect(existsSync(join(world.folder, `snapshots/${first}.before.json`))).toBe(true);

  utimesSync(join(notes, "first-sweep"), old, old);
  const reminder = readdirSync(notes).find((name) => name.startsWith("unnoted")) ?? "";
  renameSync(join(notes, reminder), join(notes, "unnoted.1.json"));
  expect((await world.sh("true")).stderr).not.toContain("record.retention");
  expect(world.files()).toBe("2");
  expect(existsSync(join(world.folder, `snapshots/${first}.before.json`))).toBe(false);
  expect(readdirSync(notes).sort()).toEqual(["first-sweep", expect.stringMatching(/^unnoted\./)]);
});

test("the retention of a run that was cut short counts from its last record, and not from its start", async () => {
  const world = createWorld();
  await world.talk("claude", 1, "", ["--snapshot"]);
  const [run = ""] = await world.runs();
  world.expire(run);
  const note = join(world.folder, `retention/${run}.1.json`);
  world.write(note, JSON.stringify({ ...JSON.parse(readFileSync(note, "utf8")), endedMs: undefined }));
  await world.sh("true");
  expect(world.files()).toBe("1");
  expect(existsSync(join(world.folder, `snapshots/${run}.before.json`))).toBe(true);
  world.expire(run);
  await world.sh("true");
  expect(world.files()).toBe("");
});

test("erasing a run names what it hid in a backdated file, and erasing all leaves no folder's name", async () => {
  const world = createWorld();
  await world.talk("claude", 1, "echo x > hidden; touch -d 2001-01-01 hidden; mkdir -p ../private-words/in");
  const { left } = JSON.parse(await world.operate("erase", "--run", "last", "--json"));
  expect(left).toContainEqual(expect.objectContaining({ kind: "conversations" }));
  await world.operate("erase", "--all");
  expect(readdirSync(join(world.folder, "hosts"), { recursive: true }).join()).not.toMatch(/private|hidden/);
});

test("forget names the conversations and the kept text that it leaves", async () => {
  const world = createWorld();
  await world.talk(
    "claude",
    1,
    `echo '${eventOf("UserPromptSubmit", { prompt: "I keep bees" })}' | lorica hook codex`,
  );
  const output = await world.operate("memory", "forget", "--session", "one");
  expect(output).toMatch(/Forgot 1 memory.*kept text.*conversations: lorica erase/s);
});

test("erase names a host that kept its conversations outside Lorica", async () => {
  const world = createWorld();
  await world.hook(eventOf("Stop"), "codex");
  expect(await world.operate("erase", "--all")).toContain("what codex saved when it ran without the sandbox");
});

test("text that expired or was erased is in no page of the database and not in its log", async () => {
  const { folder, stored } = createWorld();
  const texts = new SideStore(folder);
  onTestFinished(() => {
    texts.close();
    vi.restoreAllMocks();
  });
  const start = Date.now();
  let seed = 1;
  const random = () => {
    seed = (seed * 48271) % 2147483647;
    return seed / 2147483647;
  };
  // Rows of mixed sizes and lives make SQLite move some between pages, which leaves copies.
  for (let day = 1; day <= 4; day++) {
    for (let call = 0; call < 400; call++) {
      const days = 1 + Math.floor(random() * 4);
      const text = `day-${day - 1 + days}-`.repeat(1 + Math.floor(random() ** 3 * 400));
      await texts.keep(text, { run: "r", call: `${call}`, retentionMs: days * 2 * DAY_MS });
    }
    vi.spyOn(Date, "now").mockReturnValue(start + day * 2 * DAY_MS + day * 600_000);
    await texts.purgeExpired();
    expect(stored(`day-${day}-`)).toEqual([]);
  }
  expect(stored("day-5-")).not.toEqual([]);
  await texts.erase({});
  expect(stored("day-")).toEqual([]);
});
