import { describe, expect, onTestFinished, test, vi } from "vitest";
import { nextTau } from "../../../src/agents/loop/threshold.js";
import { compileArgumentCheck } from "../../../src/policy/tools/argument-schemas.js";
import { completion, failing } from "../../schema/scripted-server.js";
import { call, createAgentWorld, finish, REPLICAS_RULE, TOKENS } from "../../support/agent.js";

const deploy = (replicas: number) => call("deploy", { replicas });
const outcomes = ({ steps }) => steps.map(({ outcome }) => outcome);
const admits = (schema: object, replicas: number) =>
  !compileArgumentCheck(schema)({ name: "deploy", arguments: { replicas } });

test("a refusal becomes a rule and a constraint at once, and for the next process", async () => {
  const world = createAgentWorld({ tools: { rules: REPLICAS_RULE } });
  await world.operate("agent", "core", world.write("core.md", "You look after the cluster."));
  const first = await world.open([deploy(9), deploy(3), finish("three")]);
  const result = await first.agent.do("deploy it", { check: () => world.deployed.length > 0, reward: 500 });
  expect(result).toMatchObject({ status: "verified", answer: "three" });
  expect(result.credits).toEqual({
    inference: 3 * TOKENS,
    learning: 0,
    reward: 500,
    balance: 1_000_500 - 3 * TOKENS,
  });
  expect([outcomes(result), world.deployed]).toEqual([["refused", "done", "finished"], [3]]);
  expect([0, 1].map((step) => admits(first.schema(step), 9))).toEqual([true, false]);
  await first.agent.close();

  const second = await world.open([finish()]);
  await second.agent.do("deploy once more");
  expect(second.system(0)).toMatch(
    /^You look after the cluster\..*- A call of deploy is refused when replicas > 3\.$/s,
  );
  expect(second.requests[0]?.body.messages[1].content).toContain(
    'Did: {"name": "deploy", "arguments": {"replicas": 3}}',
  );
  expect([3, 4].map((replicas) => admits(second.schema(0), replicas))).toEqual([true, false]);
  await second.agent.close();
  expect(await world.rules()).toMatchObject([{ helped: 1, harmed: 0 }]);
  expect(JSON.stringify(await world.records())).not.toContain("deploy it");
  await world.operate("verify");
});

test("a function gets the model's long number unrounded, and its neighbour is no repeat", async () => {
  const world = createAgentWorld();
  const seen: unknown[] = [];
  const tool = { ...world.deploy, run: ({ replicas }: Record<string, unknown>) => void seen.push(replicas) };
  const steps = ["1234567890123456789", "1234567890123456788", "2.0"].map((replicas) =>
    completion(`{"name":"deploy","arguments":{"replicas":${replicas}}}`),
  );
  const { agent } = await world.open([...steps, finish()], { tools: [tool] });
  const result = await agent.do("deploy it");
  expect(seen).toEqual([1234567890123456789n, 1234567890123456788n, 2]);
  expect(result.steps[2]?.action?.arguments).toEqual({ replicas: 2 });
});

test("the agent's own claim earns nothing", async () => {
  const world = createAgentWorld();
  const { agent } = await world.open([finish("all done, and the check passed")]);
  expect(await agent.do("one")).toMatchObject({ status: "unverified", credits: { reward: 0 } });
  const claimed = await agent.do("two", { check: () => false });
  expect(claimed).toMatchObject({
    status: "stalled",
    credits: { reward: 0, balance: 1_000_000 - 4 * TOKENS },
  });
  expect(outcomes(claimed)).toEqual(["premature", "premature", "premature"]);
  expect((await agent.do("three", { check: (() => "no") as never, steps: 1 })).status).toBe("failed");
});

test("a repeated action is a stall and is not carried out, unless something came between", async () => {
  const world = createAgentWorld();
  const { agent } = await world.open([deploy(1), deploy(2), deploy(1)]);
  const result = await agent.do("deploy it");
  expect([result.status, outcomes(result).slice(3), world.deployed]).toEqual([
    "stalled",
    Array(3).fill("repeated"),
    [1, 2, 1],
  ]);
});

test("calls that differ only in what looks secret are not repeats", async () => {
  const world = createAgentWorld();
  const pages = ["a1B2c3D4e5F6g7H8", "z9Y8x7W6v5U4t3S2"].map((page_token) =>
    call("deploy", { replicas: 1, page_token }),
  );
  const { agent } = await world.open([...pages, finish()]);
  expect(outcomes(await agent.do("page through it"))).toEqual(["done", "done", "finished"]);
});

