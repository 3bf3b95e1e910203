// The records of the tasks that Lorica's own loop carries out.
import type { CapsuleDraft, SealedCapsule } from "../capsule/index.js";
import { fieldsOf, type Session } from "../gate/index.js";

export const TASK_DOMAIN = "lorica.task";
/** As the host of that loop's runs and calls. */
export const LOOP_HOST = "lorica-agent";

/** Of its memories of tasks. No tool can add to it, so what it says was verified is no agent's own word. */
export const TASKS_SESSION = "lorica-tasks";

/** Every record of the domain holds it, so the newest tells how the agent stands. */
export interface Account {
  readonly credits: number;
  /** In all its life. */
  readonly spent: { readonly inference: number; readonly learning: number };
  readonly tau: number;
}

/** After the last two, the task can be taken up again. */
export type TaskStatus = "verified" | "unverified" | "failed" | "stalled" | "bankrupt" | "interrupted";

export interface TaskBeginning {
  readonly kind: "begin";
  /** The same each time that the task is taken up. */
  readonly task: string;
  /** The salted hashes of its text and of the core. */
  readonly text: string;
  readonly core: string | null;
}

export interface TaskEnding {
  readonly kind: "end";
  readonly task: string;
  readonly status: TaskStatus;
  /** Whether a check ran, and the run in which it did if it was a command. */
  readonly checked: boolean | string;
  readonly steps: number;
  readonly tools: readonly string[];
  /** In credits. */
  readonly inference: number;
  readonly learning: number;
  readonly reward: number;
}

export type TaskEntry = Account & (TaskBeginning | TaskEnding | { readonly kind: "fund" | "study" });

export function taskRecord(run: Session, entry: TaskEntry, summary: string): CapsuleDraft {
  const { id, policy, confined } = run;
  const worked = entry.kind !== "end" || entry.status === "verified" || entry.status === "unverified";
  return {
    type: "agent",
    domain: TASK_DOMAIN,
    parent_id: id,
    trigger: { type: "user_request", source: "gateway" },
    context: {
      session_id: id,
      environment: { lorica: { version: 1, source: "gateway", confined, policy, ...entry } },
    },
    authority: { type: "policy", policy_reference: `sha3_${policy}` },
    outcome: { status: entry.kind === "begin" ? "pending" : worked ? "success" : "failure", summary },
  };
}

export function taskEntryOf(record: SealedCapsule | undefined): TaskEntry | undefined {
  return fieldsOf(record, TASK_DOMAIN);
}
