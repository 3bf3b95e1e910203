export type { CapsuleDraft, SealedCapsule } from "../record/capsule/model.js";
export type { Ledger, LedgerQuery } from "./ledger.js";
export { openLedger } from "./open.js";
export type { Intent } from "./verify/audit.js";
