import type { CapsuleDraft, SealedCapsule } from "../capsule/index.js";
import type { NetworkEvent } from "../egress/index.js";
import type { LimitMethods, LimitName } from "../sandbox/index.js";
import type { Change, Quarantined } from "../workspace/index.js";

export const RUN_DOMAIN = "lorica.run";
const VERSION = 1;

/** What the kernel saw a process attempt. */
export type KernelEvent = { readonly pid: number; readonly refused?: string; readonly needs?: string } & (
  | { readonly op: "exec"; readonly path: string; readonly argv: readonly string[] }
  | { readonly op: "write" | "mkdir" | "remove" | "socket"; readonly path: string }
  | { readonly op: "move"; readonly path: string; readonly to: string }
  | { readonly op: "call"; readonly name: string }
);

export type Happening = KernelEvent | NetworkEvent;

/** `at` counts milliseconds from the run's opening. `times` counts identical events in a row. */
export type RunEvent = Happening & { readonly at: number; times?: number };

export type ChangeCounts = Record<Change["how"], number>;

export interface Opening {
  readonly kind: "open";
  readonly command: readonly string[];
  readonly workspace: string;
  readonly writable: readonly string[];
  readonly withheld: readonly string[];
  readonly sandbox: LimitMethods & { readonly landlock: number };
}

export interface Closing {
  readonly kind: "close";
  readonly code: number;
  /** Set if Lorica ended the run. */
  readonly limit?: LimitName;
  /** Set if the command could not be started, or the sandbox was lost. */
  readonly error?: string;
  readonly changed: ChangeCounts;
}

export type RunEntry =
  | Opening
  | Closing
  | { readonly kind: "activity"; readonly events: readonly RunEvent[] }
  | { readonly kind: "changes"; readonly changes: readonly Change[] }
  | { readonly kind: "quarantine"; readonly quarantined: readonly Quarantined[] };

export interface RunIdentity {
  /** Also the id of its opening record, and the session and parent of the others. */
  readonly id: string;
  readonly policy: string;
}

export interface Telling {
  readonly source: "kernel" | "proxy" | "operator";
  readonly status: "pending" | "success" | "failure" | "blocked";
  readonly summary: string;
  readonly time?: Date;
  readonly durationMs?: number;
}

export function runRecord(run: RunIdentity, entry: RunEntry, telling: Telling): CapsuleDraft {
  const { source, status, summary, time = new Date(), durationMs = 0 } = telling;
  const opens = entry.kind === "open";
  return {
    ...(opens ? { id: run.id } : { parent_id: run.id }),
    type: opens ? "workflow" : entry.kind === "activity" ? "agent" : "system",
    domain: RUN_DOMAIN,
    trigger: {
      type: opens ? "user_request" : "system",
      source,
      timestamp: time,
      request: opens ? entry.command.join(" ") : "",
    },
    context: {
      session_id: run.id,
      environment: { lorica: { version: VERSION, source, confined: true, policy: run.policy, ...entry } },
    },
    authority: { type: "policy", policy_reference: `sha3_${run.policy}` },
    execution: { duration_ms: Math.round(durationMs) },
    outcome: { status, summary },
  };
}

/** What a record says about a run, if a warden of this version wrote it. */
export function entryOf(record: SealedCapsule): (RunEntry & { readonly policy: string }) | undefined {
  const fields = record.context.environment.lorica as RunEntry & { version: number; policy: string };
  return record.domain === RUN_DOMAIN && fields?.version === VERSION && fields.kind ? fields : undefined;
}

/** In parts, since an agent decides how many there are. */
export function quarantineRecords(run: RunIdentity, all: readonly Quarantined[]): CapsuleDraft[] {
  const PART = 100;
  return Array.from({ length: Math.ceil(all.length / PART) }, (_, index) => {
    const quarantined = all.slice(index * PART, (index + 1) * PART);
    const summary = `quarantined: ${quarantined.length}`;
    return runRecord(
      run,
      { kind: "quarantine", quarantined },
      { source: "kernel", status: "blocked", summary },
    );
  });
}
