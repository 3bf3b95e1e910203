import { readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import { parseSettings } from "../../../src/policy/constitution/parse.js";
import { applySetting, newDraft } from "../../../src/policy/constitution/settings.js";
import { describeCost, describeUsageTotals, formatMoney } from "../../../src/record/describe/cost.js";
import type { Usage } from "../../../src/record/events.js";
import { Budget, type UsageEstimate } from "../../../src/warden/gate/budget.js";
import { PRICE_LIST } from "../../../src/warden/gate/price-list.js";
import { ManualClock } from "../../support/manual-clock.js";
import { createWorld, PROJECT } from "../../support/world.js";

const OPUS = "claude-opus-4-8"; // $5 in, $25 out, $0.50 to read the cache, and $6.25 or $10 to write it.
const MILLION = 1_000_000;
const DATE = `prices of ${PRICE_LIST.date}`;

function usageOf(counts: Partial<Usage>): Usage {
  return { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, ...counts };
}

function request(input: number, model = OPUS): UsageEstimate {
  return { model, usage: usageOf({ input, output: 128_000, estimated: true }) };
}

function createBudget(budgets = {}, prices = {}, clock = new ManualClock()) {
  return new Budget({ budgets, prices } as ConstructorParameters<typeof Budget>[0], clock);
}

function spend(budget: Budget, counts: Partial<Usage>, estimate = request(counts.input ?? 0)) {
  budget.begin("lorica__model", estimate);
  return budget.end(estimate, usageOf(counts));
}

function charge(model: string, counts: Partial<Usage>, budget = createBudget()) {
  return spend(budget, counts, request(0, model));
}

test("the date of the prices belongs to the installed version of their package", () => {
  const installed = readFileSync(join(PROJECT, "node_modules/@pydantic/genai-prices/package.json"), "utf8");
  expect(JSON.parse(installed).version).toBe(PRICE_LIST.version);
});

describe("the built-in prices", () => {
  const long = { input: 150_000, output: 0, cacheRead: 0, cacheWrite: 0 };

  test.each<[string, string, Partial<Usage>, number]>([
    ["plain tokens", OPUS, { input: MILLION, output: MILLION }, 30],
    ["cache reads", OPUS, { input: MILLION, cacheRead: MILLION }, 0.5],
    ["five-minute cache writes", OPUS, { input: MILLION, cacheWrite: MILLION }, 6.25],
    ["one-hour cache writes", OPUS, { input: MILLION, cacheWrite: MILLION, cacheWriteHour: MILLION }, 10],
    ["searches", OPUS, { searches: 3 }, 0.03],
    ["fast mode", OPUS, { output: MILLION, tier: "fast", searches: 1 }, 50.01],
    ["fast mode at another factor", "claude-opus-4-6", { output: MILLION, tier: "fast" }, 150],
    ["an advisor", "claude-haiku-4-5", { input: 250_000, iterations: [{ ...long, model: OPUS }] }, 0.85],
    ["a long prompt", "gemini-2.5-pro", { input: 300_000 }, 0.75],
    [
      "two passes that are long only together",
      "gemini-2.5-pro",
      { input: 300_000, iterations: [long, long] },
      0.375,
    ],
    ["OpenAI's cache writes", "gpt-6-sol", { input: 100_000, cacheWrite: 100_000 }, 0.25],
    ["the priority tier", "gpt-6-sol", { input: 100_000, tier: "priority" }, 0.4],
    ["the flex tier", "gpt-6-sol", { input: 100_000, tier: "flex" }, 0.1],
    ["audio", "models/gemini-2.5-flash", { input: MILLION, audioInput: MILLION }, 1],
    ["Gemini 2's searches, once", "gemini-2.5-flash", { searches: 3 }, 0.035],
    ["Gemini 3's searches, each", "gemini-3-pro-preview", { searches: 3 }, 0.042],
    ["a gateway's name", "anthropic/claude-opus-4.8", { input: MILLION }, 5],
    ["embeddings", "text-embedding-3-small", { input: MILLION }, 0.02],
  ])("cover %s", (_, model, counts, cost) => {
    expect(charge(model, counts)).toEqual({
      ...usageOf(counts),
      cost,
      currency: "USD",
      pricesDate: PRICE_LIST.date,
    });
  });

  test("are those of the route's vendor", () => {
    const atGroq = { ...request(0, "llama-3.1-8b-instant"), upstream: "https://api.groq.com/openai/v1" };
    expect(spend(createBudget(), { input: MILLION }, atGroq).cost).toBe(0.05);
    const atUnknown = { ...request(0), upstream: "http://127.0.0.1:1/v1" };
    expect(spend(createBudget(), { input: MILLION }, atUnknown).cost).toBe(5);
  });

  test.each(["made-up", "deepseek-r1:8b", "claude-opus-99", "__proto__"])(
    "leave the cost of %s unknown",
    (model) => {
      const budget = createBudget();
      expect(charge(model, { input: 10 }, budget)).not.toHaveProperty("cost");
      expect(describeUsageTotals(budget.used)).toBe(
        "1 call, 10 tokens, cost unknown (the model has no price)",
      );
      charge(OPUS, { input: MILLION }, budget);
      expect(describeCost(budget.used)).toBe(`at least $5 (${DATE}; some usage has no price)`);
      expect(createBudget({ cost: 5 }).refusal(request(1, model))).toMatchObject({ rule: "prices" });
    },
  );

  test("stand in for a model's next version, and say so", () => {
    expect(describeCost(charge("claude-opus-6-9", { input: MILLION }))).toMatch(
      new RegExp(`^about \\$[1-9].* \\(${DATE}; a newer model is priced as claude-opus-\\d`),
    );
  });

  test("never take a search or a tier with no price to be free", () => {
    expect(charge("o1", { input: MILLION, searches: 1 })).toMatchObject({ cost: 15, unpriced: true });
    expect(charge("claude-haiku-4-5", { input: MILLION, tier: "fast" })).toMatchObject({
      cost: 2,
      unpriced: true,
    });
  });

  test("give a cost of 0 or more for any counts, and print no warning", () => {
    const warn = vi.spyOn(console, "warn");
    const count = fc.oneof(fc.nat(20), fc.maxSafeNat());
    const names =
      `input output cacheRead cacheWrite cacheWriteHour audioInput audioCacheRead audioOutput imageOutput
      searches fileSearches`.split(/\s+/);
    const counts = fc.record(Object.fromEntries(names.map((name) => [name, count])));
    const models = fc.constantFrom(
      OPUS,
      "gpt-6-sol",
      "gpt-audio",
      "gemini-2.5-flash",
      "gemini-3-pro-image-preview",
      "mine",
    );
    const budget = createBudget({ currency: "USD" }, { mine: { input: 3, output: 1, cacheRead: 0 } });
    fc.assert(
      fc.property(models, counts, fc.constantFrom(undefined, "fast", "flex"), (model, usage, tier) => {
        expect(charge(model, { ...usage, tier }, budget).cost).toSatisfy(
          (cost) => Number.isFinite(cost) && cost >= 0,
        );
      }),
      { seed: 21, numRuns: 300 },
    );
    expect(warn).not.toHaveBeenCalled();
  });
});

describe("the constitution's prices", () => {
  const prices = { "claude-opus-*": { input: 1, output: 2, cacheWrite: 1.25 } };

  test("override the list, and still count what costs extra", () => {
    const cost = (counts: Partial<Usage>, more = {}) =>
      charge(
        OPUS,
        counts,
        createBudget({ currency: "USD" }, { "*": { ...prices["claude-opus-*"], ...more } }),
      ).cost;
    const kept = { input: MILLION, cacheWrite: MILLION, cacheWriteHour: MILLION };
    expect([cost(kept), cost(kept, { cacheWriteHour: 7 })]).toEqual([2, 7]);
    expect([cost({ searches: 100 }), cost({ searches: 100 }, { search: 30 })]).toEqual([1, 3]);
    const fast = { output: MILLION, tier: "fast" };
    expect([cost(fast), cost(fast, { fast: 5 })]).toEqual([4, 10]);
  });

  test("are completed by the list if they are in dollars", () => {
    const budget = createBudget({ currency: "USD" }, prices);
    expect(describeCost(charge(OPUS, { input: MILLION }, budget))).toBe("$1");
    charge("claude-haiku-4-5", { input: MILLION }, budget);
    expect(describeCost(budget.used)).toBe(`$2 (${DATE})`);
  });

  test.each([
    ["EUR", "at least 1 EUR (some usage has no price)", "add it to prices"],
    [
      undefined,
      "at least 1 (some usage has no price)",
      expect.stringContaining("set budgets.currency to USD"),
    ],
  ])("in the currency %s have no dollars mixed in", (currency, shown, advice) => {
    const budget = createBudget({ currency }, prices);
    charge(OPUS, { input: MILLION, searches: 1000 }, budget);
    charge("claude-haiku-4-5", { input: MILLION }, budget);
    expect(describeCost(budget.used)).toBe(shown);
    const capped = createBudget({ currency, cost: 5 }, prices);
    expect(capped.refusal(request(1, "claude-haiku-4-5"))).toMatchObject({ rule: "prices", advice });
  });
});

describe("a request", () => {
  test.each([
    [
      { tokens: 1000 },
      "budgets.tokens",
      "needs about 300,000 tokens, and the run's budget has 1,000 tokens left",
    ],
    [{ cost: 1 }, "budgets.cost", "needs about $1.50, and the run's budget has $1 left"],
  ])(
    "whose prompt cannot fit %j is refused, and a small one with a high limit is not",
    (limits, rule, reason) => {
      const budget = createBudget(limits);
      expect(budget.refusal(request(300_000))).toMatchObject({
        rule,
        reason: expect.stringContaining(reason),
      });
      expect(budget.refusal({ model: OPUS, usage: usageOf({}), promptTokens: 300_000 })).toMatchObject({
        rule,
      });
      expect(budget.refusal(request(900))).toBeUndefined();
    },
  );

  test("is priced as cached as far as the run has cached it", () => {
    const budget = createBudget({ cost: 0.75 });
    spend(budget, { input: 100_000, cacheWrite: 100_000 }); // This leaves $0.125.
    expect(budget.refusal(request(102_000))).toBeUndefined();
    expect(budget.refusal(request(150_000))).toMatchObject({ rule: "budgets.cost" });
    expect(budget.refusal(request(102_000, "claude-opus-4-7"))).toMatchObject({ rule: "budgets.cost" });
  });

  test("waits if it fits only once the calls in progress have ended", () => {
    const budget = createBudget({ tokens: 130_000 });
    const first = request(1000);
    budget.begin("lorica__model", first);
    expect(budget.refusal(request(2000))).toMatchObject({ rule: "busy" });
    budget.end(first, usageOf({ input: 1000, output: 10 }));
    expect(budget.refusal(request(2000))).toBeUndefined();
  });

  test("that the end of the run cuts off is charged for its prompt, and not for its limit", () => {
    const budget = createBudget();
    spend(budget, { input: 100_000, cacheRead: 100_000 });
    const cut = request(100_000);
    budget.begin("lorica__model", cut);
    expect(budget.end(cut, cut.usage)).toMatchObject({
      input: 100_000,
      output: 0,
      cost: 0.05,
      estimated: true,
    });
    expect(describeCost(budget.used)).toBe(`about $0.10 (${DATE})`);
  });
});

describe("the example budget lasts a night", () => {
  const examplesIn = (page: string) =>
    readFileSync(join(PROJECT, page), "utf8").match(/^budgets: \{ calls.*$/gm) ?? [];

  async function starterExample() {
    const world = createWorld();
    await world.lorica(["init"]);
    const starter = readFileSync(join(world.workspace, "lorica.yaml"), "utf8");
    return starter.slice(starter.indexOf("\nbudgets:")).replaceAll("# ", "");
  }

  test.each([
    ["the README", async () => examplesIn("README.md").join("\n")],
    ["the guide", async () => [...new Set(examplesIn("docs/guides/gate.md"))].join("\n")],
    ["lorica init", starterExample],
  ])("in %s", async (_, readExample) => {
    const draft = newDraft();
    for (const setting of parseSettings(
      { path: "lorica.yaml", realPath: "/lorica.yaml", text: await readExample() },
      { mayQuote: true },
    ))
      applySetting(draft, setting, "/");
    const { budgets } = draft;
    expect(budgets.cost).toBeGreaterThan(0);
    const clock = new ManualClock();
    const budget = createBudget(budgets, {}, clock);
    // Ten hours of a turn every 30 seconds. Each turn calls the model once and two tools.
    for (let turn = 0; turn < 1200; turn++) {
      expect(budget.refusal(request(102_000))).toBeUndefined();
      spend(budget, { input: 102_000, cacheRead: 100_000, cacheWrite: 2000, output: 500 });
      for (const tool of ["Read", "Bash"]) budget.begin(tool, undefined);
      await clock.advance(30_000);
    }
    expect(describeUsageTotals(budget.used)).toBe(`3,600 calls, 123,000,000 tokens, cost $90 (${DATE})`);
  });
});

test.each([
  [12.3, "$12.30"],
  [200, "$200"],
  [0.5, "$0.50"],
  [0.000036, "$0.000036"],
  [0, "$0"],
])("%d is shown as %s", (amount, shown) => {
  expect(formatMoney(amount, "USD")).toBe(shown);
});
