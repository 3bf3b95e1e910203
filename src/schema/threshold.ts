// Applies a token mask and a probability threshold (tau) to a model's logits, and measures what that changed.
import { LoricaError } from "../base/errors.js";

/** How one decoding step changed the model's distribution. */
export interface StepReport {
  /** Z: the share of the model's probability that belonged to the tokens which were kept. */
  keptMass: number;
  /** -log Z, in nats: the Kullback-Leibler divergence of the kept distribution from the model's. */
  divergence: number;
  /** The entropy of the kept distribution after renormalising, in nats. */
  entropy: number;
  /** The mask forbade the model's likeliest token. */
  wasFirstChoiceMasked: boolean;
  /** No allowed token reached τ, so only the best one was kept. */
  wasBestBelowTau: boolean;
}

// The logit for tokens that the model ruled out but the schema needs. It is finite, yet loses to any other
// beam in a beam search.
const FALLBACK_LOGIT = -1e4;

// Math.exp would take most of a step's time, so `fastExpNegative` uses this table. Its relative error is
// under 3e-9, and it returns 0 beyond 48 nats.
const STEPS_PER_NAT = 64;
const NATS_MAX = 48;
const DECAY = Float64Array.from({ length: NATS_MAX * STEPS_PER_NAT }, (_, at) =>
  Math.exp(-at / STEPS_PER_NAT),
);

/** Approximates exp(-gap) for a gap of 0 or more. NaN gives 0. */
function fastExpNegative(gap: number): number {
  if (!(gap < NATS_MAX)) return 0;
  const at = (gap * STEPS_PER_NAT) | 0;
  const rest = gap - at / STEPS_PER_NAT;
  return (DECAY[at] as number) * (1 - rest * (1 - rest * (0.5 - rest * (1 / 6))));
}

function isAllowed(mask: Uint32Array, token: number): boolean {
  return token >>> 5 < mask.length && ((mask[token >>> 5] as number) & (1 << (token & 31))) !== 0;
}

export function checkTau(tau: unknown): asserts tau is number {
  if (typeof tau === "number" && tau >= 0 && tau <= 1) return;
  throw new LoricaError("USAGE", `tau must be a number from 0 to 1, and is ${tau}`, "0 turns it off");
}

/**
 * Sets to -Infinity, in place, each logit that the mask forbids, and then each whose probability among the
 * allowed tokens is under `tau`. The best allowed token always stays, with a finite logit. Logits beyond the
 * mask are forbidden, NaN counts as -Infinity, and logits of +Infinity share all the probability.
 */
export function applyThreshold(logits: Float32Array, mask: Uint32Array, tau = 0): StepReport {
  checkTau(tau);
  if (!(logits instanceof Float32Array)) throw new LoricaError("USAGE", "logits must be a Float32Array");
  let { best, top, maskedTop } = findMaxLogits(logits, mask);
  const wasFirstChoiceMasked = maskedTop > top;
  const maskedMass = applyMask(logits, mask, maskedTop);
  // How far the best masked logit is above the best allowed one, in nats.
  const lead = top === -Infinity ? Infinity : maskedTop === top ? 0 : maskedTop - top;
  const isRuledOut = lead === Infinity;
  if (!Number.isFinite(top)) {
    best = makeBestFinite(logits, mask, top);
    top = logits[best] as number;
  }

  const allowed = keepAbove(logits, mask, top, 0);
  const wasBestBelowTau = tau * allowed.mass > 1;
  let kept = tau > 0 ? keepAbove(logits, mask, top, tau * allowed.mass) : allowed;
  if (wasBestBelowTau) {
    logits[best] = top;
    kept = { mass: 1, meanGap: 0 };
  }

  // Work in logarithms, so that the divergence is still right when Z is too small for a float.
  const shift = Math.max(lead, 0);
  const total = allowed.mass * Math.exp(-shift) + maskedMass * Math.exp(lead - shift);
  const divergence = isRuledOut ? Infinity : Math.max(shift + Math.log(total / kept.mass), 0);
  const entropy = Math.log(kept.mass) + kept.meanGap;
  return { keptMass: Math.exp(-divergence), divergence, entropy, wasFirstChoiceMasked, wasBestBelowTau };
}

function findMaxLogits(
  logits: Float32Array,
  mask: Uint32Array,
): { best: number; top: number; maskedTop: number } {
  let best = -1;
  let top = -Infinity;
  let maskedTop = -Infinity;
  for (let token = 0; token < logits.length; token++) {
    const logit = logits[token] as number;
    if (!isAllowed(mask, token)) {
      if (logit > maskedTop) maskedTop = logit;
    } else if (logit > top) {
      top = logit;
      best = token;
    }
  }
  return { best, top, maskedTop };
}

/**
 * Sets the masked logits to -Infinity. Returns their probability mass, relative to that of the best masked
 * token.
 */
function applyMask(logits: Float32Array, mask: Uint32Array, maskedTop: number): number {
  let mass = 0;
  for (let token = 0; token < logits.length; token++) {
    if (isAllowed(mask, token)) continue;
    const logit = logits[token] as number;
    mass += logit === maskedTop ? 1 : fastExpNegative(maskedTop - logit);
    logits[token] = -Infinity;
  }
  return mass;
}

/**
 * Gives the best allowed tokens one finite logit, because a sampler cannot use an infinite maximum. Returns
 * the first of them.
 */
function makeBestFinite(logits: Float32Array, mask: Uint32Array, top: number): number {
  for (let token = 0; token < logits.length; token++) {
    if (!isAllowed(mask, token)) continue;
    if (top < 0) logits[token] = FALLBACK_LOGIT;
    else logits[token] = logits[token] === top ? 0 : -Infinity;
  }
  const first = logits.findIndex(Number.isFinite);
  if (first >= 0) return first;
  throw new LoricaError(
    "TOKENIZER_MISMATCH",
    `the mask allows none of the model's ${logits.length} tokens`,
    "use the model's own tokenizer and end token",
  );
}

/**
 * Drops the allowed tokens whose weight is under `least`, where the best token weighs 1. Returns the total
 * weight of the others, and their weighted mean distance from `top`.
 */
function keepAbove(
  logits: Float32Array,
  mask: Uint32Array,
  top: number,
  least: number,
): { mass: number; meanGap: number } {
  // Most tokens are at least this far below the best, and can be dropped without computing their weight.
  const cutoffGap = 1 - Math.log(least);
  let mass = 0;
  let gaps = 0;
  for (let word = 0; word < mask.length; word++) {
    const end = Math.min(word * 32 + 32, logits.length);
    for (
      let token = word * 32, bits = (mask[word] as number) | 0;
      bits !== 0 && token < end;
      token++, bits >>= 1
    ) {
      if ((bits & 1) === 0) continue;
      const gap = top - (logits[token] as number);
      const weight = gap < cutoffGap ? fastExpNegative(gap) : -1; // This also drops NaN and -Infinity.
      if (weight < least) {
        logits[token] = -Infinity;
      } else {
        mass += weight;
        gaps += weight * gap;
      }
    }
  }
  return { mass, meanGap: gaps / mass };
}
