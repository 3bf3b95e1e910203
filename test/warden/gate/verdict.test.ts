import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { defaultConstitution } from "../../../src/policy/constitution/settings.js";
import { compileArgumentCheck } from "../../../src/policy/tools/argument-schemas.js";
import { compileToolPolicy } from "../../../src/policy/tools/verdict.js";
import { createWardedWorld } from "../../support/warded.js";
import { createWorld } from "../../support/world.js";

const FACTS = { calls: 0, toolCalls: 0, tokens: 0, cost: 0, seconds: 0, level: 0 };

function judge(tools: object, tool: string, args: object = {}, more: object = {}, facts: object = {}) {
  const call = { agent: "a", workspace: "/", tool, arguments: args, ...more };
  return compileToolPolicy({ ...defaultConstitution().tools, ...tools })(call, { ...FACTS, ...facts });
}

test.each([
  ['principal, action == Action::"files__*", resource', 'Action::"files__*" never applies'],
  ['principal, action in [Action::"a", Files::Action::"b"], resource', 'Files::Action::"b" never applies'],
  ["principal is User, action, resource", "principal is User never applies"],
  ['principal is Agent, action, resource is Server in Server::"f*"', 'Server::"f*" never applies'],
  ['principal == User::"me", action, resource', 'User::"me" never applies'],
  ['principal, action, resource == File::".env"', 'File::".env" never applies'],
])("a rule for (%s), which no call can meet, is refused", (scope, message) => {
  expect(() => judge({ rules: [`forbid (${scope});`] }, "files__read")).toThrow(message);
});

describe("lists", () => {
  const tools = { allow: ["files__*"], ask: ["files__write*"], deny: ["*__write_secret"] };
  test.each([
    ["files__read", "allow", "tools.allow: files__*"],
    ["files__write", "ask", "tools.ask: files__write*"],
    ["files__write_secret", "deny", "tools.deny: *__write_secret"],
    ["mail__send", "deny", "default"],
  ])("%s", (tool, decision, rule) => {
    expect(judge(tools, tool)).toMatchObject({ decision, rule });
  });

  test("a refusal names what would pass", () => {
    expect(judge(tools, "mail__send").advice).toBe(
      "these tools are allowed: files__*; these need approval: files__write*",
    );
  });

  test("forgetting is asked about unless it is named", () => {
    const decisions = [
      {},
      { allow: ["*"] },
      { rules: ["permit (principal, action, resource);"] },
      { allow: ["lorica__forget"] },
      { deny: ["*"] },
    ];
    expect(decisions.map((each) => judge(each, "lorica__forget").decision)).toEqual([
      "ask",
      "ask",
      "ask",
      "allow",
      "deny",
    ]);
  });
});

describe("Cedar", () => {
  const rules = [
    `@id("small") permit (principal, action == Action::"pay", resource) when { context.args.cents <= 100 };
     @id("large") @ask permit (principal, action == Action::"pay", resource) when { context.args.cents > 100 && context.args.cents <= 900 };
     @id("no-env") @advice("read another file") forbid (principal, action == Action::"read", resource) when { context.args.path like "*.env" };
     forbid (principal, action, resource) when { context.tool_calls >= 3 };`,
  ];
  const tools = { rules, allow: ["read"] };

  test.each([
    ["pay", { cents: 100 }, { decision: "allow", rule: "tools.rules: small" }],
    ["pay", { cents: 101 }, { decision: "ask", rule: "tools.rules: large" }],
    [
      "pay",
      { cents: 901 },
      { decision: "deny", rule: "default", advice: expect.stringContaining("context.args.cents <= 100") },
    ],
    [
      "read",
      { path: "a.txt", extra: null, ratio: 0.5, list: [null, 1e300, "\ud83d"] },
      { decision: "allow" },
    ],
    [
      "read",
      { path: "a.env" },
      { decision: "deny", rule: "tools.rules: no-env", advice: "read another file" },
    ],
  ])("%s %j", (tool, args, verdict) => {
    expect(judge(tools, tool, args)).toMatchObject(verdict);
  });

  test.each([
    {},
    { path: null },
    { path: 7 },
    { path: ["a.env"] },
    { path: { __entity: { type: "A", id: "b" } } },
  ])("a forbid that cannot read its argument denies: %j", (args) => {
    expect(judge(tools, "read", args)).toMatchObject({
      decision: "deny",
      reason: expect.stringContaining("could not be"),
    });
  });

  test("a fraction is no whole number, and the counts are the warden's", () => {
    expect(judge(tools, "pay", { cents: 99.5 }).decision).toBe("deny");
    expect(judge(tools, "pay", { cents: 1, tool_calls: 0 }, {}, { toolCalls: 3 })).toMatchObject({
      decision: "deny",
      rule: "tools.rules: #4",
    });
  });

  test("paths reach a rule as the kernel would resolve them", () => {
    const { workspace } = createWorld();
    mkdirSync(join(workspace, "open"));
    symlinkSync("..", join(workspace, "open/up"));
    const within = {
      rules: [`permit (principal, action, resource) when { context.paths.path like "${workspace}/open/*" };`],
    };
    const paths = ["open/a", `${workspace}/open/b`, "open/../a", "open/up/a", "~/a"];
    expect(paths.map((path) => judge(within, "read", { path }, { workspace }).decision)).toEqual([
      "allow",
      "allow",
      "deny",
      "deny",
      "deny",
    ]);
  });

  test("a path that cannot be resolved gets past no forbid", () => {
    const tools = {
      allow: ["*"],
      rules: [
        'forbid (principal, action, resource) when { context.paths has path && context.paths.path like "/etc/*" };',
      ],
    };
    const crowd = Object.fromEntries(Array.from({ length: 16 }, (_, index) => [`file${index}`, "/"]));
    const calls = [
      { ...crowd, path: "/etc/a" },
      { path: "~/../../etc/a" },
      { path: "etc/a" },
      { path: `${"/a/..".repeat(500)}/etc/a` },
      { path: "/srv/a" },
    ];
    expect(calls.map((args) => judge(tools, "read", args, { server: "files" }).decision)).toEqual([
      ...Array(4).fill("deny"),
      "allow",
    ]);
  });

  test.each([
    ["permit (principal, action, resource);\npermit (principal action);", "line 2"],
    ["@aks permit (principal, action, resource);", "@aks is unknown"],
    [
      '@id("a") permit (principal, action, resource); @id("a") forbid (principal, action, resource);',
      "two rules",
    ],
    ["permit (principal == ?principal, action, resource);", "template"],
  ])("a slip in %j is an error", (text, message) => {
    expect(() => judge({ rules: [text] }, "any")).toThrow(message);
  });
});

