import fc from "fast-check";
import { expect, test } from "vitest";
import {
  type CapsuleDraft,
  canonicalize,
  completeDraft,
  findViolation,
  parseJson,
} from "../../src/capsule/index.js";
import { anyValue } from "./arbitraries.js";

const DEFAULTS = {
  id: "0f8fad5b-d9cb-469f-a165-70867728950e",
  time: new Date(0),
  agentId: "a",
  environment: {},
};

function stored(draft: unknown): string {
  return canonicalize(completeDraft(draft as CapsuleDraft, DEFAULTS));
}

function storedResult(result: unknown): unknown {
  return JSON.parse(stored({ outcome: { result } })).outcome.result;
}

function refuse(): never {
  throw new Error("no");
}

test("ratios stay floats, and large integers keep their digits", () => {
  const text = stored({
    reasoning: { confidence: 1, options: [{}] },
    outcome: { result: [1, 2n ** 64n, 1e21] },
  });
  expect(text).toContain('"confidence":1.0');
  expect(text).toContain('"feasibility":0.0');
  expect(text).toContain('"result":[1,18446744073709551616,1e+21]');
});

test.each([
  [new Date("2026-01-02T03:04:05.000Z"), "2026-01-02T03:04:05+00:00"],
  [new Date("2026-01-02T03:04:05.120Z"), "2026-01-02T03:04:05.120000+00:00"],
  ["2026-01-02T03:04:05.123456789+05:30", "2026-01-01T21:34:05.123456+00:00"],
])("the time %s is written as Python writes it", (timestamp, written) => {
  expect(JSON.parse(stored({ trigger: { timestamp } })).trigger.timestamp).toBe(written);
});

test("options and options_considered are derived from each other", () => {
  const reasoning = (given: object): unknown => JSON.parse(stored({ reasoning: given })).reasoning;
  expect(reasoning({ options: [{ description: "wait" }] })).toMatchObject({ options_considered: ["wait"] });
  expect(reasoning({ options_considered: ["wait", "go"], selected_option: "go" })).toMatchObject({
    options: [
      { id: "opt_0", description: "wait", selected: false },
      { id: "opt_1", description: "go", selected: true },
    ],
  });
});

test.each<[string, unknown, unknown]>([
  ["undefined", { error: undefined, list: [undefined] }, { list: [null] }],
  ["dates", [new Date(0), new Date(Number.NaN)], ["1970-01-01T00:00:00.000Z", null]],
  ["numbers that JSON lacks", [Number.NaN, -1 / 0], ["NaN", "-Infinity"]],
  ["half an emoji", { "\ud83d": "a\ud83d", "\ud83e": 2 }, { "\ufffd": "a\ufffd", "\ufffd\ufffd": 2 }],
  ["collections", [new Map([["a", 1]]), new Map([[1, 2]]), new Set([3])], [{ a: 1 }, [[1, 2]], [3]]],
  ["bytes", Buffer.from([1, 2]), [1, 2]],
  ["an error", new TypeError("bad", { cause: 7 }), { name: "TypeError", message: "bad", cause: 7 }],
  ["a toJSON that throws", [{ toJSON: refuse }, 1], ["[unreadable]", 1]],
  [
    "a getter that throws",
    Object.defineProperty({ b: 1 }, "a", { get: refuse, enumerable: true }),
    { a: "[unreadable]", b: 1 },
  ],
  ["an integer that Python would refuse", 10n ** 5000n, `1${"0".repeat(5000)}`],
])("a record can hold %s", (_, value, expected) => {
  expect(storedResult(value)).toEqual(expected);
});

test("a cycle is cut, and a value that is only shared is not", () => {
  const shared = { n: 1 };
  const cycle: Record<string, unknown> = { one: shared, two: shared };
  cycle.self = cycle;
  expect(storedResult(cycle)).toEqual({ one: shared, two: shared, self: "[circular]" });
});

test("nesting is cut at the limit, and a value that unfolds without end is refused", () => {
  let deep: unknown = 1;
  for (let level = 0; level < 100_000; level++) deep = [deep];
  expect(JSON.stringify(storedResult(deep))).toMatch(/^\[{98}"\[nested too deeply\]"\]{98}$/);
  let wide: unknown = "x".repeat(1000);
  for (let level = 0; level < 60; level++) wide = { left: wide, right: wide };
  expect(() => storedResult(wide)).toThrow("at most 8 MiB");
});

test("any value makes a valid record that reads back to the same bytes", () => {
  const property = fc.property(anyValue, (value) => {
    const text = stored({ context: { environment: { value } }, outcome: { result: value, error: value } });
    expect(findViolation(parseJson(text))).toBeUndefined();
    expect(canonicalize(parseJson(text))).toBe(text);
  });
  fc.assert(property, { seed: 2, numRuns: 500 });
});

test.each([
  [null, "must be an object"],
  [{ sequence: 4 }, 'cannot set "sequence"'],
  [{ authority: { approved_by: "me" } }, 'cannot set "approved_by"'],
  [{ type: "deploy" }, "type must be one of agent, tool"],
  [{ parent_id: "7" }, "parent_id must be a UUID"],
  [{ trigger: [] }, "trigger must be an object"],
  [{ trigger: { timestamp: "2026-02-30T00:00:00Z" } }, "trigger.timestamp must be an ISO time"],
  [{ trigger: { timestamp: "2026-02-03T00:00:00" } }, "with a zone"],
  [{ reasoning: { confidence: Number.NaN } }, "reasoning.confidence must be a number from 0 to 1"],
  [{ reasoning: { options: [{ feasibility: 9 }] } }, "reasoning.options.0.feasibility"],
  [{ reasoning: { options: [{ description: "a" }], options_considered: ["b"] } }, "differs"],
])("the draft %j is refused", (draft, message) => {
  expect(() => stored(draft)).toThrow(message);
});
