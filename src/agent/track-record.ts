// What an agent's chain alone says of it. Whoever holds the chain can work it out again.
import type { SealedCapsule } from "../capsule/index.js";
import { actOf, gateEntryOf, isToolCall } from "../gate/index.js";
import { RULES_DOMAIN } from "../rules/index.js";
import { type TaskStatus, taskEntryOf } from "../warden/index.js";

/** The latest calls are compared with as many before them. */
const DRIFT_CALLS = 100;
const DRIFT_CALLS_MIN = 10;

export interface TrackRecord {
  /** The time of its first record. */
  readonly born: string | null;
  /** Each by how it last stood. */
  readonly tasks: Record<TaskStatus, number>;
  readonly actions: { readonly proposed: number; readonly refused: number };
  readonly credits: { readonly reward: number; readonly inference: number; readonly learning: number };
  readonly owner_interventions: number;
  readonly rule_updates: number;
  readonly terminations: number;
}

export class Tally {
  #born: string | null = null;
  readonly #tasks = new Map<string, TaskStatus>();
  readonly #actions = { proposed: 0, refused: 0 };
  readonly #credits = { reward: 0, inference: 0, learning: 0 };
  readonly #counts = { owner_interventions: 0, rule_updates: 0, terminations: 0 };
  readonly #latestTools: string[] = [];

  add(record: SealedCapsule): void {
    this.#born ??= record.trigger.timestamp;
    const [call, task, isOwners] = [gateEntryOf(record), taskEntryOf(record), actOf(record) !== undefined];
    if (isOwners) this.#counts.owner_interventions++;
    else if (record.domain === RULES_DOMAIN) this.#counts.rule_updates++;
    if (record.type === "kill") this.#counts.terminations++;
    if (call && isToolCall(call) && (call.kind === "intent" || call.kind === "refusal")) {
      this.#actions.proposed++;
      if (call.kind === "refusal") this.#actions.refused++;
      if (this.#latestTools.push(call.tool) > 2 * DRIFT_CALLS) this.#latestTools.shift();
    }
    if (task) Object.assign(this.#credits, task.spent);
    if (task?.kind === "begin") this.#tasks.set(task.task, "interrupted");
    if (task?.kind === "end") {
      this.#tasks.set(task.task, task.status);
      this.#credits.reward += task.reward;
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

  /** The Jensen–Shannon divergence of the tools that it calls, in bits: 0 for the same mix, 1 for none in common. */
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
