export type { CapsuleDraft, SealedCapsule } from "../record/capsule/model.js";
export type { Intent } from "./audit.js";
export type { Ledger, LedgerQuery } from "./ledger.js";
export { openLedger } from "./open.js";
