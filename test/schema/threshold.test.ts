import fc from "fast-check";
import { expect, test } from "vitest";
import { applyThreshold } from "../../src/schema/threshold.js";

const NONE = -Infinity;
const sum = (values: number[]) => values.reduce((a, b) => a + b, 0);
const entropyOf = (shares: number[]) => -sum(shares.map((p) => (p > 0 ? p * Math.log(p) : 0)));

function softmax(logits: ArrayLike<number>): number[] {
  const top = Math.max(...Array.from(logits));
  const weights = Array.from(logits, (logit) => Math.exp(logit - top));
  const total = sum(weights);
  return weights.map((weight) => weight / total);
}

function apply(given: number[], allowed: number[], tau?: number) {
  const mask = new Uint32Array((Math.max(0, ...allowed) >>> 5) + 1);
  for (const token of allowed) mask[token >>> 5] = (mask[token >>> 5] ?? 0) | (1 << (token & 31));
  const logits = Float32Array.from(given);
  return { ...applyThreshold(logits, mask, tau), logits: [...logits] };
}

const cases = (logit: fc.Arbitrary<number>) =>
  fc
    .tuple(
      fc.array(fc.tuple(logit, fc.boolean()), { minLength: 1, maxLength: 150, size: "max" }),
      fc.oneof(fc.constantFrom(0, 1), fc.double({ min: -12, max: 0, noNaN: true }).map(Math.exp)),
    )
    .map(([tokens, tau]) => ({
      given: tokens.map(([value]) => Math.fround(value)),
      allowed: tokens.flatMap(([, isAllowed], token) => (isAllowed ? [token] : [])),
      tau,
    }))
    .filter(({ allowed }) => allowed.length > 0);
const ordinary = fc.integer({ min: -12_000, max: 12_000 }).map((thousandths) => thousandths / 1000);

test("it does what the definition says, and the bounds hold", () => {
  const property = fc.property(cases(ordinary), ({ given, allowed, tau }) => {
    const { logits, ...report } = apply(given, allowed, tau);
    const base = softmax(given);
    const masked = softmax(given.map((logit, token) => (allowed.includes(token) ? logit : NONE)));
    fc.pre(masked.every((p) => p === 0 || p === 1 || Math.abs(p / tau - 1) > 1e-7));
    const best = masked.indexOf(Math.max(...masked));
    const isKept = masked.map((p, token) => token === best || (p > 0 && p >= tau));
    expect(logits).toEqual(given.map((logit, token) => (isKept[token] ? logit : NONE)));

    const kept = softmax(logits);
    const z = sum(base.filter((_, token) => isKept[token]));
    const divergence = sum(kept.map((p, token) => (p > 0 ? p * Math.log(p / (base[token] ?? 0)) : 0)));
    expect(report).toEqual({
      keptMass: expect.closeTo(z, 7),
      divergence: expect.closeTo(divergence, 7),
      entropy: expect.closeTo(entropyOf(kept), 7),
      wasFirstChoiceMasked: Math.max(...given) > (given[best] ?? 0),
      wasBestBelowTau: (masked[best] ?? 0) < tau,
    });
    expect(report.divergence).toBeCloseTo(-Math.log(z), 7);
    expect(report.entropy).toBeLessThanOrEqual(-Math.log(tau) + 1e-7);
    const share = sum(masked.filter((_, token) => isKept[token]));
    expect(report.entropy).toBeLessThanOrEqual(entropyOf(masked) + Math.log(share) + 1e-7);
  });
  fc.assert(property, { seed: 7, numRuns: 500 });
});

test("whatever the logits, a sampler gets an allowed token and no NaN", () => {
  const wild = fc.oneof(fc.constantFrom(Number.NaN, NONE, Infinity, 3e38, -3e38), ordinary);
  const ruledOut = fc.constantFrom(Number.NaN, NONE);
  const property = fc.property(fc.oneof(cases(wild), cases(ruledOut)), ({ given, allowed, tau }) => {
    const { logits, keptMass, entropy, divergence } = apply(given, allowed, tau);
    expect(logits.some(Number.isFinite)).toBe(true);
    expect(logits.every((x, token) => x === NONE || (Number.isFinite(x) && allowed.includes(token)))).toBe(
      true,
    );
    expect([keptMass >= 0, keptMass <= 1, entropy >= 0, divergence >= 0]).not.toContain(false);
  });
  fc.assert(property, { seed: 7, numRuns: 500 });
});

test("a mask alone can raise the entropy", () => {
  expect(apply([0.9, 0.05, 0.05].map(Math.log), [1, 2])).toMatchObject({
    keptMass: expect.closeTo(0.1, 6),
    entropy: expect.closeTo(Math.LN2, 6),
    wasFirstChoiceMasked: true,
  });
});

test("tau is measured after the mask, and of equals below it only one stays", () => {
  expect(apply([20, 1, 1], [1, 2], 0.5).logits).toEqual([NONE, 1, 1]);
  expect(apply([20, 1, 1], [1, 2], 0.6)).toMatchObject({ logits: [NONE, 1, NONE], wasBestBelowTau: true });
});

test("only a tau of 0 keeps every allowed token", () => {
  expect(apply([0, -500], [0, 1]).logits).toEqual([0, -500]);
  expect(apply([0, -500], [0, 1], 1e-9).logits).toEqual([0, NONE]);
});

test("the divergence outlasts a kept mass too small for a float", () => {
  expect(apply([2000, 0], [1])).toMatchObject({ keptMass: 0, divergence: 2000 });
});

test("allowed tokens that an earlier processor ruled out come back as equals", () => {
  expect(apply([5, NONE, Number.NaN], [1, 2])).toMatchObject({
    logits: [NONE, -1e4, -1e4],
    keptMass: 0,
    divergence: Infinity,
    entropy: expect.closeTo(Math.LN2),
  });
});

test("infinite logits share the probability", () => {
  expect(apply([Infinity, Infinity, 9, Infinity], [1, 2, 3])).toMatchObject({
    logits: [NONE, 0, NONE, 0],
    keptMass: expect.closeTo(2 / 3),
    wasFirstChoiceMasked: false,
  });
  expect(apply([Infinity, 1, 2], [1, 2])).toMatchObject({ logits: [NONE, 1, 2], keptMass: 0 });
});

test("logits may be wider or narrower than the mask", () => {
  expect(apply(Array(70).fill(1), [31]).logits.flatMap((x, token) => (x === 1 ? token : []))).toEqual([31]);
  expect(apply([1, 2], [0, 40])).toMatchObject({ logits: [1, NONE], entropy: 0 });
  expect(() => apply([1, 2], [40])).toThrow("allows none of the model's 2 tokens");
});

test.each([-0.1, 1.1, Number.NaN, "0.1"])("a tau of %s is refused", (tau) => {
  expect(() => apply([1], [0], tau as number)).toThrow("tau must be a number from 0 to 1");
});
