import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { scriptedServer } from "../schema/scripted-server.js";
import { serveChat, textOf } from "../support/chat.js";
import { watch } from "../support/confined.js";
import { settled, story } from "../support/hosted.js";
import { KEY } from "../support/models.js";
import { PEERS } from "../support/peers.js";
import { createWardedWorld, said } from "../support/warded.js";
import { CLI, PROJECT } from "../support/world.js";

const VENV = join(realpathSync(PEERS), "litellm");
const PYTHON = join(VENV, "bin/python");
const EXAMPLE = join(PROJECT, "examples/litellm_agent.py");
let installed = "";
let env: Record<string, string> = {};

/** What Python needs to see of the machine in a sandbox. */
const reading = () =>
  [VENV, installed, EXAMPLE, join(realpathSync(PYTHON), "../..")].flatMap((path) => ["--allow-read", path]);

beforeAll(() => {
  installed = mkdtempSync(join(tmpdir(), "lorica-python-"));
  const into = [
    "--quiet",
    "--no-cache",
    "--offline",
    "--no-build-isolation",
    "--python",
    PYTHON,
    "--target",
    installed,
  ];
  execFileSync(join(VENV, "bin/uv"), ["pip", "install", ...into, join(PROJECT, "python")]);
  mkdirSync(join(installed, "bin"));
  symlinkSync(CLI, join(installed, "bin/lorica"));
  env = {
    PATH: `${installed}/bin:${process.env.PATH}`,
    PYTHONPATH: installed,
    LITELLM_LOCAL_MODEL_COST_MAP: "True",
    LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS: "True",
    LITELLM_MODE: "PRODUCTION", // Or it would look for a .env file.
  };
  return () => rmSync(installed, { recursive: true });
});

test("the example has one call allowed and one refused, and recalls the turn under `lorica run`", async () => {
  const chat = await serveChat({ read_file: { name: "notes.txt" }, remove_file: { name: "notes.txt" } });
  const world = createWardedWorld();
  const notes = world.write("notes.txt", "buy oolong");
  world.write("lorica.yaml", "tools: { deny: [remove_file] }");
  await world.operate("policy", "trust");
  const first = await world.exec(PYTHON, [EXAMPLE, "My parrot is called Quill. Tidy my notes."], {
    env: { ...env, ...chat.env },
  });
  expect(first).toMatchObject({ code: 0, stderr: "" });
  expect(first.stdout).toMatch(/buy oolong\nLorica refused this call: .*tools.deny: remove_file/);
  expect(existsSync(notes)).toBe(true);
  const turn = [
    "lorica__memory_recall: success",
    "gpt-4o-mini: success",
    "read_file: success",
    "remove_file: refused by tools.deny: remove_file",
    "gpt-4o-mini: success",
    "lorica__memory_add: success",
  ];
  expect(story(await settled(world))).toEqual(turn);

  world.setPolicy({ tools: { deny: ["remove_file"] }, network: { allow: [chat.host] } });
  const variables = Object.entries({ ...env, ...chat.env }).map(([name, value]) => `${name}=${value}`);
  const command = ["env", ...variables, PYTHON, EXAMPLE, "What is my parrot called?"];
  const second = await world.run(command, { flags: reading() });
  expect(second, second.stderr).toMatchObject({ code: 0 });
  expect(chat.requests[2]?.messages.map(textOf)[0]).toMatch(/<recalled-memories>.*Quill.*parrot called\?/s);
  const entries = await settled(world, 2);
  expect(story(entries.filter(({ confined }) => confined))).toEqual(turn);
});

test("each kind of call is sealed once, and a refused one does not go out", async () => {
  const chat = await serveChat();
  const priced = ["sync*", "async*", "threads", "tasks", "forked", "fails", "breaks", "stalls"];
  const world = createWardedWorld({
    budgets: { cost: 100 },
    prices: Object.fromEntries(priced.map((name) => [name, { input: 1, output: 1 }])),
    record: { prompts: true },
    containment: { mode: "report" },
  });
  const script = join(PROJECT, "test/integration/litellm_calls.py");
  const result = await world.exec(PYTHON, [script, world.policy], { env: { ...env, ...chat.env } });
  expect(result, result.stderr).toMatchObject({ code: 0 });
  const [seen] = said(result.stdout);
  const reason = "Lorica refused this call: this model has no price";
  expect(seen).toMatchObject({
    "sync refused": expect.stringContaining(`CallStopped: ${reason}`),
    "sync stream refused": expect.stringContaining(`CallStopped: ${reason}`),
    "sync embedding refused": expect.stringContaining(`CallStopped: ${reason}`),
    "sync responses refused": expect.stringMatching(`^PermissionDeniedError: .*${reason}`),
    "async refused": expect.stringContaining(`CallRefused: ${reason}`),
    "router refused": expect.stringContaining(`CallRefused: ${reason}`),
    "sync fails": expect.stringContaining(KEY),
  });

  const times = (count: number, name: string) => Array<string>(count).fill(name);
  const kinds = ["stream", "responses", "responses-stream", "embedding", "last"];
  const answered = [
    ...["sync", "sync-unlogged", "forked", "async-fallback", "async-cached"],
    ...kinds.flatMap((kind) => [`sync-${kind}`, `async-${kind}`]),
    ...times(16, "threads"),
    ...times(16, "tasks"),
  ];
  const failed = [...times(3, "fails"), ...times(2, "breaks"), ...times(2, "stalls")];
  expect(chat.requests.map(({ model }) => model).sort()).toEqual([...answered, ...failed].sort());
  const entries = await settled(world, 2);
  expect(story(entries).sort()).toEqual(
    [
      ...[...answered, "async-cached"].map((name) => `${name}: success`),
      ...failed.map((name) => `${name}: ${name === "stalls" ? "unknown" : "failure"}`),
      ...times(6, "unpriced: refused by prices"),
    ].sort(),
  );
  const counted = entries.flatMap(({ model, usage }) =>
    usage?.input ? `${model} ${usage.input} ${usage.cacheRead} ${usage.output}` : [],
  );
  expect(counted.sort()).toEqual(
    answered.map((name) => `${name} ${name.endsWith("embedding") ? "100 0 0" : "100 40 20"}`).sort(),
  );
  expect(world.stored("hello sync-stream")).not.toEqual([]);
  expect([...world.stored(KEY), ...world.stored("violet-header")]).toEqual([]);
});