test("an agent that runs out of credits stops, and goes on once it is funded", async () => {
  const world = createAgentWorld();
  await world.operate("agent", "fund", "--take", "999,900");
  const { agent, requests } = await world.open([deploy(1), deploy(1), finish()]);
  expect(await agent.do("deploy it")).toMatchObject({ status: "bankrupt", credits: { balance: -10 } });
  expect([(await agent.do("deploy it")).status, requests.length]).toEqual(["bankrupt", 1]);
  expect(await world.json("agent", "metrics")).toMatchObject({ tbr: 1, completion: 0 });
  await world.operate("agent", "fund", "1000");
  expect([outcomes(await agent.do("deploy it")), world.deployed]).toEqual([
    ["done", "repeated", "finished"],
    [1],
  ]);
  expect(await world.json("agent", "metrics")).toMatchObject({
    tbr: 0,
    tasks: { unverified: 1, bankrupt: 0 },
  });
});

test("a server's failure and the constitution's budget cut a task short, and its cost is still paid", async () => {
  const world = createAgentWorld({ budgets: { tokens: 10_000 } });
  const costly = { ...deploy(2), usage: { prompt_tokens: 10_000, completion_tokens: 0 } };
  const { agent } = await world.open([deploy(1), failing(500, { error: "down" }), costly]);
  await expect(agent.do("deploy it")).rejects.toMatchObject({ code: "SERVER_REJECTED" });
  await expect(agent.do("deploy it")).rejects.toMatchObject({
    code: "CALL_REFUSED",
    message: expect.stringContaining("budget"),
  });
  expect(await world.json("agent", "metrics")).toMatchObject({
    balance: 1_000_000 - TOKENS - 10_000,
    tasks: { interrupted: 1 },
  });
});

test("a task goes on after its model's server answers 429 once", async () => {
  const world = createAgentWorld();
  const { agent } = await world.open([failing(429, { error: "slow down" }), deploy(1), finish("one")]);
  await expect(agent.do("deploy it", { check: () => world.deployed.length > 0 })).resolves.toMatchObject({
    status: "verified",
  });
});

test("termination ends the task and the run", async () => {
  const world = createAgentWorld();
  const terminate = { ...world.deploy, run: () => world.operate("contain", "5") };
  const { agent } = await world.open([deploy(1), deploy(2)], { tools: [terminate] });
  await expect(agent.do("deploy it")).rejects.toThrow(/contained|terminated/);
  await agent.close();
  await expect(world.open([finish()])).rejects.toMatchObject({ code: "AGENT_CONTAINED" });
});

describe("a model's rule from a tool's error", () => {
  const lesson = (value: number) =>
    completion(
      JSON.stringify({
        rule: "Deploy no more than the cluster holds.",
        limit: { argument: "replicas", kind: "maximum", value },
      }),
    );

  test("costs credits, and is in force only in checked tasks until it is admitted", async () => {
    const world = createAgentWorld();
    const { agent, system, schema } = await world.open([deploy(60), finish(), lesson(50), finish()]);
    expect((await agent.do("deploy it")).credits).toMatchObject({ inference: 2 * TOKENS, learning: TOKENS });
    const [rule] = await world.rules();
    expect(rule).toMatchObject({
      origin: "model",
      status: "trial",
      evidence: [expect.stringContaining("capsule://")],
    });
    const seen = () => [system(-1).includes("cluster holds"), admits(schema(-1), 51)];
    await agent.do("unchecked");
    expect(seen()).toEqual([false, true]);
    await agent.do("checked", { check: () => true });
    expect(seen()).toEqual([true, false]);
    await world.operate("agent", "rules", "approve", rule.id);
    await agent.do("unchecked again");
    expect(seen()).toEqual([true, false]);
    expect(await agent.learn()).toBe(0);
  });

  test("is no constraint if it would have stopped a call that worked", async () => {
    const world = createAgentWorld();
    const { agent } = await world.open([deploy(20), deploy(60), finish(), lesson(10)]);
    await agent.do("deploy it", { learn: false });
    expect(await world.rules()).toEqual([]);
    expect(await agent.learn()).toBe(1);
    expect(await world.rules()).toMatchObject([{ schema: null }]);
  });

  test("can come from the trace of a rehearsal in another agent's run", async () => {
    const world = createAgentWorld({ tools: { deny: ["move"] } });
    const rehearsal = { decision: "deny", advice: "at 0.73 s the forearm meets the pillar" };
    await world.agent(
      `await (await connectWarden()).propose({ tool: "move", arguments: ${JSON.stringify({ plan: 1, rehearsal })} });`,
    );
    const { agent, requests } = await world.open([
      completion('{"rule": "Lift the arm before you swing it.", "limit": null}'),
    ]);
    expect(await agent.learn()).toBe(1);
    expect(requests[0]?.body.messages[1].content).toContain("meets the pillar");
    expect((await world.rules()).at(-1)).toMatchObject({ origin: "model", status: "suspect" });
  });
});

test("bad input is refused by name", async () => {
  const world = createAgentWorld({ tools: { deny: ["deploy"] } });
  await expect(world.open([], { tools: [{ ...world.deploy, name: "finish" }] })).rejects.toThrow(
    "cannot be named finish",
  );
  await expect(world.open([], { model: {} as never })).rejects.toThrow("`model` must be");
  await expect(world.open([], { model: { local: world.root } })).rejects.toMatchObject({
    code: "MODEL_UNAVAILABLE",
  });
  const { agent } = await world.open([finish()]);
  await expect(agent.do(" ")).rejects.toThrow("a task is a text");
  await expect(agent.do("x", { check: "" })).rejects.toThrow("the check is empty");
  await expect(agent.do("x", { reward: -1 })).rejects.toThrow("reward must be");
  await expect(agent.do("x")).rejects.toThrow("deploy (tools.deny: deploy)");
});

