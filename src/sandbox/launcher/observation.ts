// The events that the launcher reports about the system calls made inside a sandbox.
import type { constants } from "node:os";
import type { LauncherFrame } from "./wire.js";

export interface SyscallCaller {
  /** The id of the calling thread, inside the sandbox. */
  readonly pid: number;
  /**
   * The serial number of the last exec by this process or its ancestors. It is 0 unless the plan sets
   * `lineage`.
   */
  readonly lineage: number;
}

/**
 * A system call as the observer read it. Paths are best effort: another thread can change them afterwards.
 */
type Attempt =
  | {
      readonly kind: "exec";
      readonly path: string;
      /** The lineage number that this exec starts. */
      readonly begins: number;
      readonly argv: readonly string[];
    }
  | { readonly kind: "write" | "mkdir" | "remove" | "socket"; readonly path: string }
  | { readonly kind: "move"; readonly path: string; readonly to: string }
  | { readonly kind: "forbidden" | "severe"; readonly call: string };

export type Observation =
  | (SyscallCaller & Attempt)
  | { readonly kind: "decoy"; readonly path: string }
  /** The warden sent no heartbeat for this long, and the sandbox was frozen until it did. */
  | { readonly kind: "stalled"; readonly ms: number }
  /** Every exec and file change after this event was refused. */
  | { readonly kind: "restrained" };

export type FileChange = SyscallCaller &
  (
    | { readonly kind: "write" | "mkdir" | "remove"; readonly path: string }
    | { readonly kind: "move"; readonly path: string; readonly to: string }
  );

/** A file change that waits for the warden's decision. */
export interface GuardedChange {
  readonly change: FileChange;
  /** The path of the calling program, or empty if it is unknown. */
  readonly program: string;
  /** The mode that a new file would get, before the umask. For a move, the flags of renameat2. */
  readonly mode: number;
}

/**
 * The answer to a guarded change. `proceed` lets the call run, and an errno name fails it. `done` reports
 * success for a call that the warden has carried out itself, or that should have no effect. `reopen` makes an
 * exclusive open return the existing file, truncated.
 */
export type ChangeDecision = "proceed" | "done" | "reopen" | keyof typeof constants.errno;

/** Returns undefined for a frame that is not an observation. */
export function parseObservation(frame: LauncherFrame): Observation | undefined {
  const [kind, first = "", second, subject = "", detail = ""] = frame;
  const [pid, lineage] = [Number(first), Number(second)];
  switch (kind) {
    case "write":
    case "mkdir":
    case "remove":
    case "socket":
      return { kind, pid, lineage, path: subject };
    case "move":
      return { kind, pid, lineage, path: subject, to: detail };
    case "exec":
      return { kind, pid, lineage, path: subject, begins: Number(detail), argv: frame.slice(5) };
    case "forbidden":
    case "severe":
      return { kind, pid, lineage, call: subject };
    case "decoy":
      return { kind, path: first };
    case "stalled":
      return { kind, ms: Number(first) };
    case "restrained":
      return { kind };
    default:
      return undefined;
  }
}
