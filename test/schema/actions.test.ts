import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { defaultConstitution } from "../../src/policy/constitution/settings.js";
import { compileArgumentCheck, compileValidator } from "../../src/policy/tools/argument-schemas.js";
import { compileToolBanCheck, compileToolPolicy } from "../../src/policy/tools/verdict.js";
import { type ActionTool, actionSchema } from "../../src/schema/actions.js";
import { compileSchema } from "../../src/schema/engine/compile.js";
import { createVocabulary } from "../../src/schema/engine/vocabulary.js";
import { createProject } from "../policy/constitution/support.js";
import { createWorld } from "../support/world.js";
import { TOOL_POLICY, TOOLS, underPolicy } from "./example-tools.js";
import { anyArguments, anySchema } from "./schema-arbitraries.js";

const FACTS = { calls: 0, toolCalls: 0, tokens: 0, cost: 0, seconds: 0, level: 0 };
const END = 256;
const BYTES = createVocabulary({
  tokens: [...Array.from({ length: END }, (_, byte) => Uint8Array.of(byte)), new Uint8Array()],
  eos: [END],
});

function canUtter(schema: object) {
  const compiled = compileSchema(schema, BYTES);
  return (name: string, args: unknown) => {
    const matcher = compiled.matcher();
    const tokens = [...Buffer.from(JSON.stringify({ name, arguments: args })), END];
    return tokens.every(
      (token) => (matcher.mask()[token >>> 5] ?? 0) & (1 << (token & 31)) && matcher.accept(token),
    );
  };
}

const open = (name: string): ActionTool => ({ name, inputSchema: { type: "object" } });

test("under the mask, each tool can be called within its terms, and nothing else", async () => {
  const { schema, omitted } = await actionSchema(TOOLS, underPolicy({ tools: TOOL_POLICY }));
  const can = canUtter(schema);
  expect(omitted).toEqual([{ name: "wipe", rule: "tools.deny: wipe" }]);
  expect([can("status", {}), can("deploy", { to: "staging" }), can("wait", { seconds: 1 })]).not.toContain(
    false,
  );
  expect([
    can("wipe", {}),
    can("status", []),
    can("deploy", {}),
    can("deploy", { to: "live" }),
    can("deploy", { to: "staging", force: true }),
    can("wait", { seconds: 0 }),
  ]).not.toContain(true);
  expect(JSON.stringify(schema)).not.toContain("allOf");
});

describe("a tool is left out if no call of it could pass", () => {
  const ALL = "permit (principal, action, resource);";
  const names = ["mail", "files__read", "lorica__memory_add"];
  test.each<[object, Record<string, string>]>([
    [{ ask: ["mail"] }, { files__read: "default" }],
    [
      { allow: ["*"], deny: ["*__*"] },
      { files__read: "tools.deny: *__*", lorica__memory_add: "tools.deny: *__*" },
    ],
    [
      { rules: `${ALL} @id("no") forbid (principal, action == Action::"mail", resource);` },
      { mail: "tools.rules: no" },
    ],
    [
      { rules: `${ALL} forbid (principal, action, resource == Server::"files");` },
      { files__read: "tools.rules: #2" },
    ],
    [
      { rules: `${ALL} forbid (principal, action, resource) when { action == Action::"mail" };` },
      { mail: "tools.rules: #2" },
    ],
    [{ rules: `${ALL} forbid (principal == Agent::"bob", action, resource);` }, {}],
    [{ rules: `${ALL} forbid (principal, action, resource) unless { context.args.to == "me" };` }, {}],
    [
      { rules: '@ask permit (principal, action == Action::"mail", resource) when { context.calls > 9 };' },
      { files__read: "default" },
    ],
    [
      { allow: ["*"], schemas: { "m*": { required: ["a"] }, mail: { additionalProperties: false } } },
      { mail: "schema" },
    ],
  ])("%j", async (tools, expected) => {
    const servers = { files: { url: "https://files.invalid" } };
    const { omitted } = await actionSchema(names.map(open), underPolicy({ tools, servers }));
    expect(Object.fromEntries(omitted.map(({ name, rule }) => [name, rule]))).toEqual(expected);
  });

  test("a host's own tools pass where the constitution lists none", async () => {
    const options = underPolicy({ tools: { deny: ["wipe"] } });
    expect((await actionSchema(TOOLS, { ...options, host: "ai-sdk" })).omitted).toMatchObject([
      { name: "wipe" },
    ]);
    await expect(actionSchema(TOOLS, options)).rejects.toMatchObject({ code: "TOOLS_DENIED" });
  });

  test("and only then, whatever the rules", () => {
    const rule = fc
      .tuple(
        fc.constantFrom("permit", "@ask permit", "forbid"),
        fc.constantFrom("action", 'action == Action::"a"', 'action in [Action::"a", Action::"b"]'),
        fc.constantFrom(
          "",
          "when { context.args.x }",
          "unless { context.args.x }",
          'when { action != Action::"a" }',
        ),
      )
      .map(([effect, action, condition]) => `${effect} (principal, ${action}, resource) ${condition};`);
    const list = fc.subarray(["a", "b", "*"], { maxLength: 1 });
    const policy = fc.record({ allow: list, ask: list, deny: list, rules: fc.array(rule, { maxLength: 3 }) });
    const property = fc.property(policy, fc.constantFrom("a", "b", "c"), (given, tool) => {
      const tools = { ...defaultConstitution().tools, ...given };
      const isLeftOut = compileToolBanCheck({ ...defaultConstitution(), tools }, { agent: "ada" })(tool);
      const judge = compileToolPolicy(tools);
      const passes = [true, false].some(
        (x) => judge({ agent: "ada", workspace: "/", tool, arguments: { x } }, FACTS).decision !== "deny",
      );
      if (isLeftOut) expect(passes).toBe(false);
      else if (!given.rules.join().includes("context")) expect(passes).toBe(true);
    });
    fc.assert(property, { seed: 1, numRuns: 150 });
  });
});

