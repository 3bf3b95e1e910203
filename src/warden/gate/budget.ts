import type { Clock } from "../../base/clock.js";
import { formatThousands } from "../../base/display.js";
import type { Budgets, Constitution } from "../../policy/constitution/model.js";
import type { RunFacts, Verdict } from "../../policy/tools/verdict.js";
import { formatMoney } from "../../record/describe/cost.js";
import type { Charge, Usage, UsageTotals } from "../../record/events.js";
import { type PricedModel, Pricing, roundCost } from "./pricing.js";
import type { GateState } from "./resume.js";

const TOOLS_COUNTED_MAX = 10_000;
const MODELS_REMEMBERED_MAX = 100;
const STAND_INS_NAMED_MAX = 4;

/** A model call that has not been made yet. */
export interface UsageEstimate extends PricedModel {
  /** What to reserve while the call is under way: its prompt, and the most output that it allows. */
  readonly usage: Usage;
  /** The size of the prompt, for a call that reserves nothing. */
  readonly promptTokens?: number;
  /** True if this is the agent's own report of a call that the warden already counts elsewhere. */
  readonly isUncounted?: boolean;
}

type Amounts = Pick<UsageTotals, "tokens" | "cost">;

/**
 * Counts one run's calls, tokens, cost and time against its budgets. The agent's reports can only raise the
 * counts.
 */
export class Budget {
  readonly #limits: Budgets;
  readonly #pricing: Pricing;
  #began: number;
  #callsByTool = new Map<string, number>();
  /** What each model call in progress has reserved. */
  readonly #reserved = new Map<UsageEstimate, Amounts>();
  /** For each model, the longest prompt of this run that its server has reported caching. */
  readonly #cachedTokens = new Map<string, number>();
  #used: UsageTotals = { calls: 0, tokens: 0, cost: 0 };

  constructor(
    constitution: Pick<Constitution, "budgets" | "prices">,
    private readonly clock: Clock,
  ) {
    this.#limits = constitution.budgets;
    this.#pricing = new Pricing(constitution, clock);
    this.#began = clock.monotonic();
  }

  get used(): UsageTotals {
    return this.#used;
  }

  /** Continues from the start time and call counts of a run that another process began. */
  resume({ beganMs, calls, callsByTool }: GateState): void {
    this.#began = this.clock.monotonic() - (this.clock.now() - beganMs);
    this.#used = { ...this.#used, calls };
    this.#callsByTool = new Map(callsByTool);
  }