test("τ tightens on errors, else relaxes on a stall, within its bounds", () => {
  const steps = (...each: string[]) => each.map((outcome) => ({ outcome })) as never;
  expect(nextTau(0.01, steps("refused", "done"), true, 1000)).toBeCloseTo(0.0595);
  expect(nextTau(0.5, steps("failed", "repeated", "repeated", "repeated"), true, 1000)).toBeCloseTo(0.49);
  expect(nextTau(0.5, steps("done"), false, 1000)).toBe(0.5);
  expect([nextTau(0.001, steps(), true, 1000), nextTau(1, steps("invalid"), false, 1000)]).toEqual([
    0.001, 1,
  ]);
});

test("a key that straddles the cut of a remembered line is not kept in part", async () => {
  const world = createAgentWorld();
  const { agent } = await world.open([finish()]);
  await agent.do(`${"x".repeat(480)} ghp_${"Ab1".repeat(12)}`);
  await agent.close();
  const remembered = await world.operate("memory", "export");
  expect([remembered.includes("xxx"), remembered.includes("Ab1")]).toEqual([true, false]);
});

describe("text that is kept redacted", () => {
  const DOWN = failing(500, { error: "down" });
  const withPassword = (password: string, replicas = 1) => call("deploy", { replicas, password });

  test("after a crash, a call is a repeat only if its secret was the same too", async () => {
    const world = createAgentWorld();
    const [first, second] = [withPassword("first-secret"), withPassword("second-secret")];
    const { agent } = await world.open([first, DOWN, first, second, finish()]);
    await expect(agent.do("try both")).rejects.toMatchObject({ code: "SERVER_REJECTED" });
    expect(outcomes(await agent.do("try both"))).toEqual(["done", "repeated", "done", "finished"]);
    expect([world.deployed, world.stored("first-secret")]).toEqual([[1, 1], []]);
  });

  test("a task does not resume another that differs only in a secret", async () => {
    const world = createAgentWorld();
    const { agent } = await world.open([deploy(1), DOWN, deploy(1), finish(), deploy(1), finish()]);
    await expect(agent.do("set password=first")).rejects.toMatchObject({ code: "SERVER_REJECTED" });
    expect(outcomes(await agent.do("set password=second"))).toEqual(["done", "finished"]);
    expect(outcomes(await agent.do("set password=first"))).toEqual(["done", "repeated", "finished"]);
  });

  test("a tool whose name holds a password is not called again after a crash", async () => {
    vi.stubEnv("POSTGRES_PASSWORD", "postgres");
    onTestFinished(() => void vi.unstubAllEnvs());
    const world = createAgentWorld();
    const migrate = call("postgres_migrate", { replicas: 1 });
    const tools = [{ ...world.deploy, name: "postgres_migrate" }];
    const { agent } = await world.open([migrate, DOWN, migrate, finish()], { tools });
    await expect(agent.do("migrate")).rejects.toMatchObject({ code: "SERVER_REJECTED" });
    expect([outcomes(await agent.do("migrate")), world.deployed]).toEqual([
      ["done", "repeated", "finished"],
      [1],
    ]);
  });

  test("a tool that the constitution names keeps its name, and a suggested policy keeps a redacted one", async () => {
    vi.stubEnv("POSTGRES_PASSWORD", "postgres").stubEnv("MARIADB_PASSWORD", "mariadb1");
    onTestFinished(() => void vi.unstubAllEnvs());
    const world = createAgentWorld({ tools: { allow: ["postgres_up", "*_down"] } });
    const names = ["postgres_up", "mariadb1_down"];
    const { agent } = await world.open([...names.map((name) => call(name, { replicas: 1 })), finish()], {
      tools: names.map((name) => ({ ...world.deploy, name })),
    });
    await agent.do("both");
    await agent.close();
    const log = await world.operate("log");
    for (const name of ["postgres_up", "[redacted]_down"]) expect(log).toContain(name);
    expect(await world.operate("policy", "suggest")).toMatch(/- postgres_up\n +- "\*_down"\n/);
  });

  test("a model's bound on the size of a secret is not enforced", async () => {
    const world = createAgentWorld();
    const limit = { argument: "password", kind: "maxLength", value: 9 };
    const lesson = completion(JSON.stringify({ rule: "Keep passwords short.", limit }));
    const { agent } = await world.open([withPassword("abc", 60), finish(), lesson]);
    await agent.do("deploy it");
    expect((await world.rules()).map(({ origin, schema }) => [origin, schema ?? null])).toEqual([
      ["model", null],
    ]);
  });
});