test("whatever the schema admits, the gate denies neither by name nor by schema", async () => {
  const world = createWorld();
  const values = fc.sample(anyArguments, { seed: 2, numRuns: 30 });
  const patterns = fc.subarray(["a", "b", "*"], { maxLength: 2 });
  const policies = fc.record({
    allow: patterns.map((more) => ["anchor", ...more]),
    ask: patterns,
    deny: fc.subarray(["a", "b*"], { maxLength: 1 }),
    schemas: fc.dictionary(fc.constantFrom("a", "b*"), anySchema),
  });
  let admitted = 0;
  const property = fc.asyncProperty(anySchema, anySchema, policies, async (a, b, policy) => {
    const tools = [open("anchor"), { name: "a", inputSchema: a }, { name: "b", inputSchema: b }];
    const { schema } = await actionSchema(tools, {
      ...underPolicy({ tools: policy }, world),
      forServer: true,
    });
    const validate = compileValidator(schema, { assertsFormats: true });
    const judge = compileToolPolicy({ ...defaultConstitution().tools, ...policy });
    for (const { name, inputSchema } of tools.slice(1)) {
      const call = { agent: "ada", workspace: "/", tool: name, check: compileArgumentCheck(inputSchema) };
      for (const args of values.filter((args) => validate({ name, arguments: args }).length === 0)) {
        expect(judge({ ...call, arguments: args }, FACTS), JSON.stringify(args)).not.toMatchObject({
          decision: "deny",
        });
        admitted++;
      }
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 50 });
  expect(admitted).toBeGreaterThan(300);
});

test("a format narrows an argument, but never widens one, since the gate does not read it", async () => {
  const day = { type: "string", format: "date" };
  const properties = { on: { $ref: "#/$defs/day" }, other: { not: { $ref: "#/$defs/day" } } };
  const tools = [{ name: "plan", inputSchema: { properties, $defs: { day } } }];
  const can = canUtter((await actionSchema(tools, underPolicy({ tools: { allow: ["*"] } }))).schema);
  const calls = [{ on: "2026-01-01" }, { other: 1 }, { on: "soon" }, { other: "soon" }];
  expect(calls.map((args) => can("plan", args))).toEqual([true, true, false, false]);
});

describe("an error names the tool", () => {
  const withPattern = (pattern: string) => ({ name: "odd", inputSchema: { properties: { a: { pattern } } } });

  test("whose schema the engine refuses, unless it is denied or only a server will see it", async () => {
    const tools = [open("fine"), withPattern("^(a+)\\1$")];
    const options = underPolicy({ tools: { allow: ["*"] } });
    await expect(actionSchema(tools, options)).rejects.toMatchObject({
      code: "SCHEMA_UNSUPPORTED",
      message: expect.stringMatching(/^tool odd: pattern at #\/properties\/a /),
    });
    expect((await actionSchema(tools, { ...options, forServer: true })).omitted).toEqual([]);
    expect((await actionSchema(tools, underPolicy({ tools: { allow: ["fine"] } }))).omitted).toHaveLength(1);
  });

  test.each([
    [[withPattern("([")], "tool odd: its inputSchema cannot be used"],
    [[{ name: "odd", inputSchema: { $ref: "other.json" } }], "tool odd: its inputSchema cannot be used"],
    [
      [{ name: "odd", inputSchema: { items: { $dynamicRef: "#a" }, $dynamicAnchor: "a" } }],
      "$dynamicRef at #/items",
    ],
    [[{ name: "odd", parameters: {} }], "tool odd has no inputSchema"],
    [[open("odd"), open("odd")], "two tools are named odd"],
    [[open("o d d")], '"o d d" is not a tool\'s name'],
    [[open("fine"), null], "tool 2 has no name"],
    [[], "no list of tools"],
  ])("%j", async (tools, words) => {
    const options = underPolicy({ tools: { allow: ["*"] } });
    await expect(actionSchema(tools as ActionTool[], options)).rejects.toThrow(words);
  });
});

test("`policy actions` prints the schema under the constitution that a run would get, once it is trusted", async () => {
  const project = createProject();
  project.write("tools.json", `\ufeff${JSON.stringify(TOOLS)}`);
  const actions = (file: string, input?: string) => project.lorica(["policy", "actions", file], { input });
  expect(await actions("tools.json")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("no lorica.yaml"),
  });
  project.write("lorica.yaml", JSON.stringify({ tools: TOOL_POLICY }));
  expect(await actions("tools.json")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("not yet trusted"),
  });
  await project.trust();
  const printed = await actions("tools.json");
  expect(printed).toMatchObject({ code: 0, stderr: "left out wipe (tools.deny: wipe)\n" });
  expect(JSON.parse(printed.stdout)).toEqual(
    (await actionSchema(TOOLS, underPolicy({ tools: TOOL_POLICY }))).schema,
  );
  expect(await actions("-", JSON.stringify({ id: 1, result: { tools: TOOLS } }))).toEqual(printed);
});
