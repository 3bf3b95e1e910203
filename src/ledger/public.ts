export type { CapsuleDraft, SealedCapsule } from "../capsule/index.js";
export type { Intent } from "./audit.js";
export type { Ledger, LedgerQuery } from "./ledger.js";
export { openLedger } from "./open.js";
