export { addUnlessKnown, type Brought } from "./bring/brought.js";
export { readMemories } from "./bring/files.js";
export { CONTENT_BYTES_MAX, RULES_TAG } from "./capture.js";
export { bucketAt } from "./carry/bucket-url.js";
export { type ReplicaSettings, readQueues, stopBackup } from "./carry/outbox.js";
export {
  blocksSealedBy,
  type Certifier,
  CIDS_MAX,
  Custodian,
  certifierFor,
  unknownMemory,
} from "./custodian.js";
export type { Card } from "./custody/card.js";
export { readCustody } from "./custody/custody.js";
export { didOf } from "./custody/did.js";
export { readKeyPaths } from "./custody/key-paths.js";
export { conformVaultKeys, vaultKeyFiles } from "./custody/sealing.js";
export {
  DEFAULT_MODEL,
  loadEmbedder,
  readEmbeddingSetup,
  setUpEmbeddings,
} from "./find/embedder.js";
export { loadRuntime } from "./find/runtime.js";
export type { Content, Hit, NewMemory, SearchOptions, StoredMemory } from "./model.js";
export { renderPage } from "./page.js";
export type { Profile } from "./profile/profile.js";
export type { ProfileChange, Profiles } from "./profile/profiles.js";
export {
  asData,
  chooseHits,
  estimateTokens,
  RECALL_TOKENS,
  type RecallOptions,
  withoutTags,
} from "./recall.js";
export type { Records } from "./records.js";
export { checkPair, cosine, type SafetyPair } from "./safety.js";
export type { Grant } from "./share/grants.js";
export type { Inventoried } from "./store.js";
export { Vault } from "./vault.js";
export { type MemoryVerdict, verifyMemory } from "./verify.js";

/** Custody, carrying, sharing and profiles. They load on demand, since no add or search should wait for their libraries. */
export function loadCommands(): Promise<typeof import("./commands.js")> {
  return import("./commands.js");
}
export { decrypt, encrypt } from "./cipher.js";
export { isInScope, sessionInScope } from "./scope.js";
