import { LoricaError } from "../base/errors.js";

/** What one step did to the model's distribution. */
export interface StepReport {
  /** Z: the share of the model's probability that lay on the tokens which were kept. */
  keptMass: number;
  /** -log Z, in nats: the Kullback-Leibler divergence of what was kept from the model's distribution. */
  divergence: number;
  /** Of what was kept, renormalised, in nats. */
  entropy: number;
  /** The mask forbade the model's likeliest token. */
  wasFirstChoiceMasked: boolean;
  /** No allowed token reached τ, so the best was kept alone. */
  wasBestBelowTau: boolean;
}

// For tokens that the model ruled out and the schema needs: finite, yet behind any rival in a beam search.
const LAST_RESORT = -1e4;

// Math.exp would take most of a step. This is within 3e-9 of it, relatively; and 0 beyond 48 nats.
const STEPS_PER_NAT = 64;
const NATS_MAX = 48;
const DECAY = Float64Array.from({ length: NATS_MAX * STEPS_PER_NAT }, (_, at) =>
  Math.exp(-at / STEPS_PER_NAT),
);

/** exp(-gap), for a gap of 0 or more. NaN gives 0. */
function decay(gap: number): number {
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
  let { best, top, maskedTop } = findTops(logits, mask);
  const wasFirstChoiceMasked = maskedTop > top;
  const maskedMass = forbid(logits, mask, maskedTop);
  // How far the best masked token lies above the best allowed one, in nats.
  const lead = top === -Infinity ? Infinity : maskedTop === top ? 0 : maskedTop - top;
  const isRuledOut = lead === Infinity;
  if (!Number.isFinite(top)) {
    best = level(logits, mask, top);
    top = logits[best] as number;
  }

  const allowed = keepAbove(logits, mask, top, 0);
  const wasBestBelowTau = tau * allowed.mass > 1;
  let kept = tau > 0 ? keepAbove(logits, mask, top, tau * allowed.mass) : allowed;
  if (wasBestBelowTau) {
    logits[best] = top;
    kept = { mass: 1, meanGap: 0 };
  }

  // In logarithms, so that a Z too small for a float still has its divergence.
  const shift = Math.max(lead, 0);
  const total = allowed.mass * Math.exp(-shift) + maskedMass * Math.exp(lead - shift);
  const divergence = isRuledOut ? Infinity : Math.max(shift + Math.log(total / kept.mass), 0);
  const entropy = Math.log(kept.mass) + kept.meanGap;
  return { keptMass: Math.exp(-divergence), divergence, entropy, wasFirstChoiceMasked, wasBestBelowTau };
}

function findTops(logits: Float32Array, mask: Uint32Array): { best: number; top: number; maskedTop: number } {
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

/** Returns the mass that it removed, in units of the best masked token's. */
function forbid(logits: Float32Array, mask: Uint32Array, maskedTop: number): number {
  let mass = 0;
  for (let token = 0; token < logits.length; token++) {
    if (isAllowed(mask, token)) continue;
    const logit = logits[token] as number;
    mass += logit === maskedTop ? 1 : decay(maskedTop - logit);
    logits[token] = -Infinity;
  }
  return mass;
}

/** A sampler cannot use an infinite top, so the tokens that share it get one finite logit. Returns the first. */
function level(logits: Float32Array, mask: Uint32Array, top: number): number {
  for (let token = 0; token < logits.length; token++) {
    if (!isAllowed(mask, token)) continue;
    if (top < 0) logits[token] = LAST_RESORT;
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

/** Drops allowed tokens that weigh under `least`, where the best weighs 1, and sums up the others. */
function keepAbove(
  logits: Float32Array,
  mask: Uint32Array,
  top: number,
  least: number,
): { mass: number; meanGap: number } {
  const hopeless = 1 - Math.log(least); // Most tokens lie this far down, and need no weighing.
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
      const weight = gap < hopeless ? decay(gap) : -1; // NaN and -Infinity go too.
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
