export type { Change as SnapshotChange } from "./entries.js";
export type { Snapshots } from "./snapshots.js";

/** Loads on demand, since most runs take no snapshot. */
export async function loadSnapshots(): Promise<typeof import("./snapshots.js") & typeof import("./undo.js")> {
  return { ...(await import("./snapshots.js")), ...(await import("./undo.js")) };
}
