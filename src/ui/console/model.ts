// What the page is sent. Every text in it may be an agent's.
import type { Metrics, measureChain } from "../../agents/loop/metrics.js";
import type { Rule } from "../../memory/rules/model.js";
import type { Inventoried } from "../../memory/store.js";
import type { SealedCapsule } from "../../record/capsule/model.js";
import type { Description } from "../../record/describe/describe.js";
import type { Remedy } from "../../record/describe/remedies.js";
import type { Waiting } from "../../warden/operator/waiting.js";

export interface ChainState {
  /** An overseer verifies a record once, when it is `received`. */
  readonly state: "checking" | "empty" | "verified" | "received" | "broken";
  readonly detail: string;
}

export interface AgentCard {
  readonly name: string;
  /** Null if nothing has said. */
  readonly level: number | null;
  readonly cause: string;
  /** What lifts the level, if it is not a release from here. */
  readonly cure: string | null;
  /** Set if one of the listed holds accounts for the level. */
  readonly isHeld?: boolean;
  readonly size: number;
  readonly runs: readonly { readonly id: string; readonly command: string; readonly confined: boolean }[];
  readonly budget: { readonly share: number | null; readonly words: string } | null;
  readonly chain: ChainState;
  /** Whatever else needs an operator. */
  readonly concerns: readonly string[];
}

export interface Overview {
  readonly scope: "local" | "fleet";
  readonly place: string;
  readonly canAct: boolean;
  readonly agents: readonly AgentCard[];
  /** The arguments come as text, so that no number in them is respelled on the way. */
  readonly approvals: readonly (Omit<Waiting, "arguments" | "effects"> & {
    readonly agent: string;
    readonly arguments: string | null;
    readonly effects: string | null;
  })[];
  /** Calls that wait beyond those. */
  readonly moreApprovals: number;
  readonly holds: readonly { readonly target: string; readonly words: string }[];
}

export interface RunSummary {
  readonly id: string;
  readonly command: string;
  readonly began: string;
  readonly workspace: string;
  readonly policy: string;
  readonly confined: boolean;
  readonly isReportOnly: boolean;
  /** For an MCP server, the run that it serves. */
  readonly serves: string | null;
  /** Null if it has no closing record. */
  readonly ending: { readonly words: string; readonly isGood: boolean } | null;
  readonly tokens: number;
}

export interface History {
  readonly runs: readonly (RunSummary & { readonly refusals: number })[];
  /** After each of the latest tasks, oldest first. */
  readonly tasks: readonly {
    readonly time: string;
    readonly status: string;
    readonly credits: number;
    readonly tau: number;
  }[];
}

export interface Row extends Description {
  readonly sequence: number;
  readonly time: string;
}

export interface Line {
  readonly text: string;
  readonly refused?: string | undefined;
  readonly remedy?: Remedy | undefined;
}

export interface Detail {
  readonly record: SealedCapsule;
  readonly row: Row;
  readonly remedy: Remedy | undefined;
  /** The events or changes that the record holds. */
  readonly lines: readonly Line[];
  /** For a gated call. A text is null if it is erased, or is not on this machine. */
  readonly call?: {
    readonly tool: string;
    readonly reason: string;
    readonly arguments: string | null;
    readonly effects: string | null;
    readonly result: string | null;
    /** What the kernel and the proxy saw until its outcome. Null if no sandbox was watching. */
    readonly seen: readonly Line[] | null;
    readonly unshown: number;
  };
}

export interface Changes {
  readonly files: readonly {
    readonly name: string;
    readonly how: string;
    readonly patch: readonly string[];
  }[];
  readonly unshown: number;
  readonly hasSnapshot: boolean;
}

export interface MemoryView {
  readonly openedBy: string | null;
  readonly isOpen: boolean;
  readonly blocks: readonly (Inventoried & {
    readonly isAnchored: boolean;
    readonly content?: string | undefined;
  })[];
  readonly total: number;
  readonly anchors: readonly string[];
  readonly erasures: readonly Row[];
  readonly grants: readonly Row[];
}

export interface MindView {
  readonly openedBy: string | null;
  readonly metrics: Awaited<ReturnType<typeof measureChain>> & Partial<Metrics>;
  /** Null until the owner opens the vault. */
  readonly rules:
    | readonly (Pick<Rule, "id" | "text" | "origin" | "status" | "helped" | "harmed" | "broken"> & {
        readonly evidence: readonly (Row | string)[];
      })[]
    | null;
}

export interface SocietyView {
  readonly name: string;
  readonly generation: number;
  readonly treasury: number;
  readonly members: readonly {
    readonly name: string;
    readonly standing: string;
    readonly credits: number;
    readonly karma: number;
  }[];
  readonly contracts: readonly {
    readonly id: number;
    readonly title: string;
    readonly status: string;
    readonly client: string;
    readonly budget: number;
    readonly parties: readonly string[];
  }[];
}

export type UndoView = Readonly<Record<"restored" | "removed" | "left", readonly string[]>>;
