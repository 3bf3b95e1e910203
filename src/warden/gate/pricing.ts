// Puts a price on a model call: from the constitution's `prices` if they name the model, or else from the
// built-in list.
import type { Clock } from "../../base/clock.js";
import type { Constitution, Price } from "../../policy/constitution/model.js";
import { matchesAny } from "../../policy/constitution/patterns.js";
import type { Charge, Usage } from "../../record/events.js";
import { findListedModel, type ListedModel, PRICE_LIST } from "./price-list.js";

/** The least that a vendor charges for fast mode, as a multiple of the standard price. */
const LEAST_FAST_FACTOR = 2;
/** Anthropic's price for keeping tokens in the cache for an hour, as a multiple of the input price. */
const HOUR_CACHE_FACTOR = 2;
const DISCOUNTED_TIERS = ["flex", "batch"];
const COUNTS = ["input", "output", "cacheRead", "cacheWrite", "cacheWriteHour"] as const;

export interface PricedModel {
  readonly model: string;
  /** The base URL of the server that answers, if the warden knows it. */
  readonly upstream?: string | undefined;
}

/** One part of a call's cost. `amount` is undefined if nothing gives it a price. */
interface Item {
  readonly amount: number | undefined;
  /** The list's entry, if the amount depends on it. */
  readonly listed?: ListedModel | undefined;
  readonly isLowerBound?: boolean;
}

export class Pricing {
  /** Undefined if the constitution has `prices` and does not say what currency they are in. */
  readonly currency: string | undefined;
  readonly #own: readonly (readonly [pattern: string, price: Price])[];

  constructor(
    { prices, budgets }: Pick<Constitution, "prices" | "budgets">,
    private readonly clock: Clock,
  ) {
    const literalLength = (pattern: string): number => pattern.replaceAll("*", "").length;
    this.#own = Object.entries(prices).sort(([a], [b]) => literalLength(b) - literalLength(a));
    this.currency = budgets.currency ?? (this.#own.length === 0 ? PRICE_LIST.currency : undefined);
  }

  /** Amounts from the list are used only in its own currency, so that no total mixes two currencies. */
  get #usesList(): boolean {
    return this.currency === PRICE_LIST.currency;
  }

  hasPrice({ model, upstream }: PricedModel): boolean {
    return Boolean(this.#ownPrice(model) ?? (this.#usesList && findListedModel(model, upstream)));
  }

  /** Says how to give a price to a model that has none. */
  get remedy(): string {
    if (this.#usesList) return `it is not in the built-in prices of ${PRICE_LIST.date}, so add it to prices`;
    const toUseList = this.currency ? "" : ", or set budgets.currency to USD to use the built-in prices too";
    return `add it to prices${toUseList}`;
  }

  /** Prices a call. Whatever has no price is marked `unpriced`, and is never taken to be free. */
  charge(call: PricedModel, usage: Usage): Charge {
    if (!this.hasPrice(call)) return isEmpty(usage) ? {} : { unpriced: true };
    const at = new Date(this.clock.now());
    const items = [
      ...splitIterations(usage).map(({ model = call.model, ...tokens }) => {
        const item = this.#priceTokens({ ...call, model }, tokens, at);
        // An advisor or a fallback with no price is charged as the model that was asked.
        return item.amount === undefined
          ? { ...this.#priceTokens(call, tokens, at), isLowerBound: true }
          : item;
      }),
      this.#priceSearches(call, usage, at),
    ];
    const standIn = items.find(({ listed }) => listed?.isStandIn)?.listed;
    return {
      cost: roundCost(items.reduce((sum, { amount = 0 }) => sum + amount, 0)),
      ...(this.currency && { currency: this.currency }),
      ...(items.some(({ listed }) => listed) && { pricesDate: PRICE_LIST.date }),
      ...(standIn && { pricedAs: [standIn.name] }),
      ...(items.some(({ amount, isLowerBound }) => amount === undefined || isLowerBound) && {
        unpriced: true,
      }),
    };
  }

  #priceTokens({ model, upstream }: PricedModel, usage: Usage, at: Date): Item {
    const { tier } = usage;
    const own = this.#ownPrice(model);
    if (own && tier === undefined) return { amount: ownTokenCost(own, usage) };
    if (own?.fast !== undefined && (tier === "fast" || tier === "priority"))
      return { amount: ownTokenCost(own, usage) * own.fast };
    // A tier's factor has no currency, so it applies to the constitution's prices too.
    const listed = own || this.#usesList ? findListedModel(model, upstream) : undefined;
    const standard = own ? ownTokenCost(own, usage) : listed?.tokenCost(usage, at);
    if (standard === undefined || tier === undefined) return { amount: standard, listed };
    const factor = listed?.tierFactor(usage, tier, at);
    if (factor !== undefined) return { amount: standard * factor, listed };
    return {
      amount: standard * (tier === "fast" ? LEAST_FAST_FACTOR : 1),
      listed: own ? undefined : listed,
      isLowerBound: !DISCOUNTED_TIERS.includes(tier),
    };
  }

  #priceSearches({ model, upstream }: PricedModel, usage: Usage, at: Date): Item {
    const searches = (usage.searches ?? 0) + (usage.fileSearches ?? 0);
    const price = this.#ownPrice(model)?.search;
    if (searches === 0 || price !== undefined) return { amount: (searches * (price ?? 0)) / 1000 };
    const listed = this.#usesList ? findListedModel(model, upstream) : undefined;
    return { amount: listed?.searchCost(usage, at), listed };
  }

  /** Returns the price under the longest pattern that matches the model. */
  #ownPrice(model: string): Price | undefined {
    return this.#own.find(([pattern]) => matchesAny([pattern], model))?.[1];
  }
}

