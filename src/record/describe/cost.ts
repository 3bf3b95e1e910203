// Puts usage and cost into words. Every view uses these functions, so that none shows a cost without its basis.
import { count, formatThousands } from "../../base/display.js";
import type { Charge, Usage, UsageTotals } from "../events.js";

type Limits = Partial<Record<"calls" | "tokens" | "cost", number | undefined>>;

/** An amount such as "$1.25", "0.0042 EUR", or a bare number if its currency is not known. */
export function formatMoney(amount: number, currency: string | undefined): string {
  // A small amount keeps two significant digits, so that it is never shown as zero.
  const digits = amount > 0 ? Math.min(9, Math.max(2, 1 - Math.floor(Math.log10(amount)))) : 2;
  const text = amount.toFixed(digits).replace(/\.00$|(?<=\.\d\d+?)0+$/, "");
  if (currency === undefined) return text;
  return currency === "USD" ? `$${text}` : `${text} ${currency}`;
}

/**
 * The cost of a call or a run, such as "$0.21 of $25 (prices of 2026-10-15)" or "unknown". Returns undefined if
 * there is nothing to say, as for a run that called no model.
 */
export function describeCost(charge: Charge & Pick<Usage, "estimated">, limit?: number): string | undefined {
  const { cost = 0, currency, pricesDate, pricedAs, unpriced, estimated } = charge;
  if (cost === 0 && !unpriced && currency === undefined && limit === undefined) return undefined;
  if (cost === 0 && unpriced) return "unknown (the model has no price)";
  const amount = `${pricedAs || estimated ? "about " : unpriced ? "at least " : ""}${formatMoney(cost, currency)}`;
  const notes = [
    ...(pricesDate ? [`prices of ${pricesDate}`] : []),
    ...(pricedAs ? [`a newer model is priced as ${pricedAs.join(" or ")}`] : []),
    ...(unpriced ? ["some usage has no price"] : []),
  ];
  const share = limit === undefined ? "" : ` of ${formatMoney(limit, currency)}`;
  return `${amount}${share}${notes.length > 0 ? ` (${notes.join("; ")})` : ""}`;
}

/** The clause that adds a run's cost to a line about its end. It is empty if the run called no model. */
export function costClause(used: UsageTotals | undefined): string {
  const cost = used && describeCost(used);
  return cost ? `, cost ${cost}` : "";
}

/** One model call, such as "1,200 tokens in (1,000 cached), 80 out, cost $0.0021 (prices of 2026-10-15)". */
export function describeUsage(usage: Usage & Charge): string {
  const searches = (usage.searches ?? 0) + (usage.fileSearches ?? 0);
  const cached = usage.cacheRead > 0 ? ` (${formatThousands(usage.cacheRead)} cached)` : "";
  const cost = describeCost(usage);
  return [
    `${usage.estimated ? "about " : ""}${formatThousands(usage.input)} tokens in${cached}`,
    `${formatThousands(usage.output)} out`,
    ...(searches > 0 ? [`${formatThousands(searches)} ${searches === 1 ? "search" : "searches"}`] : []),
    ...(usage.tier ? [`${usage.tier} tier`] : []),
    ...(cost ? [`cost ${cost}`] : []),
  ].join(", ");
}

/** A run's usage against its budgets, such as "12 of 500 calls, 3,400 tokens, cost 0.21 of 25". */
export function describeUsageTotals(used: UsageTotals, limits: Limits = {}): string {
  const part = (amount: number, noun: string, limit: number | undefined): string =>
    limit === undefined ? count(amount, noun) : `${formatThousands(amount)} of ${count(limit, noun)}`;
  const cost = describeCost(used, limits.cost);
  return [
    part(used.calls, "call", limits.calls),
    ...(used.tokens > 0 || limits.tokens !== undefined ? [part(used.tokens, "token", limits.tokens)] : []),
    ...(cost ? [`cost ${cost}`] : []),
  ].join(", ");
}
