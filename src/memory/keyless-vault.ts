import { nowForExpiry } from "../base/clock-jumps.js";
import { count as counted } from "../base/display.js";
import { LoricaError } from "../base/errors.js";
import { agentFolder, memoryFolder, resolveAgent, resolveHome } from "../base/home.js";
import { AgentLedger } from "../ledger/agent-ledger.js";
import type { LedgerOptions } from "../ledger/open.js";
import type { CapsuleDraft, SealedCapsule } from "../record/capsule/model.js";
import { requireAs } from "../record/decode.js";
import { encode } from "../record/encode.js";
import { ERASURE_DOMAIN, MEMORY_DOMAIN, type RunIdentity } from "../record/envelope.js";
import type { Event } from "../record/events.js";
import { dispatchOutbox } from "./backup/dispatch.js";
import { invalidMemoryError, parseTimeMs } from "./capture.js";
import type { BlockKind, ForgetTarget } from "./model.js";
import { type BlockRef, MemoryStore } from "./store.js";
import type { VaultState } from "./tables.js";

/**
 * A restore gives this expiry time to blocks that were already forgotten, so that they get an erasure
 * certificate.
 */
export const FORGOTTEN_BEFORE_RESTORE_MS = 0;
export const CIDS_PER_RECORD_MAX = 1000;

/**
 * Builds the ledger record for a vault event. It comes from an operator's action or from
 * `memoryRecordBuilder`.
 */
export type MemoryRecordBuilder = (event: Event, summary: string) => CapsuleDraft;

/** Attributes records to the gateway of `run`. Without a run, they are marked as a program's own claims. */
export function memoryRecordBuilder(run?: Omit<RunIdentity, "policy">): MemoryRecordBuilder {
  const origin = run
    ? ({ source: "gateway", run: { id: run.id, confined: run.confined } } as const)
    : ({ source: "claim" } as const);
  return (event, summary) =>
    encode(event, origin, { trigger: { source: "memory" }, outcome: { status: "success", summary } });
}

/**
 * The vault operations that need no key: sealing blocks into the agent's ledger, and erasing them. This class
 * never loads the vault key and cannot read a memory, which is why the warden may use it in its own process.
 */
export class KeylessVault {
  readonly home: string;
  readonly agent: string;
  readonly store: MemoryStore;
  readonly ledger: AgentLedger;

  constructor(
    options: Pick<LedgerOptions, "home" | "agent">,
    private readonly buildRecord: MemoryRecordBuilder = memoryRecordBuilder(),
  ) {
    this.home = resolveHome(options.home);
    this.agent = resolveAgent(options.agent, this.home);
    this.store = new MemoryStore(memoryFolder(this.home, this.agent));
    this.ledger = new AgentLedger(this);
  }

  /**
   * Seals the CID of every block up to the given one, including blocks whose writer died before sealing them.
   */
  async sealUpTo({ position, cid }: BlockRef): Promise<void> {
    let known = { first: position, cids: [cid] };
    for (;;) {
      const newest = await this.ledger.appendAfterNewest(MEMORY_DOMAIN, (last) =>
        countSealedBlocks(last) === known.first
          ? {
              ...this.buildRecord({ kind: "memory", ...known }, `memories added: ${known.cids.length}`),
              type: "vault",
            }
          : undefined,
      );
      const sealed = countSealedBlocks(newest);
      if (sealed > position) return;
      known = { first: sealed, cids: await this.store.cids(sealed, CIDS_PER_RECORD_MAX) };
      if (known.cids.length === 0)
        throw new LoricaError(
          "MEMORY_ALTERED",
          `block ${sealed} is missing from ${this.store.folder}`,
          "run lorica memory verify",
        );
    }
  }

  /**
   * Brings the store and the ledger into agreement: completes any work that a crash interrupted, and erases
   * what has expired. Creates no files for an agent that has no memory.
   */
  async reconcile(): Promise<VaultState> {
    const { count, head, lastErasure, guardianUntilMs } = await this.store.state();
    const sealed = countSealedBlocks(await this.ledger.newest({ domain: MEMORY_DOMAIN }));
    // Read the count again, because another writer may have added and sealed a block between the two reads.
    if (sealed > count && sealed > (await this.store.state()).count)
      throw new LoricaError(
        "MEMORY_ALTERED",
        `the ledger has sealed ${counted(sealed, "block")}, but ${this.store.folder} holds ${count}`,
        "restore that folder from a backup; if there is none, continue under a new --agent",
      );
    if (head && sealed < count) await this.sealUpTo({ position: count - 1, cid: head });
    const certified = (await this.ledger.newest({ domain: ERASURE_DOMAIN }))?.sequence ?? -1;
    if (certified > lastErasure) await this.#carryOutErasuresAfter(lastErasure);
    // The folder was copied from another ledger, whose higher sequence numbers would hide this one's
    // certificates.
    if (certified < lastErasure) {
      await this.store.database.write((sql) => sql.run("UPDATE state SET last_erasure = -1"));
      await this.#carryOutErasuresAfter(-1);
    }
    const nowMs = this.#timeToEraseBy();
    await this.#forgetExpired(nowMs);
    if (guardianUntilMs !== null && guardianUntilMs <= nowMs) await this.#removeExpiredGuardian();
    if (count > 0) await dispatchOutbox(this.store);
    return this.store.state();
  }