describe("schemas", () => {
  test("come before the policy, and say what is wrong", () => {
    const schemas = {
      deploy: { type: "object", properties: { to: { enum: ["staging"] } }, required: ["to"] },
    };
    const verdicts = [{ to: "staging" }, { to: "live" }, {}].map((args) =>
      judge({ allow: ["*"], schemas }, "deploy", args),
    );
    expect(verdicts).toMatchObject([
      { decision: "allow" },
      { rule: "schema", advice: 'argument to must be equal to one of the allowed values: ["staging"]' },
      { rule: "schema", advice: "the arguments must have required property 'to'" },
    ]);
  });

  test.each([
    ["http://json-schema.org/draft-04/schema#", { minimum: 0, exclusiveMinimum: true }],
    ["http://json-schema.org/draft-04/schema#", { exclusiveMinimum: 0 }],
    [undefined, { minimum: 0, exclusiveMinimum: true, maximum: 1, exclusiveMaximum: false }],
  ])("an exclusive bound is a flag or a number, in any draft: %s %j", ($schema, a) => {
    const check = compileArgumentCheck({ $schema, id: "tool", properties: { a } });
    expect([check({ a: 0 }), check({ a: 1 })]).toEqual(["argument a must be > 0", undefined]);
  });

  test("a pattern that backtracks without end denies", () => {
    const check = compileArgumentCheck({ properties: { a: { pattern: "^(a+)+$" } } });
    expect(judge({ allow: ["*"] }, "x", { a: `${"a".repeat(60)}!` }, { check })).toMatchObject({
      decision: "deny",
      advice: expect.stringContaining("took over"),
    });
  });
});

describe("the constitution", () => {
  test("`policy check` explains a verdict, at any level", async () => {
    const world = createWardedWorld({ tools: { allow: ["read", "write"], read_only: ["read"] } });
    const check = (...args: string[]) => world.lorica(["policy", "check", "--policy", world.policy, ...args]);
    expect(await check("write", '{"a": 1}')).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/^allow.*tools.allow: write/s),
    });
    expect(JSON.parse((await check("write", "--level", "2", "--json")).stdout)).toMatchObject({
      decision: "ask",
      rule: "L2 restrict",
    });
    expect((await check("read", "--level", "restrict")).stdout).toMatch(/^allow/);
    expect(await check("read", "--level", "L3")).toMatchObject({ code: 1 });
    expect(await check("mail")).toMatchObject({
      code: 1,
      stdout: expect.stringContaining("would pass  these tools are allowed: read, write"),
    });
    expect(await check("read", "[1]")).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("not a JSON object"),
    });
  });

  test.each([
    [{ servers: { a: { read: ["."] } } }, "either a command or a url"],
    [{ servers: { a__b: { command: ["x"] } } }, "cannot be a name"],
    [{ servers: { a: { comand: ["x"] } } }, 'unknown key "comand" in servers.a'],
    [{ servers: { a: { url: "http://example.test/mcp" } } }, "in the clear"],
    [{ credentials: { openai: { key: "sk-proj-0123456789ABCDEFabcdef0123" } } }, "the name of a variable"],
    [{ credentials: { api: { url: "https://example.test", key: "KEY" } } }, "allows no request"],
    [{ budgets: { cost: "$5" } }, "not an amount"],
    [{ budgets: { cost: 5, currency: "EUR" } }, "in EUR needs prices"],
    [{ budgets: { currency: "euros" } }, "not a currency code"],
    [{ containment: { plea: "1m" } }, "longer than 30s"],
    [{ tools: { schemas: { a: { type: "objekt" } } } }, "malformed"],
    [{ tools: { rules: "permit everything" } }, "tools.rules, line 1"],
  ])("%j is refused", async (document, message) => {
    const world = createWardedWorld(document);
    const { code, stderr } = await world.lorica(["policy", "trust", "--dry-run", world.policy]);
    expect([code, stderr]).toEqual([2, expect.stringContaining(message)]);
    expect(stderr).not.toContain("sk-proj");
  });
});
