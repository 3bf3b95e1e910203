import type { Clock } from "../../base/time-source.js";
import type { Budgets, Price } from "../../policy/constitution/model.js";
import { matchesAny } from "../../policy/constitution/patterns.js";
import type { Facts, Verdict } from "../../policy/constitution/verdict.js";
import type { Used } from "../../record/events.js";
import type { Usage } from "../../sandbox/egress/routes/usage.js";
import type { Past } from "./past.js";

const TOOLS_COUNTED_MAX = 10_000;

/** The most that a model call is expected to use. */
export interface Estimate {
  readonly model: string;
  readonly usage: Usage;
  /** It is the agent's own account of a call that the warden counts elsewhere. */
  readonly isUncounted?: boolean;
}

/** One run's counts. What the agent says can only add to them. */
export class Budget {
  #began: number;
  #callsByTool = new Map<string, number>();
  readonly #underWay = new Set<Estimate>();
  #used: Used = { calls: 0, tokens: 0, cost: 0 };

  constructor(
    private readonly limits: Budgets,
    private readonly prices: Readonly<Record<string, Price>>,
    private readonly clock: Clock,
  ) {
    this.#began = clock.monotonic();
  }

  get used(): Used {
    return this.#used;
  }

  resume({ beganMs, calls, callsByTool }: Past): void {
    this.#began = this.clock.monotonic() - (this.clock.now() - beganMs);
    this.#used = { ...this.#used, calls };
    this.#callsByTool = new Map(callsByTool);
  }

  factsFor(tool: string): Omit<Facts, "level"> {
    // Past the limit on names, a tool that has no count of its own is given the whole.
    const unknown = this.#callsByTool.size < TOOLS_COUNTED_MAX ? 0 : this.#used.calls;
    const seconds = Math.floor((this.clock.monotonic() - this.#began) / 1000);
    return { ...this.#used, toolCalls: this.#callsByTool.get(tool) ?? unknown, seconds };
  }

  /** Why no further call may start, if so. */
  refusal(estimate: Estimate | undefined): Verdict | undefined {
    const { calls = Infinity, tokens = Infinity, cost = Infinity, timeMs = Infinity } = this.limits;
    const used = this.#used;
    if (used.calls >= calls) return spent("calls", calls);
    if (used.tokens >= tokens) return spent("tokens", tokens);
    if (used.cost >= cost) return spent("cost", cost);
    if (this.clock.monotonic() - this.#began >= timeMs) return spent("time", `${timeMs / 1000} s`);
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
    // Or a hundred calls at once would each find the budget untouched.
    const promised = [...this.#underWay].reduce((sum, each) => this.#plus(sum, each), used);
    if (promised.tokens < tokens && promised.cost < cost) return undefined;
    const reason = "calls that are under way may use the rest of the budget";
    return { decision: "deny", rule: "busy", reason, advice: "try again once they have ended" };
  }

  begin(tool: string, estimate: Estimate | undefined): void {
    if (estimate?.isUncounted) return;
    this.#used = { ...this.#used, calls: this.#used.calls + 1 };
    if (this.#callsByTool.size < TOOLS_COUNTED_MAX || this.#callsByTool.has(tool))
      this.#callsByTool.set(tool, (this.#callsByTool.get(tool) ?? 0) + 1);
    if (estimate) this.#underWay.add(estimate);
  }

  /** Returns the call's cost, if its model has a price. */
  end(estimate: Estimate, usage: Usage): number | undefined {
    this.#underWay.delete(estimate);
    if (!estimate.isUncounted) this.#used = this.#plus(this.#used, { ...estimate, usage });
    return this.#costOf({ ...estimate, usage });
  }

  #plus({ calls, tokens, cost }: Used, call: Estimate): Used {
    return {
      calls,
      tokens: tokens + call.usage.input + call.usage.output,
      cost: rounded(cost + (this.#costOf(call) ?? 0)),
    };
  }

  #costOf({ model, usage }: Estimate): number | undefined {
    const price = this.#priceOf(model);
    if (!price) return undefined;
    const { input = 0, output = 0, cacheRead = input, cacheWrite = input } = price;
    const fresh = Math.max(0, usage.input - usage.cacheRead - usage.cacheWrite);
    return rounded(
      (fresh * input + usage.cacheRead * cacheRead + usage.cacheWrite * cacheWrite + usage.output * output) /
        1e6,
    );
  }

  /** That of the longest name that fits. */
  #priceOf(model: string): Price | undefined {
    const fitting = Object.entries(this.prices).filter(([pattern]) => matchesAny([pattern], model));
    return fitting.sort(([a], [b]) => b.replaceAll("*", "").length - a.replaceAll("*", "").length)[0]?.[1];
  }
}

function spent(budget: string, limit: number | string): Verdict {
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
