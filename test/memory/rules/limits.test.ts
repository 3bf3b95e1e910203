import fc from "fast-check";
import { expect, test } from "vitest";
import { defaultConstitution } from "../../../src/policy/constitution/settings.js";
import { compileArgumentCheck } from "../../../src/policy/tools/argument-schemas.js";
import { ToolLimits } from "../../../src/policy/tools/limits.js";
import { compileToolPolicy } from "../../../src/policy/tools/verdict.js";
import { checkEnforceable } from "../../../src/schema/actions.js";

const FACTS = { calls: 0, toolCalls: 0, tokens: 0, cost: 0, seconds: 0, level: 0 };

function policyOf(tools: object) {
  const constitution = { servers: {}, tools: { ...defaultConstitution().tools, ...tools } };
  const [judge, limits] = [compileToolPolicy(constitution.tools), new ToolLimits(constitution, "a")];
  const verdict = (args: Record<string, unknown>) =>
    judge({ agent: "a", workspace: "/", tool: "t", arguments: args }, FACTS);
  return {
    limits,
    passes: (args: Record<string, unknown>) => verdict(args).decision !== "deny",
    lessons: (args: Record<string, unknown>) =>
      limits.behind({ tool: "t", rule: verdict(args).rule, arguments: args }),
  };
}

const forbidding = (condition: string) =>
  policyOf({ allow: ["t"], rules: [`forbid (principal, action, resource) ${condition};`] });

test.each([
  ["when { context.args.n > 3 }", { n: 4 }, { n: 3 }, "when n > 3"],
  ["when { 3 <= context.args.n }", { n: 3 }, { n: 2 }, "when 3 <= n"],
  ["when { context.args has n && context.args.n < -2 }", { n: -3 }, {}, "when n < -2"],
  ['unless { ["a", "b"].contains(context.args.s) }', { s: "c" }, { s: "b" }, 'unless ["a", "b"].contains(s)'],
  ['when { context.args.s like "*.e\\*v" }', { s: "x\n.e*v" }, { s: "x.env" }, 'when s like "*.e\\*v"'],
  ["when { context.args.o.on != true }", { o: { on: false } }, { o: { on: true } }, "when o.on != true"],
])("a forbid %s becomes a constraint that a mask can enforce", (condition, refused, allowed, words) => {
  const [limit, ...others] = forbidding(condition).lessons(refused);
  expect(others).toEqual([]);
  expect(limit?.sentence).toBe(`A call of t is refused ${words}.`);
  const faultIn = compileArgumentCheck(limit?.schema);
  expect([faultIn(refused), faultIn(allowed)]).toEqual([expect.any(String), undefined]);
  checkEnforceable(limit?.schema);
});

test("what no schema can say is only stated in the prompt, and a rule's advice replaces its text", () => {
  expect(forbidding("when { context.args.a != context.args.b }").lessons({ a: 1, b: 2 })).toMatchObject([
    { schema: true },
  ]);
  const rules = ['@advice("use staging") forbid (principal, action, resource) when { context.calls >= 0 };'];
  expect(policyOf({ allow: ["t"], rules }).lessons({})).toMatchObject([
    { sentence: "When you call t: use staging", schema: true },
  ]);
});

test("a refusal teaches the limits that the call broke, and no others", () => {
  const properties = { n: { maximum: 5, minimum: 1 }, to: { enum: ["staging"] }, note: { maxLength: 3 } };
  const { lessons } = policyOf({
    allow: ["t"],
    schemas: { t: { properties, required: ["to", "why"], additionalProperties: false } },
  });
  expect(lessons({ n: 9, to: "private-words", note: "", other: 1 }).map(({ sentence }) => sentence)).toEqual([
    "When you call t, the argument why must be given.",
    "When you call t, the argument n must be at most 5.",
    'When you call t, the argument to must be one of "staging".',
    "When you call t, the arguments must have no members but n, to, note.",
  ]);
});

test("a ban is learned, and holds only under a constitution that has it", () => {
  const [ban] = policyOf({ deny: ["t*"] }).lessons({});
  expect(ban).toMatchObject({ schema: false });
  expect(policyOf({ allow: ["u"] }).limits.has(ban?.key ?? "", "t")).toBe(true);
  expect(policyOf({ allow: ["t"] }).limits.has(ban?.key ?? "", "t")).toBe(false);
  // This constitution refuses it to a program of one's own, but not to a host.
  expect(policyOf({}).lessons({})).toEqual([]);
  for (const rule of ["budgets.calls", "L3 isolate", "busy", "unavailable"])
    expect(policyOf({ deny: ["t"] }).limits.behind({ tool: "t", rule })).toEqual([]);
});

const VALUES = [undefined, null, 0, 2, 5, 2.5, "", "a", "ab", true];
const ARGUMENTS = VALUES.flatMap((x) => VALUES.map((y) => JSON.parse(JSON.stringify({ x, y }))));

test("no constraint from a Cedar rule stops a call that the gate would pass", () => {
  const name = fc.constantFrom("x", "y");
  const atom = fc.oneof(
    fc
      .tuple(
        name,
        fc.constantFrom("<", "<=", ">", ">=", "==", "!="),
        fc.constantFrom("2", '"a"', "true", "context.args.x", "context.calls"),
      )
      .map(([n, op, v]) => `context.args.${n} ${op} ${v}`),
    name.chain((n) =>
      fc.constantFrom(
        `context.args has ${n}`,
        `context.args.${n} like "a*"`,
        `[2, "a"].contains(context.args.${n})`,
        `2 < context.args.${n}`,
        "true",
      ),
    ),
  );
  const { condition } = fc.letrec<{ condition: string }>((tie) => ({
    condition: fc.oneof(
      { maxDepth: 3 },
      atom,
      tie("condition").map((inner) => `!(${inner})`),
      fc
        .tuple(tie("condition"), fc.constantFrom("&&", "||"), tie("condition"))
        .map(([a, op, b]) => `(${a}) ${op} (${b})`),
    ),
  }));
  let constraints = 0;
  const property = fc.property(
    fc.constantFrom("forbid", "permit"),
    fc.constantFrom("when", "unless"),
    condition,
    (effect, kind, body) => {
      const policy = policyOf({
        allow: effect === "forbid" ? ["t"] : [],
        rules: [`${effect} (principal, action, resource) ${kind} { ${body} };`],
      });
      const passing = ARGUMENTS.filter(policy.passes);
      const [limit] = ARGUMENTS.filter((args) => !passing.includes(args)).flatMap(policy.lessons);
      if (!limit || limit.schema === true) return;
      constraints++;
      expect(passing.filter(compileArgumentCheck(limit.schema))).toEqual([]);
    },
  );
  fc.assert(property, { seed: 8, numRuns: 80 });
  expect(constraints).toBeGreaterThan(20);
});
