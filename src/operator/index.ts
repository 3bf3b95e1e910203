export { findRun, type OpenAgent, otherAgentsHint, requireRecords, withAgent } from "./open-agent.js";
export { howOf, hunksBetween, octal, patchOf } from "./patch.js";
export { findSnapshot } from "./snapshot.js";
export { type Undone, undoRun } from "./undo.js";
export { proposalOf, type Waiting, waitingOf, waitingWith } from "./waiting.js";