test("a call to Anthropic is priced as a route would price it", async () => {
  const usage = {
    input_tokens: 1000,
    output_tokens: 100,
    cache_creation_input_tokens: 10_000,
    cache_creation: { ephemeral_1h_input_tokens: 10_000, ephemeral_5m_input_tokens: 0 },
    server_tool_use: { web_search_requests: 2 },
    speed: "fast",
  };
  const content = [{ type: "text", text: "Noon." }];
  const model = "claude-opus-5";
  const { url } = await scriptedServer({
    id: "m",
    type: "message",
    role: "assistant",
    model,
    content,
    stop_reason: "end_turn",
    usage,
  });
  const world = createWardedWorld();
  const script = `
import asyncio, litellm
from lorica.litellm import LoricaCallback
litellm.callbacks = [LoricaCallback()]
asked = [{"role": "user", "content": "When?"}]
asyncio.run(litellm.acompletion("anthropic/${model}", asked, api_base="${url}", api_key="made-up", speed="fast"))`;
  const result = await world.exec(PYTHON, ["-c", script], { env });
  expect(result, result.stderr).toMatchObject({ code: 0 });
  // Twice (1,000 at $5, 10,000 at $10 and 100 at $25 a million), and two searches at a cent each.
  expect((await settled(world)).find(({ kind }) => kind === "outcome").usage).toMatchObject({
    cacheWriteHour: 10_000,
    searches: 2,
    tier: "fast",
    cost: 0.235,
  });
});

describe("the client under the callback", () => {
  const HOST = `
import asyncio, os, sys, time
from lorica import LoricaError
from lorica._host import Host
def attempt(call):
    try: print(call(), flush=True)
    except LoricaError as error: print(*str(error).splitlines(), flush=True)
`;

  test("lets the event loop turn while a tool is held, and seals a tool's failure", async () => {
    const world = createWardedWorld({ tools: { ask: ["deploy"] } });
    const script = `${HOST}
@Host("test", policy=sys.argv[1]).tool
async def deploy(to, force=False):
    raise OSError("no route to " + to)
async def main():
    held = asyncio.create_task(deploy("live"))
    await asyncio.sleep(0)
    print("turning", flush=True)
    print(await asyncio.gather(held, return_exceptions=True))
asyncio.run(main())`;
    const run = watch(world.start(PYTHON, ["-c", script, world.policy], { env }));
    await run.until("turning");
    expect(await world.waiting()).toMatchObject([{ arguments: { to: "live", force: false } }]);
    await world.operate("approve");
    expect(await run.done).toMatchObject({ code: 0, stdout: expect.stringContaining("no route to live") });
    expect(story(await settled(world))).toEqual(["deploy: failure"]);
  });

  test("says what is wrong, acts only on a verdict, and starts again once it is fixed", async () => {
    const world = createWardedWorld();
    world.write("lorica.yaml", "tools: { allow: [build] }");
    const script = `${HOST}
attempt(lambda: Host("test", command="no-such-lorica"))
host = Host("test")
@host.tool
def build(jobs=1): return "built"
attempt(build)
os.system("lorica policy trust > /dev/null 2>&1")
attempt(build)
attempt(lambda: build(float("nan")))
attempt(lambda: host.recall("anything", session=None))`;
    expect((await world.exec(PYTHON, ["-c", script], { env })).stdout.trim().split("\n")).toEqual([
      expect.stringMatching(/'no-such-lorica' was not found; .*PATH/),
      expect.stringContaining("lorica policy trust"),
      "built",
      expect.stringContaining("cannot be put to the gate"),
      expect.stringMatching(/refused.*session/),
    ]);
  });

  test("sends numbers with all their digits, and sets with their members", async () => {
    const rules = "permit (principal, action, resource) when { context.args.ticket == 1234567890123456789 };";
    const world = createWardedWorld({ tools: { rules } });
    const script = `${HOST}
@Host("test", policy=sys.argv[1]).tool
def close(ticket, weight=1.0, tags=frozenset(["old"])): return ticket + 1
print(close(1234567890123456789))
print(close(1234567890123456788))`;
    const { stdout } = await world.exec(PYTHON, ["-c", script, world.policy], { env });
    expect(stdout).toMatch(/^1234567890123456790\nLorica refused/);
    const log = await world.operate("log", "--verbose");
    expect(log).toContain('{"ticket":1234567890123456789,"weight":1.0,"tags":["old"]}');
    expect(log).toContain("1234567890123456790");
  });

  test("answers heartbeats while the program sleeps", async () => {
    const world = createWardedWorld({ containment: { heartbeat: "3s" } });
    const script = `${HOST}\nhost = Host("test")\ntime.sleep(3.5)`;
    const result = await world.run(["env", `PYTHONPATH=${installed}`, PYTHON, "-c", script], {
      flags: reading(),
    });
    expect(result, result.stderr).toMatchObject({ code: 0 });
    expect(await world.findings()).toEqual([]);
  });
});
