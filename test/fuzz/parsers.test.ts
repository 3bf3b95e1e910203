import { describe, expect, test } from "vitest";
import { fuzz, growth, SCALE } from "./campaign.js";
import { EVIDENCE } from "./targets/evidence.js";
import { MEMORY } from "./targets/memory.js";
import { MODELS } from "./targets/models.js";
import { SCHEMAS } from "./targets/schemas.js";
import { SETTINGS } from "./targets/settings.js";
import { WIRES } from "./targets/wires.js";

const RUNS = 300;

test.each(Object.entries({ ...EVIDENCE, ...WIRES, ...MODELS, ...SETTINGS, ...MEMORY, ...SCHEMAS }))(
  "%s: each mutation is accepted or refused",
  async (name, prepare) => {
    const target = await prepare();
    const runs = (target.runs ?? RUNS) * SCALE;
    const { accepted, refused } = await fuzz(target, runs);
    if (SCALE > 1)
      console.log(`${name}: ${accepted} accepted, ${refused} refused; ${await growth(target, runs / 50)}`);
  },
  60_000 * SCALE,
);

describe("the campaign finds a planted fault", () => {
  const nested = (value: unknown): number => (Array.isArray(value) ? 1 + nested(value[0]) : 0);
  const declares = (error: unknown) => error instanceof SyntaxError;

  test.each([
    [
      "a length that is believed",
      "\x02ab\x01",
      (_: string, bytes: Buffer) => bytes.length > 0 && bytes.readUInt8(bytes.readUInt8(0) + 1),
      /ERR_OUT_OF_RANGE/,
    ],
    ["a type that is assumed", '{"name":"a"}', (text: string) => JSON.parse(text)?.name?.trim(), /TypeError/],
    ["recursion with no limit", "[[1]]", (text: string) => nested(JSON.parse(text)), /call stack/],
    ["a pattern that backtracks", "aaaa", (text: string) => /^(a+)+$/.test(text), /timed out/],
  ])("%s", async (name, sample, parse, failure) => {
    const patienceMs = name.includes("backtracks") ? 200 : undefined;
    await expect(fuzz({ samples: [sample], parse, declares }, RUNS, patienceMs)).rejects.toThrow(failure);
  });
});
