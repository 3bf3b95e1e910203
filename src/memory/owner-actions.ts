// What an owner can do to a vault's keys, copies and grants. Each of the `OwnerActions` is sealed in the
// ledger. The modules that do the work are imported on demand, because they load large cryptography
// libraries.

import type { JsonObject } from "../record/capsule/canonical.js";
import { type QueueStatus, type ReplicaSettings, readQueues } from "./backup/outbox.js";
import type { RestoreCounts, RestoreOptions } from "./backup/restore.js";
import type { KeyCard } from "./custody/card.js";
import type { VaultIdentity } from "./custody/identity.js";
import type { VaultProtection } from "./custody/owner-key.js";
import { CIDS_PER_RECORD_MAX, type KeylessVault, unknownMemoryError } from "./keyless-vault.js";
import type { VaultRecords } from "./records.js";
import type { Grant } from "./share/grants.js";
import type { ShareToken } from "./share/tokens.js";
import type { Vault } from "./vault.js";

/** The owner confirms this text, and the ledger records it. */
export const BLACK_BOX_WARNING = "No guardian can ever open this vault again. This cannot be undone.";

/** Signs an action with the operator's key and appends it to the ledger. */
export type ActionSealer = (
  keyless: KeylessVault,
  act: string,
  summary: string,
  fields?: JsonObject,
) => Promise<unknown>;

export class OwnerActions {
  constructor(private readonly seal: ActionSealer) {}

  /** Replaces the vault key. Without `protection`, the vault is unlocked in the same way as before. */
  async rotateKey(records: VaultRecords, protection: VaultProtection | undefined): Promise<void> {
    const { changeCustody } = await import("./custody/changes.js");
    await changeCustody(records, protection ? { protection } : {}, () =>
      this.seal(records.keyless, "vault-key", "the vault key was replaced"),
    );
  }

  /** Lets another vault recover this one until `untilMs`. Null removes the guardian. */
  async setGuardian(
    records: VaultRecords,
    guardian: { card: KeyCard; untilMs: number } | null,
  ): Promise<void> {
    const { changeCustody } = await import("./custody/changes.js");
    const summary = guardian ? `${guardian.card.id} can recover the vault` : "the vault has no guardian";
    const fields: JsonObject = guardian
      ? { guardian: guardian.card.id, until_ms: guardian.untilMs }
      : { guardian: null };
    await changeCustody(records, { guardian }, () => this.seal(records.keyless, "guardian", summary, fields));
  }

  /** Opens the vault with its guardian's keys, and gives it a new key file. */
  async recover(keyless: KeylessVault, guardian: VaultIdentity): Promise<void> {
    const { recoverWithGuardian } = await import("./custody/changes.js");
    await recoverWithGuardian(keyless, guardian, () =>
      this.seal(keyless, "recover", "the guardian recovered the vault", { guardian: guardian.card.id }),
    );
  }

  /** Removes the guardian, and permanently rules out another. */
  async makeBlackBox(records: VaultRecords): Promise<void> {
    const { changeCustody } = await import("./custody/changes.js");
    await changeCustody(records, { isBlackBox: true }, () =>
      this.seal(records.keyless, "black-box", BLACK_BOX_WARNING, { confirmed: BLACK_BOX_WARNING }),
    );
  }

  /** Starts a key backup. Resolves to the path of the previous backup, if that was a different file. */
  async startBackup(records: VaultRecords, path: string, passphrase: string): Promise<string | undefined> {
    const { startBackup } = await import("./backup/backup-header.js");
    const previousPath = await startBackup(records, path, passphrase);
    await this.seal(records.keyless, "backup", "a key backup is kept");
    return previousPath;
  }

  /** Queues every block for the new replicas. `localBytesMax` limits the size of the blocks kept locally. */
  async addReplicas(
    keyless: KeylessVault,
    replicas: readonly ReplicaSettings[],
    localBytesMax: number | undefined,
  ): Promise<void> {
    const { addReplicas } = await import("./backup/replication.js");
    const { replicaName } = await import("./backup/replica.js");
    await addReplicas(keyless.store, replicas, localBytesMax);
    if (replicas.length === 0) return;
    await this.seal(keyless, "replicate", "encrypted blocks are replicated", {
      replicas: replicas.map(replicaName),
    });
  }

  async restore(keyless: KeylessVault, options: RestoreOptions): Promise<RestoreCounts> {
    const { restoreVault } = await import("./backup/restore.js");
    const counts = await restoreVault(keyless, options);
    await this.seal(keyless, "restore", "the vault was restored from a key backup", { ...counts });
    return counts;
  }

  /** Allows tokens to be made for the holder of a card. Every memory that the grant names must exist. */
  async grant(vault: Vault, terms: Omit<Grant, "cid">): Promise<void> {
    const { addGrant } = await import("./share/grants.js");
    for (const cid of terms.cids ?? []) if (!(await vault.get(cid))) throw unknownMemoryError(cid);
    const [to, grant] = [terms.card.id, await addGrant(vault.records, terms)];
    await this.seal(vault.records.keyless, "grant", `${to} may be given memories`, { to, grant });
  }

  /** Makes tokens for a recipient, and records which memories they hold before it returns them. */
  async share(records: VaultRecords, to: string, cids: readonly string[]): Promise<ShareToken[]> {
    const { makeTokens } = await import("./share/tokens.js");
    const tokens = await makeTokens(records, to, cids);
    for (let first = 0; first < tokens.length; first += CIDS_PER_RECORD_MAX) {
      const shared = tokens.slice(first, first + CIDS_PER_RECORD_MAX).map(({ cid }) => cid);
      const summary = `memories shared with ${to}: ${shared.length}`;
      await this.seal(records.keyless, "share", summary, { to, cids: shared });
    }
    return tokens;
  }
}

/** Uploads to the replicas in this process, repairs the key backup, and reports what is still queued. */
export async function syncNow(
  keyless: KeylessVault,
  onProgress: (sent: number) => unknown,
): Promise<QueueStatus[]> {
  const { uploadQueuedBlocks } = await import("./backup/replication.js");
  const { repairBackup } = await import("./backup/backup-file.js");
  await uploadQueuedBlocks(keyless.store, onProgress);
  await keyless.reconcile();
  await repairBackup(keyless.store);
  return readQueues(keyless.store);
}