  /** Writes the latest change to the key backup, and starts an uploader for the replicas. */
  async propagateChanges(): Promise<void> {
    // Notes the clock's setting, because the change may have added something that expires.
    this.#timeToEraseBy();
    const backupError = await dispatchOutbox(this.store);
    if (backupError) process.emitWarning(backupError, "Lorica");
  }

  /** Fetches a block that is now stored only on a replica. */
  async fetchEvicted(cid: string): Promise<Buffer> {
    return (await import("./backup/replication.js")).fetchEvicted(this.store, cid);
  }

  /** Throws unless a block with this CID exists. A forgotten block counts as existing. */
  async requireKnown(cid: string): Promise<void> {
    if ((await this.store.positionOf(String(cid))) === undefined) throw unknownMemoryError(cid);
  }

  /** True if the store exists or the ledger records any memory. */
  async hasMemory(): Promise<boolean> {
    return this.store.exists || (await this.ledger.newest({ domain: MEMORY_DOMAIN })) !== undefined;
  }

  /** Erases memories, and returns their CIDs. */
  async forget(target: ForgetTarget, buildRecord: MemoryRecordBuilder = this.buildRecord): Promise<string[]> {
    await this.reconcile();
    return this.#forget(
      await this.#find(typeof target === "string" ? [target] : (target ?? {})),
      buildRecord,
    );
  }

  /**
   * Erases every record with this label, such as all grants to one recipient or all versions of one profile.
   */
  async forgetByLabel(kind: BlockKind, label: string, buildRecord: MemoryRecordBuilder): Promise<string[]> {
    await this.reconcile();
    return this.#forget(await this.store.select({ kind, label }), buildRecord);
  }

  async close(): Promise<void> {
    this.store.close();
    await this.ledger.close();
  }

  async #forget(places: readonly BlockRef[], buildRecord: MemoryRecordBuilder): Promise<string[]> {
    await this.#erase(places, buildRecord, "forgotten");
    if (places.length > 0) await this.propagateChanges();
    return places.map((place) => place.cid);
  }

  async #find(target: Exclude<ForgetTarget, string>): Promise<BlockRef[]> {
    if (Symbol.iterator in target) {
      const places: BlockRef[] = [];
      for (const cid of new Set(target)) {
        await this.requireKnown(cid);
        places.push(...(await this.store.select({ cid })));
      }
      return places;
    }
    const { session, before } = target;
    if ((session ?? before ?? undefined) === undefined)
      throw invalidMemoryError("say what to forget: a CID, a session, or a time");
    if (session !== undefined && typeof session !== "string")
      throw invalidMemoryError("the session is not text");
    return this.store.select({
      label: session,
      beforeMs: before === undefined ? undefined : parseTimeMs(before, "`before`"),
    });
  }

  #timeToEraseBy(): number {
    return this.store.exists ? nowForExpiry(agentFolder(this.home, this.agent)) : Date.now();
  }

  async #forgetExpired(nowMs: number): Promise<void> {
    if ((await this.store.expiredBy(nowMs)).length === 0) return;
    await this.#erase(
      await this.store.expiredBy(FORGOTTEN_BEFORE_RESTORE_MS),
      this.buildRecord,
      "forgotten before the restore",
    );
    await this.#erase(await this.store.expiredBy(nowMs), this.buildRecord, "expired");
  }

  async #removeExpiredGuardian(): Promise<void> {
    const query =
      "UPDATE state SET custody = json_remove(custody, '$.guardian'), guardian_until_ms = NULL WHERE guardian_until_ms <= ?";
    await this.store.database.write((sql) => sql.run(query, Date.now()));
    await this.store.database.scrub(true);
  }

  /**
   * Seals the erasure certificate before it erases anything. After a crash, `reconcile` completes a certified
   * erasure, whereas a share erased without a certificate could not be told apart from tampering.
   */
  async #erase(places: readonly BlockRef[], buildRecord: MemoryRecordBuilder, reason: string): Promise<void> {
    if (places.length === 0) return;
    // Fail now, or a failed command would leave a certificate that takes effect later.
    this.store.openShares(false);
    const { lastErasure } = await this.store.state();
    for (let start = 0; start < places.length; start += CIDS_PER_RECORD_MAX) {
      const cids = places.slice(start, start + CIDS_PER_RECORD_MAX).map(({ cid }) => cid);
      await this.ledger.append({
        ...buildRecord({ kind: "memory.erasure", cids }, `memories ${reason}: ${cids.length}`),
        type: "vault",
      });
    }
    await this.#carryOutErasuresAfter(lastErasure);
  }

  async #carryOutErasuresAfter(afterSequence: number): Promise<void> {
    for await (const { record } of this.ledger.read({ domain: ERASURE_DOMAIN, afterSequence }))
      await this.store.erase(requireAs(record, "memory.erasure").cids, record.sequence);
  }
}

export function unknownMemoryError(cid: string): LoricaError {
  return new LoricaError(
    "MEMORY_UNKNOWN",
    `this agent has no memory ${String(cid).slice(0, 80)}`,
    "a search shows each hit's CID",
  );
}

/** Returns how many blocks the ledger has sealed, up to and including this record of added memories. */
export function countSealedBlocks(record: SealedCapsule | undefined): number {
  const added = record && requireAs(record, "memory");
  return added ? added.first + added.cids.length : 0;
}
