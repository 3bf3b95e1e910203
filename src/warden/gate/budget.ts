import type { Clock } from "../../base/clock.js";
import type { Budgets, Price } from "../../policy/constitution/model.js";
import { matchesAny } from "../../policy/constitution/patterns.js";
import type { RunFacts, Verdict } from "../../policy/tools/verdict.js";
import type { UsageTotals } from "../../record/events.js";
import type { Usage } from "../../sandbox/egress/routes/usage.js";
import type { GateState } from "./resume.js";

const TOOLS_COUNTED_MAX = 10_000;

/** The most that a model call is expected to use. */
export interface UsageEstimate {
  readonly model: string;
  readonly usage: Usage;
  /** True if this is the agent's own report of a call that the warden already counts elsewhere. */
  readonly isUncounted?: boolean;
}

/**
 * Counts one run's calls, tokens, cost and time against its budgets. The agent's reports can only raise the
 * counts.
 */
export class Budget {
  #began: number;
  #callsByTool = new Map<string, number>();
  readonly #inProgress = new Set<UsageEstimate>();
  #used: UsageTotals = { calls: 0, tokens: 0, cost: 0 };

  constructor(
    private readonly limits: Budgets,
    private readonly prices: Readonly<Record<string, Price>>,
    private readonly clock: Clock,
  ) {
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
    return { ...this.#used, toolCalls: this.#callsByTool.get(tool) ?? unknown, seconds };
  }

  /** Returns a denial if the budgets allow no further call. `estimate` is given for a model call. */
  refusal(estimate: UsageEstimate | undefined): Verdict | undefined {
    const { calls = Infinity, tokens = Infinity, cost = Infinity, timeMs = Infinity } = this.limits;
    const used = this.#used;
    if (used.calls >= calls) return budgetDenial("calls", calls);
    if (used.tokens >= tokens) return budgetDenial("tokens", tokens);
    if (used.cost >= cost) return budgetDenial("cost", cost);
    if (this.clock.monotonic() - this.#began >= timeMs) return budgetDenial("time", `${timeMs / 1000} s`);
    if (!estimate) return undefined;
    if (cost < Infinity && !this.#priceOf(estimate.model)) {
      const advice = `these models have one: ${Object.keys(this.prices).join(", ")}`;
      return {
        decision: "deny",
        rule: "prices",
        reason: "this model has no price, so its cost cannot be counted",
        advice,
      };
    }
    // Calls in progress count at their estimates. Otherwise a hundred at once would each find the budget
    // unused.
    const reserved = [...this.#inProgress].reduce((sum, each) => this.#plus(sum, each), used);
    if (reserved.tokens < tokens && reserved.cost < cost) return undefined;
    const reason = "calls that are under way may use the rest of the budget";
    return { decision: "deny", rule: "busy", reason, advice: "try again once they have ended" };
  }

  /** Counts a call that was allowed, and reserves its estimate until `end`. */
  begin(tool: string, estimate: UsageEstimate | undefined): void {
    if (estimate?.isUncounted) return;
    this.#used = { ...this.#used, calls: this.#used.calls + 1 };
    if (this.#callsByTool.size < TOOLS_COUNTED_MAX || this.#callsByTool.has(tool))
      this.#callsByTool.set(tool, (this.#callsByTool.get(tool) ?? 0) + 1);
    if (estimate) this.#inProgress.add(estimate);
  }

  /** Replaces a model call's estimate with its actual usage. Returns its cost, if the model has a price. */
  end(estimate: UsageEstimate, usage: Usage): number | undefined {
    this.#inProgress.delete(estimate);
    if (!estimate.isUncounted) this.#used = this.#plus(this.#used, { ...estimate, usage });
    return this.#costOf({ ...estimate, usage });
  }

  #plus({ calls, tokens, cost }: UsageTotals, call: UsageEstimate): UsageTotals {
    return {
      calls,
      tokens: tokens + call.usage.input + call.usage.output,
      cost: rounded(cost + (this.#costOf(call) ?? 0)),
    };
  }

  #costOf({ model, usage }: UsageEstimate): number | undefined {
    const price = this.#priceOf(model);
    if (!price) return undefined;
    const { input = 0, output = 0, cacheRead = input, cacheWrite = input } = price;
    const uncached = Math.max(0, usage.input - usage.cacheRead - usage.cacheWrite);
    return rounded(
      (uncached * input +
        usage.cacheRead * cacheRead +
        usage.cacheWrite * cacheWrite +
        usage.output * output) /
        1e6,
    );
  }

  /** Returns the price under the longest pattern that matches the model. */
  #priceOf(model: string): Price | undefined {
    const matching = Object.entries(this.prices).filter(([pattern]) => matchesAny([pattern], model));
    return matching.sort(([a], [b]) => b.replaceAll("*", "").length - a.replaceAll("*", "").length)[0]?.[1];
  }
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

function rounded(cost: number): number {
  return Math.round(cost * 1e9) / 1e9;
}
