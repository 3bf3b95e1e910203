// Computes an agent's track record from its chain alone, so that anyone who has the chain can recompute it.

import { isToolCall } from "../../record/calls.js";
import type { SealedCapsule } from "../../record/capsule/model.js";
import { decode, isKind } from "../../record/decode.js";
import type { TaskStatus, TrackRecord } from "../../record/events.js";
import { TASK_KINDS } from "../../record/tasks.js";

/** Drift compares this many of the latest calls with as many before them. */
const DRIFT_CALLS = 100;
const DRIFT_CALLS_MIN = 10;

export type { TrackRecord };

/** Add the chain's records in order, and then read the totals. */
export class TrackRecordCounter {
  #born: string | null = null;
  readonly #tasks = new Map<string, TaskStatus>();
  readonly #actions = { proposed: 0, refused: 0 };
  readonly #credits = { reward: 0, inference: 0, learning: 0 };
  readonly #counts = { owner_interventions: 0, rule_updates: 0, terminations: 0 };
  readonly #latestTools: string[] = [];

  add(sealed: SealedCapsule): void {
    const event = decode(sealed);
    this.#born ??= event.record.trigger.timestamp;
    if (event.act) this.#counts.owner_interventions++;
    else if (event.kind === "rules") this.#counts.rule_updates++;
    if (event.record.type === "kill") this.#counts.terminations++;
    if (isKind(event, ["gate/intent", "gate/refusal"]) && isToolCall(event)) {
      this.#actions.proposed++;
      if (event.kind === "gate/refusal") this.#actions.refused++;
      if (this.#latestTools.push(event.tool) > 2 * DRIFT_CALLS) this.#latestTools.shift();
    }
    if (isKind(event, TASK_KINDS)) Object.assign(this.#credits, event.spent);
    if (event.kind === "task/begin") this.#tasks.set(event.task, "interrupted");
    if (event.kind === "task/end") {
      this.#tasks.set(event.task, event.status);
      this.#credits.reward += event.reward;
    }
  }

  get trackRecord(): TrackRecord {
    const tasks = { verified: 0, unverified: 0, failed: 0, stalled: 0, bankrupt: 0, interrupted: 0 };
    for (const status of this.#tasks.values()) tasks[status]++;
    return {
      born: this.#born,
      tasks,
      actions: { ...this.#actions },
      credits: { ...this.#credits },
      ...this.#counts,
    };
  }

  /**
   * The Jensen–Shannon divergence between the tools of its latest calls and of those before, in bits: 0 for
   * the same mix, 1 for none in common. Null if there are too few calls.
   */
  get drift(): number | null {
    const half = this.#latestTools.length >> 1;
    if (half < DRIFT_CALLS_MIN) return null;
    const halves = [this.#latestTools.slice(-2 * half, -half), this.#latestTools.slice(-half)];
    return (entropyOf(halves.flat()) * 2 - halves.reduce((sum, tools) => sum + entropyOf(tools), 0)) / 2;
  }
}

function entropyOf(tools: readonly string[]): number {
  const shares = [...new Set(tools)].map(
    (tool) => tools.filter((each) => each === tool).length / tools.length,
  );
  return shares.reduce((sum, share) => sum - share * Math.log2(share), 0);
}
