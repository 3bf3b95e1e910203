// The response types of the console's API, shared with the page. Any string in them may come from an agent.
import type { AgentMetrics, measureChain } from "../../agents/loop/metrics.js";
import type { Rule } from "../../memory/rules/model.js";
import type { BlockSummary } from "../../memory/store.js";
import type { SealedCapsule } from "../../record/capsule/model.js";
import type { Description } from "../../record/describe/describe.js";
import type { Remedy } from "../../record/describe/remedies.js";
import type { DraftStatus } from "../../warden/drafts/find.js";
import type { FileGroup } from "../../warden/drafts/listing.js";
import type { HistoryItem } from "../../warden/drafts/phrases.js";
import type { HeldCallDetails } from "../../warden/operator/held-call.js";

/** The result of verifying an agent's chain. */
export interface ChainState {
  /** `received` is for fleets: the overseer verified each record once, on arrival. */
  readonly state: "checking" | "empty" | "verified" | "received" | "broken";
  readonly detail: string;
}

/** One agent's current status. */
export interface AgentCard {
  readonly name: string;
  /** The containment level, or null if it is unknown. */
  readonly level: number | null;
  /** Why the agent is at that level. */
  readonly cause: string;
  /** Set if a release from this console would not lift the level. Says what would, or that nothing will. */
  readonly remedy: string | null;
  /** True if the level is explained by one of the overview's `holds`. */
  readonly isHeld?: boolean;
  /** The number of records in its chain. */
  readonly size: number;
  /** The runs that are in progress. */
  readonly runs: readonly { readonly id: string; readonly command: string; readonly confined: boolean }[];
  /**
   * The usage of those runs. `share` is the largest fraction used of any budget, or null if there is no
   * budget.
   */
  readonly budget: { readonly share: number | null; readonly words: string } | null;
  readonly chain: ChainState;
  /** Null in a fleet. A size that would have to be measured first is null. */
  readonly drafts: readonly DraftStatus[] | null;
  /** Other problems that need an operator's attention. */
  readonly concerns: readonly string[];
}

/** The data for the first screen. */
export interface ConsoleOverview {
  readonly scope: "local" | "fleet";
  /** The host name, or the fleet's domain and tenant. */
  readonly place: string;
  /** False for an auditor, who has read-only access. */
  readonly canAct: boolean;
  readonly agents: readonly AgentCard[];
  /**
   * The held calls. Arguments are sent as JSON text, so that the browser cannot round or reformat a number.
   */
  readonly approvals: readonly (Omit<HeldCallDetails, "arguments" | "effects"> & {
    readonly agent: string;
    readonly arguments: string | null;
    readonly effects: string | null;
  })[];
  /** How many more calls are held than `approvals` lists. */
  readonly moreApprovals: number;
  /** The fleet's containment holds that are in force. */
  readonly holds: readonly { readonly target: string; readonly words: string }[];
}

export interface RunView {
  readonly id: string;
  readonly command: string;
  readonly began: string;
  readonly workspace: string;
  readonly policy: string;
  readonly confined: boolean;
  readonly isReportOnly: boolean;
  /** The id of the draft that it worked on, if any. */
  readonly draft: string | null;
  /** For an MCP server's run, the id of the agent's run that it serves. */
  readonly serves: string | null;
  /** Null if the run has no closing record. */
  readonly ending: { readonly words: string; readonly isGood: boolean } | null;
  readonly tokens: number;
  /** The cost of its model calls, in words. */
  readonly cost: string | null;
}

export interface RunHistory {
  readonly runs: readonly (RunView & { readonly refusals: number })[];
  /** The agent's balance and threshold after each of its latest tasks, oldest first. */
  readonly tasks: readonly {
    readonly time: string;
    readonly status: string;
    readonly credits: number;
    readonly tau: number;
  }[];
}

/** One record in a timeline. */
export interface TimelineRow extends Description {
  readonly sequence: number;
  readonly time: string;
}

/** One event or file change within a record. */
export interface DetailLine {
  readonly text: string;
  readonly refused?: string | undefined;
  readonly remedy?: Remedy | undefined;
}