export function roundCost(cost: number): number {
  return Math.round(cost * 1e9) / 1e9;
}

function isEmpty({ input, output, searches, fileSearches }: Usage): boolean {
  return !(input || output || searches || fileSearches);
}

function ownTokenCost(price: Price, usage: Usage): number {
  const { input = 0, output = 0, cacheRead = input, cacheWrite = input } = price;
  const { cacheWriteHour = Math.max(cacheWrite, input * HOUR_CACHE_FACTOR) } = price;
  const keptForHour = usage.cacheWriteHour ?? 0;
  const perMillion =
    (usage.input - usage.cacheRead - usage.cacheWrite) * input +
    usage.cacheRead * cacheRead +
    (usage.cacheWrite - keptForHour) * cacheWrite +
    keptForHour * cacheWriteHour +
    usage.output * output;
  return perMillion / 1e6;
}

/**
 * Splits a call into its iterations and what they leave over. Each is priced alone, because it may use another
 * model, and because the higher price of a long prompt depends on one iteration's input and not on their sum.
 */
function splitIterations({ iterations = [], ...whole }: Usage): (Usage & { model?: string | undefined })[] {
  const rest = { ...whole };
  for (const iteration of iterations)
    for (const name of COUNTS) rest[name] = Math.max(0, (rest[name] ?? 0) - (iteration[name] ?? 0));
  const parts = iterations.map((iteration) => ({ ...iteration, tier: whole.tier }));
  return (parts.length > 0 && rest.input + rest.output === 0 ? parts : [...parts, rest]).map(consistent);
}

/**
 * Lowers each count to the count that it is part of. A server or an agent may report anything, and a part that
 * is larger than its whole would give a negative price.
 */
function consistent<Counts extends Usage>(usage: Counts): Counts {
  const cacheRead = Math.min(usage.cacheRead, usage.input);
  const cacheWrite = Math.min(usage.cacheWrite, usage.input - cacheRead);
  const audioCacheRead = Math.min(usage.audioCacheRead ?? 0, usage.audioInput ?? 0, cacheRead);
  const audioOutput = Math.min(usage.audioOutput ?? 0, usage.output);
  return {
    ...usage,
    cacheRead,
    cacheWrite,
    cacheWriteHour: Math.min(usage.cacheWriteHour ?? 0, cacheWrite),
    audioInput: Math.min(usage.audioInput ?? 0, usage.input - cacheRead - cacheWrite + audioCacheRead),
    audioCacheRead,
    audioOutput,
    imageOutput: Math.min(usage.imageOutput ?? 0, usage.output - audioOutput),
  };
}