  /** Returns the counts that the policy's rules can read for a call of this tool. */
  factsFor(tool: string): Omit<RunFacts, "level"> {
    // Once too many names are tracked, an untracked tool is given the run's total, so that no limit is
    // evaded.
    const unknown = this.#callsByTool.size < TOOLS_COUNTED_MAX ? 0 : this.#used.calls;
    const seconds = Math.floor((this.clock.monotonic() - this.#began) / 1000);
    const { calls, tokens, cost } = this.#used;
    return { calls, tokens, cost, toolCalls: this.#callsByTool.get(tool) ?? unknown, seconds };
  }

  /** Returns a denial if the budgets allow no further call. `estimate` is given for a model call. */
  refusal(estimate: UsageEstimate | undefined): Verdict | undefined {
    const { calls = Infinity, tokens = Infinity, cost = Infinity, timeMs = Infinity } = this.#limits;
    const used = this.#used;
    if (used.calls >= calls) return budgetDenial("calls", calls);
    if (used.tokens >= tokens) return budgetDenial("tokens", tokens);
    if (used.cost >= cost) return budgetDenial("cost", cost);
    if (this.clock.monotonic() - this.#began >= timeMs) return budgetDenial("time", `${timeMs / 1000} s`);
    if (!estimate) return undefined;
    if (cost < Infinity && !this.#pricing.hasPrice(estimate)) {
      const reason = "this model has no price, so its cost cannot be counted";
      return { decision: "deny", rule: "prices", reason, advice: this.#pricing.remedy };
    }
    if (estimate.isUncounted) return undefined;

    // Only the prompt is certain to be spent. An answer is usually far shorter than its limit, so counting the
    // limit would refuse work that fits.
    const prompt = this.#amountsOf(estimate, this.#expectedPrompt(estimate));
    if (used.tokens + prompt.tokens > tokens)
      return tooLargeDenial(
        "tokens",
        prompt.tokens,
        tokens - used.tokens,
        (amount) => `${formatThousands(amount)} tokens`,
      );
    if (used.cost + prompt.cost > cost)
      return tooLargeDenial("cost", prompt.cost, cost - used.cost, (amount) =>
        formatMoney(amount, this.#pricing.currency),
      );

    // Calls in progress count at their estimates. Otherwise a hundred at once would each find the budget
    // unused.
    const needed = [...this.#reserved.values(), prompt].reduce(add, used);
    if (needed.tokens <= tokens && needed.cost <= cost) return undefined;
    const reason = "calls that are under way may use the rest of the budget";
    return { decision: "deny", rule: "busy", reason, advice: "try again once they have ended" };
  }

  /** Counts a call that was allowed, and reserves its estimate until `end`. */
  begin(tool: string, estimate: UsageEstimate | undefined): void {
    if (estimate?.isUncounted) return;
    this.#used = { ...this.#used, calls: this.#used.calls + 1 };
    if (this.#callsByTool.size < TOOLS_COUNTED_MAX || this.#callsByTool.has(tool))
      this.#callsByTool.set(tool, (this.#callsByTool.get(tool) ?? 0) + 1);
    if (!estimate) return;
    const { cacheRead } = this.#expectedPrompt(estimate);
    this.#reserved.set(estimate, this.#amountsOf(estimate, { ...estimate.usage, cacheRead }));
  }

  /** Replaces a model call's reservation with what it used. Returns that usage and its cost, for the record. */
  end(estimate: UsageEstimate, reported: Usage): Usage & Charge {
    this.#reserved.delete(estimate);
    const usage = this.#complete(estimate, reported);
    const charge = this.#pricing.charge(estimate, usage);
    if (!estimate.isUncounted) {
      this.#used = addCall(this.#used, usage, charge);
      this.#noteCache(estimate.model, reported);
    }
    return { ...usage, ...charge };
  }

  /** Fills in what the server never reported, for a call that ended before it said how large the prompt was. */
  #complete(estimate: UsageEstimate, usage: Usage): Usage {
    const isUnreported =
      usage.estimated && usage.input === estimate.usage.input && usage.cacheRead + usage.cacheWrite === 0;
    if (!isUnreported) return usage;
    // A call that has no outcome of its own is given its estimate, but none of that output was seen.
    const output = usage === estimate.usage ? 0 : usage.output;
    return { ...usage, output, cacheRead: this.#expectedPrompt(estimate).cacheRead };
  }

  /** Each turn of a conversation repeats the one before, so what was cached then is expected to be read now. */
  #expectedPrompt({ model, usage, promptTokens = usage.input }: UsageEstimate): Usage {
    const cacheRead = Math.min(promptTokens, this.#cachedTokens.get(model) ?? 0);
    return { ...usage, input: promptTokens, output: 0, cacheRead };
  }

  #noteCache(model: string, { input, cacheRead, cacheWrite }: Usage): void {
    const known = this.#cachedTokens.get(model);
    if (
      cacheRead + cacheWrite > 0 &&
      (known !== undefined || this.#cachedTokens.size < MODELS_REMEMBERED_MAX)
    )
      this.#cachedTokens.set(model, Math.max(known ?? 0, input));
  }

  /** Prices are looked up before a call only under a cost budget, so that no other call waits for them. */
  #amountsOf(call: PricedModel, usage: Usage): Amounts {
    const { cost = 0 } = this.#limits.cost === undefined ? {} : this.#pricing.charge(call, usage);
    return { tokens: usage.input + usage.output, cost };
  }
}

function add(a: Amounts, b: Amounts): Amounts {
  return { tokens: a.tokens + b.tokens, cost: roundCost(a.cost + b.cost) };
}

function addCall(
  used: UsageTotals,
  { input, output, estimated }: Usage,
  { cost = 0, pricedAs, ...basis }: Charge,
): UsageTotals {
  const standIns = [...new Set([...(used.pricedAs ?? []), ...(pricedAs ?? [])])];
  return {
    ...used,
    ...basis,
    ...(estimated && { estimated }),
    ...add(used, { tokens: input + output, cost }),
    ...(pricedAs && { pricedAs: standIns.slice(0, STAND_INS_NAMED_MAX) }),
  };
}

function tooLargeDenial(
  budget: string,
  needed: number,
  left: number,
  format: (amount: number) => string,
): Verdict {
  return {
    decision: "deny",
    rule: `budgets.${budget}`,
    reason: `this request's prompt needs about ${format(needed)}, and the run's budget has ${format(left)} left`,
    advice: `a shorter prompt, or a new run with a higher budgets.${budget}`,
  };
}

function budgetDenial(budget: string, limit: number | string): Verdict {
  const reason = `this run has used its budget (${budget}: ${limit})`;
  return {
    decision: "deny",
    rule: `budgets.${budget}`,
    reason,
    advice: "no further call passes in this run",
  };
}
