export type { CapsuleDraft, SealedCapsule } from "../capsule/index.js";
export { type Ledger, openLedger } from "./ledger.js";
