export { eraseText, type Leftover, leftAfterForgetting } from "./erasure.js";
export { certifierOf, sealAct } from "./memory-acts.js";
export {
  findRun,
  type OpenAgent,
  openAgent,
  otherAgentsHint,
  requireRecords,
  whereOthersAre,
  withAgent,
} from "./open-agent.js";
export { howOf, hunksBetween, octal, patchOf } from "./patch.js";
export { findSnapshot } from "./snapshot.js";
export { type Undone, undoRun } from "./undo.js";
export { proposalOf, requireSeen, type Waiting, waitingOf, waitingWith } from "./waiting.js";