export interface RecordDetailView {
  readonly record: SealedCapsule;
  readonly row: TimelineRow;
  readonly remedy: Remedy | undefined;
  /** The events or file changes that the record holds. */
  readonly lines: readonly DetailLine[];
  /** Set for a gated call. A text is null if it was erased or is not stored on this machine. */
  readonly call?: {
    readonly tool: string;
    readonly reason: string;
    readonly arguments: string | null;
    readonly effects: string | null;
    readonly result: string | null;
    /** What the kernel and the proxy observed during the call. Null if the agent was not in a sandbox. */
    readonly seen: readonly DetailLine[] | null;
    /** How many more events there were than `seen` lists. */
    readonly unshown: number;
  };
}

/** The files that a run changed. Those in its draft, if it had one, are only in `drafted`. */
export interface ChangesView {
  readonly files: readonly {
    readonly name: string;
    readonly how: string;
    readonly patch: readonly string[];
  }[];
  /** How many more files changed than `files` lists. */
  readonly unshown: number;
  readonly hasSnapshot: boolean;
  /** True if the run has more records than were read. The lists that come from records are then incomplete. */
  readonly isCut?: true;
  readonly drafted: (Pick<ChangesView, "files" | "unshown"> & { readonly id: string }) | null;
}

/** The start of a list, and the length of all of it. */
export interface Excerpt<Item> {
  readonly first: readonly Item[];
  readonly total: number;
}

export interface DraftView extends Pick<DraftStatus, "id" | "bytes" | "runs"> {
  readonly workspace: string;
  readonly state: DraftStatus["state"] | "finished";
  /** An undo or a discard must name it, and is refused if the draft has another by then. */
  readonly stamp: string;
  readonly canUndo: boolean;
  /** Null while a run is working on the draft, or if there is a `problem`. */
  readonly files: DraftFilesView | null;
  /** Why the files cannot be listed. */
  readonly problem: string | null;
}

export interface DraftFilesView {
  /** Each request for a page, a diff or an apply must name it, and is refused if the draft has changed. */
  readonly fingerprint: string;
  /** The first page of each group. A file is identified by its group and position, never by its name. */
  readonly groups: Readonly<Record<FileGroup, Excerpt<DraftFile>>>;
  readonly history: Excerpt<HistoryItem>;
  readonly notes: Excerpt<string>;
}

export interface DraftFile {
  readonly name: string;
  readonly how: string;
  /** Why it is protected, if it is. */
  readonly protection: string | null;
}

/** What an apply did, or in a dry run would do. */
export interface ApplyView {
  /** The `merged` files are also counted as added or modified. */
  readonly counts: Readonly<Record<"added" | "modified" | "removed" | "merged", number>>;
  readonly refs: Excerpt<string>;
  readonly conflicts: Excerpt<{
    readonly name: string;
    readonly reason: string;
    /** Null if the conflict is not at exactly one listed file. */
    readonly file: { readonly group: FileGroup; readonly position: number } | null;
  }>;
  /** True if nothing is written, because the conflicts are in the draft's commits. */
  readonly isBlocked: boolean;
  /** The writes that failed. */
  readonly left: Excerpt<string>;
  readonly notes: Excerpt<string>;
}

export interface MemoryView {
  /** The kind of key that opens the vault, such as `passphrase`. */
  readonly openedBy: string | null;
  readonly isOpen: boolean;
  readonly blocks: readonly (BlockSummary & {
    readonly isAnchored: boolean;
    /** The decrypted text, only while the vault is open. */
    readonly content?: string | undefined;
  })[];
  readonly total: number;
  readonly anchors: readonly string[];
  readonly erasures: readonly TimelineRow[];
  readonly grants: readonly TimelineRow[];
}

/** The data for the Learning tab. */
export interface LearningView {
  readonly openedBy: string | null;
  readonly metrics: Awaited<ReturnType<typeof measureChain>> & Partial<AgentMetrics>;
  /** Null until the owner opens the vault. */
  readonly rules:
    | readonly (Pick<Rule, "id" | "text" | "origin" | "status" | "helped" | "harmed" | "broken"> & {
        readonly evidence: readonly (TimelineRow | string)[];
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

/** The paths that an undo restores, removes and leaves unchanged. */
export type UndoView = Readonly<Record<"restored" | "removed" | "left", readonly string[]>>;
