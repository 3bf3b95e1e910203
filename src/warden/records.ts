import { hash } from "node:crypto";
import type { CapsuleDraft, SealedCapsule } from "../capsule/index.js";
import { clockSetting } from "../clock.js";
import type { Level, Peaks } from "../containment/index.js";
import type { NetworkEvent } from "../egress/index.js";
import type { Session, Used } from "../gate/index.js";
import type { Ledger } from "../ledger/index.js";
import type { LimitMethods, LimitName, OpenCounts, Process } from "../sandbox/index.js";
import type { Change, Quarantined } from "../workspace/index.js";
import type { Grant } from "./path-grants.js";

export const RUN_DOMAIN = "lorica.run";
const VERSION = 1;

/** What the kernel saw a process attempt. */
export type KernelEvent = Partial<Grant> & {
  readonly pid?: number;
  readonly refused?: string;
  /** Why the sandbox stopped something that programs do without. That is not a refusal. */
  readonly error?: string;
} & (
    | { readonly op: "exec"; readonly path: string; readonly argv: readonly string[] }
    | { readonly op: "read" | "write" | "mkdir" | "remove" | "socket" | "decoy"; readonly path: string }
    | { readonly op: "move"; readonly path: string; readonly to: string }
    | { readonly op: "call"; readonly name: string }
    | { readonly op: "stall"; readonly ms: number }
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
  /** What was allowed for reading by name. Set if reads are recorded. */
  readonly readable?: readonly string[];
  readonly withheld: readonly string[];
  /** A gateway that serves an unconfined client has none. */
  readonly sandbox?: LimitMethods & {
    readonly landlock: number;
    readonly freezer: string;
    readonly ebpf?: true;
  };
  readonly level: Level;
  readonly mode: "enforce" | "report";
  /** Set if a fleet's constitution governs the run. */
  readonly imposed?: true;
  /** The known agent whose profile applied or, with no sandbox, whose hooks tell of this run. */
  readonly host?: string | undefined;
  /** Set if this is the check of a task, to the run that has the task. */
  readonly checks?: string | undefined;
  /** Set if this is an MCP server, with the run that it serves. */
  readonly server?: { readonly name: string; readonly of: string };
}

export interface Closing {
  readonly kind: "close";
  readonly code: number;
  /** Set if Lorica ended the run. */
  readonly limit?: LimitName;
  /** Set if the command could not be started, or the sandbox was lost. */
  readonly error?: string;
  /** The cause, if the agent reached L5. */
  readonly terminated?: string;
  readonly changed: ChangeCounts;
  readonly level: Level;
  readonly peaks?: Peaks;
  readonly used?: Used;
  /** Set if the eBPF observer was on, and lasted. */
  readonly opens?: OpenCounts;
}

export type RunEntry =
  | Opening
  | Closing
  | { readonly kind: "activity"; readonly events: readonly RunEvent[] }
  | {
      readonly kind: "level";
      readonly level: Level;
      readonly cause: string;
      readonly processes: readonly Process[];
    }
  | { readonly kind: "plea"; readonly text: string }
  | { readonly kind: "changes"; readonly changes: readonly Change[] }
  | { readonly kind: "quarantine"; readonly quarantined: readonly Quarantined[] };

export interface Telling {
  readonly source: "kernel" | "proxy" | "gateway" | "operator" | "claim";
  readonly status: "pending" | "success" | "failure" | "blocked";
  readonly summary: string;
  readonly time?: Date;
  readonly durationMs?: number;
}

export function runRecord(run: Session, entry: RunEntry, telling: Telling): CapsuleDraft {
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
      environment: {
        lorica: {
          version: VERSION,
          source,
          confined: run.confined,
          policy: run.policy,
          ...entry,
          ...(opens && !run.confined && { clock: clockSetting() }),
        },
      },
    },
    authority: { type: "policy", policy_reference: `sha3_${run.policy}` },
    execution: { duration_ms: Math.round(durationMs) },
    outcome: { status, summary },
  };
}

/** The chain takes each id once, so of two processes that derive the same, one is first. */
export function recordIdFrom(text: string): string {
  return hash("sha256", text).replace(/^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/, "$1-$2-8$3-8$4-$5");
}

/** What a record says about a run, if a warden of this version wrote it. */
export function entryOf(record: SealedCapsule): (RunEntry & { readonly policy: string }) | undefined {
  const fields = record.context.environment.lorica as RunEntry & { version: number; policy: string };
  return record.domain === RUN_DOMAIN && fields?.version === VERSION && fields.kind ? fields : undefined;
}

/** The opening records of the agent's own runs, newest first. Its servers' are left out. */
export async function* openings(ledger: Ledger): AsyncIterable<SealedCapsule> {
  for await (const { record } of ledger.read({ domain: RUN_DOMAIN, type: "workflow", newestFirst: true })) {
    const entry = entryOf(record);
    if (entry?.kind === "open" && !entry.server) yield record;
  }
}

/** In parts, since an agent decides how many there are. */
export function quarantineRecords(run: Session, all: readonly Quarantined[]): CapsuleDraft[] {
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
