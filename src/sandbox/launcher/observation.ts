import type { constants } from "node:os";
import type { Frame } from "./wire.js";

export interface Caller {
  /** The thread's, inside the sandbox. */
  readonly pid: number;
  /** The number of the last exec by its process or that one's ancestors; 0 unless the plan asks for it. */
  readonly lineage: number;
}

/** An attempt as the kernel showed it. Paths are best effort: another thread can change them afterwards. */
type Attempt =
  | {
      readonly kind: "exec";
      readonly path: string;
      readonly begins: number;
      readonly argv: readonly string[];
    }
  | { readonly kind: "write" | "mkdir" | "remove" | "socket"; readonly path: string }
  | { readonly kind: "move"; readonly path: string; readonly to: string }
  | { readonly kind: "forbidden" | "severe"; readonly call: string };

export type Observation =
  | (Caller & Attempt)
  | { readonly kind: "decoy"; readonly path: string }
  /** The warden sent no pulse for this long, and the tree was frozen until it did. */
  | { readonly kind: "stalled"; readonly ms: number }
  /** Every exec and change after this one was refused. */
  | { readonly kind: "restrained" };

export type FileChange = Caller &
  (
    | { readonly kind: "write" | "mkdir" | "remove"; readonly path: string }
    | { readonly kind: "move"; readonly path: string; readonly to: string }
  );

/** A change that waits for a decision. */
export interface Question {
  readonly change: FileChange;
  /** The caller's program; empty if that cannot be told. */
  readonly program: string;
  /** The mode that a new file would get, before the umask. For a move, the flags of renameat2. */
  readonly mode: number;
}

/**
 * `done` reports success for a call that the warden has carried out, or that is to have no effect.
 * `reopen` makes an exclusive open return the existing file, emptied.
 */
export type Decision = "proceed" | "done" | "reopen" | keyof typeof constants.errno;

export function observationIn(frame: Frame): Observation | undefined {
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
