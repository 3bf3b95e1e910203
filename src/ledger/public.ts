export type { CapsuleDraft, SealedCapsule } from "../capsule/index.js";
export type { Intent } from "./audit.js";
export { type Ledger, type LedgerQuery, openLedger } from "./ledger.js";
