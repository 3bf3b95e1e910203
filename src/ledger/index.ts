export { AgentLedger } from "./agent-ledger.js";
export {
  type AnchorState,
  anchorNow,
  checkpointsToHandOver,
  dropQueuedAnchors,
  readAnchorStates,
} from "./anchoring.js";
export { noChain } from "./chain.js";
export { type Epoch, readEpochs, readFirstAnnouncement, rotateKey } from "./epochs.js";
export { proveRange, signReportHeader } from "./excerpt.js";
export { findRecord, type Reference } from "./find.js";
export { BUNDLE, BUNDLED_TEXT, DOCUMENT_VERSION } from "./formats.js";
export { conformSigningKeys } from "./key-file.js";
export { filterOf, type Ledger, type LedgerEntry, type LedgerQuery } from "./ledger.js";
export { type LedgerOptions, openLedger } from "./open.js";
export {
  chainNamed,
  chainWhere,
  readPage,
  readSequences,
  type StoredChain,
  treeSoFar,
} from "./postgres/chains.js";
export { Postgres, planned, type Query } from "./postgres/database.js";
export { Replicas } from "./postgres/replicas.js";
export { LEDGER_TABLES } from "./postgres/tables.js";
export { PrivateDatabase } from "./private-database.js";
export type { Queries } from "./queries.js";
export { makeReceipt } from "./receipts.js";
export { Rereader } from "./rereader.js";
export { RunOutput } from "./run-output.js";
export { type KeptText, SideStore, saltedHash, TEXT_CHARACTERS_MAX, type TextOwner } from "./side-store.js";
export type { Batch } from "./sources/batch.js";
export { type ChainSource, readSource } from "./sources/index.js";
export { tryLock } from "./sqlite.js";
export { ledgerPath } from "./store.js";
export type { Verification, VerifyOptions } from "./verify.js";

/** Verifying and importing. They load on demand, since no writer should wait for them. */
export async function loadVerifier(): Promise<
  typeof import("./import.js") & Pick<typeof import("./verify.js"), "verifySource">
> {
  return { ...(await import("./import.js")), verifySource: (await import("./verify.js")).verifySource };
}
export { type AnchorVerdict, judgeAnchors, ownAnchorTrust } from "./anchor-verdict.js";
