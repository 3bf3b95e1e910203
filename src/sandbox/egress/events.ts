import type { NetworkEvent } from "../../record/activity.js";

export type { NetworkEvent };

export interface NetworkRecord {
  add(event: NetworkEvent): void;
  /** Pending while the record is behind, or lacks a call that the sandbox has already made. Whatever would add to it waits. */
  room(): Promise<void>;
}
