// The records of the tasks that Lorica's own loop carries out.
import type { CapsuleDraft } from "./capsule/model.js";
import { byPolicy, encode } from "./encode.js";
import type { RunIdentity } from "./envelope.js";
import type { Event, KindIn } from "./events.js";

export const TASK_KINDS = ["task/begin", "task/end", "task/fund", "task/study"] as const;
/** The `host` that the runs and calls of Lorica's own loop are recorded under. */
export const LOOP_HOST = "lorica-agent";

/**
 * The memory session in which the loop stores finished tasks. No tool can add to it, so an agent cannot forge
 * a memory that says a task was verified.
 */
export const TASKS_SESSION = "lorica-tasks";

export function taskRecord(run: RunIdentity, event: Event<KindIn<"task">>, summary: string): CapsuleDraft {
  const worked = event.kind !== "task/end" || event.status === "verified" || event.status === "unverified";
  return encode(
    event,
    { source: "gateway", run },
    {
      type: "agent",
      parent_id: run.id,
      trigger: { type: "user_request" },
      authority: byPolicy(run),
      outcome: { status: event.kind === "task/begin" ? "pending" : worked ? "success" : "failure", summary },
    },
  );
}
