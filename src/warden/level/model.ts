// The interfaces through which the rest of the warden sees the agent's containment level.
import type { ContainmentState, FindingKind, Level } from "../../policy/containment/levels.js";
import type { SandboxProcess } from "../../sandbox/launcher/processes.js";

/** The part of Lorica that observed a finding. */
export type FindingSource = "kernel" | "proxy" | "gateway";

export interface LevelView {
  readonly level: Level;
  readonly standing: ContainmentState;
}

/** Takes evidence against the agent. It can raise the level, but never lower it. */
export interface FindingSink {
  /** `detail` is redacted and sealed in the ledger. `command` is free text, so it goes to the side store. */
  report(kind: FindingKind, detail: string, source: FindingSource, command?: readonly string[]): void;
  /** Counts a refused call or message. Many in a short time are a finding. */
  noteDenial(): void;
}

/** Something that must obey the agent's level, and must stop if records can no longer be written. */
export interface LevelListener {
  /** Applies the level. Resolves, once it is in force, to the processes that are running. */
  enforce(state: ContainmentState): Promise<readonly SandboxProcess[]>;
  abort(error: string): void;
  /** Seals buffered events, so that the evidence for a finding comes before it in the chain. */
  flush?(): Promise<void>;
}

/** What a sandbox's supervisor needs. */
export interface LevelControl extends LevelView, FindingSink {
  /** Returns a function that removes the listener. */
  addListener(listener: LevelListener): () => void;
}
