import { hash } from "node:crypto";
import fc from "fast-check";
import { expect, test } from "vitest";
import { canonicalize } from "../../../src/record/capsule/canonical.js";
import { completeDraft } from "../../../src/record/capsule/draft.js";
import type { CapsuleDraft } from "../../../src/record/capsule/model.js";
import { parseJson } from "../../../src/record/capsule/parse.js";
import { findViolation } from "../../../src/record/capsule/validate.js";
import { anyValue } from "./arbitraries.js";

const DEFAULTS = {
  id: "0f8fad5b-d9cb-469f-a165-70867728950e",
  timestamp: "1970-01-01T00:00:00+00:00",
  digest: (data: string | Uint8Array) => hash("sha3-256", data),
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
  ["half an emoji", { "\ud83d": "a\ud83d", "\ud83e": 2 }, { "\ufffd": "a\ufffd", "\ufffd#1": 2 }],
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

test("nesting is cut at the limit, and so is a value that unfolds without end", () => {
  let deep: unknown = 1;
  for (let level = 0; level < 100_000; level++) deep = [deep];
  expect(JSON.stringify(storedResult(deep))).toMatch(/^\[{100}"\[nested too deeply\]"\]{100}$/);
  let wide: unknown = "x".repeat(1000);
  for (let level = 0; level < 60; level++) wide = { left: wide, right: wide };
  const { outcome } = JSON.parse(
    stored({ outcome: { result: wide, summary: "kept", side_effects: new Array(2 ** 31) } }),
  );
  const unread = { lorica_oversized: { bytes: null, sha3_256: null } };
  expect(outcome).toMatchObject({ result: unread, summary: "kept", side_effects: [JSON.stringify(unread)] });
});

const MIB = 1024 * 1024;
const standIn = (data: string | Buffer) => ({
  lorica_oversized: { bytes: Buffer.byteLength(data), sha3_256: hash("sha3-256", data) },
});

test("a value over 1 MiB becomes its hash and length, and its neighbours stay", () => {
  const text = "é".repeat(MIB / 2 + 1);
  const bytes = Buffer.alloc(3 * MIB, 7);
  const rows = Array.from({ length: 100_000 }, (_, row) => ({ row }));
  expect(storedResult("x".repeat(MIB))).toHaveLength(MIB);
  expect(storedResult({ text, bytes, small: 1 })).toEqual({
    text: standIn(text),
    bytes: standIn(bytes),
    small: 1,
  });
  expect(storedResult("\x01".repeat(MIB / 2))).toEqual(standIn("\x01".repeat(MIB / 2)));
  expect(storedResult(rows)).toEqual(standIn(JSON.stringify(rows)));
  expect(JSON.parse(stored({ trigger: { request: text } })).trigger.request).toBe(
    JSON.stringify(standIn(text)),
  );
});

test("a record stays valid, and says whose it is, whichever field is oversized", () => {
  const many = Array.from({ length: 150_000 }, (_, at) => `item ${at}`);
  const content = completeDraft(
    {
      context: { environment: { many, lorica: { source: "proxy" } } },
      reasoning: { options_considered: many.slice(0, 20_000) },
      authority: { chain: many.map((name) => ({ name })) },
      execution: { tool_calls: many.map((tool) => ({ tool })) },
      outcome: { side_effects: many },
    },
    { ...DEFAULTS, environment: { lorica: {} } },
  );
  const text = canonicalize(content);
  expect(text.match(/lorica_oversized/g)).toHaveLength(6);
  expect(text.length).toBeLessThan(3000);
  expect(content).toMatchObject({ context: { environment: { lorica: { source: "proxy" } } } });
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
