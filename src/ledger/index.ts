export {
  type AnchorState,
  anchorNow,
  checkpointsToHandOver,
  dropQueuedAnchors,
  readAnchorStates,
} from "./anchoring.js";
export { noChain } from "./chain.js";
export { type Epoch, readEpochs, rotateKey } from "./epochs.js";
export { findRecord, type Reference } from "./find.js";
export { BUNDLE, BUNDLED_TEXT, DOCUMENT_VERSION } from "./formats.js";
export { conformSigningKeys } from "./key-file.js";
export {
  AgentLedger,
  type Ledger,
  type LedgerEntry,
  type LedgerOptions,
  type LedgerQuery,
  openLedger,
} from "./ledger.js";
export { PrivateDatabase } from "./private-database.js";
export type { Queries } from "./queries.js";
export { makeReceipt } from "./receipts.js";
export { Rereader } from "./rereader.js";
export { type KeptText, SideStore, saltedHash, TEXT_CHARACTERS_MAX } from "./side-store.js";
export type { Batch } from "./sources/batch.js";
export { type ChainSource, readSource } from "./sources/index.js";
export { ledgerPath } from "./store.js";
export type { Verification, VerifyOptions } from "./verify.js";

/** Verifying and importing. They load on demand, since no writer should wait for them. */
export async function loadVerifier(): Promise<
  typeof import("./import.js") & Pick<typeof import("./verify.js"), "verifySource">
> {
  return { ...(await import("./import.js")), verifySource: (await import("./verify.js")).verifySource };
}
