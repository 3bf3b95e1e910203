import { setImmediate as nextTurn } from "node:timers/promises";
import type { AnchorTrust } from "../ledger/anchors/model.js";
import { type AnchorVerdict, verifyAnchors } from "../ledger/anchors/verdict.js";
import { requireAs } from "../record/decode.js";
import { ERASURE_DOMAIN, MEMORY_DOMAIN } from "../record/envelope.js";
import { computeCid, linksTo } from "./block.js";
import { type KeylessVault, unknownMemoryError } from "./keyless-vault.js";

export interface MemoryVerdict {
  readonly blocks: number;
  readonly forgotten: number;
  /** The sequence number of the ledger record that sealed the last block checked. */
  readonly sequence: number | undefined;
  readonly fault?: string;
}

/**
 * Checks that each block matches the ledger and links to its predecessor, and that its share is erased if and
 * only if a certificate says so. It stops at the block `upTo`, if given. It needs no vault key and changes
 * nothing. It trusts the ledger's records, so verify the ledger too.
 */
export async function verifyMemory(keyless: KeylessVault, upTo?: string): Promise<MemoryVerdict> {
  const { store, ledger } = keyless;
  const verdict = { blocks: 0, forgotten: 0, sequence: undefined as number | undefined };
  const erased = new Set<string>();
  let lastCertificate = -1;
  const readCertificates = async (): Promise<void> => {
    for await (const { record } of ledger.read({ domain: ERASURE_DOMAIN, afterSequence: lastCertificate })) {
      for (const cid of requireAs(record, "memory.erasure").cids) erased.add(cid);
      lastCertificate = record.sequence;
    }
  };
  await readCertificates();

  let previous: string | null = null;
  for await (const { record } of ledger.read({ domain: MEMORY_DOMAIN })) {
    const { first, cids } = requireAs(record, "memory");
    if (first !== verdict.blocks)
      return {
        ...verdict,
        fault: `record ${record.sequence} does not continue from block ${verdict.blocks - 1}`,
      };
    for (const cid of cids) {
      const fail = (fault: string): MemoryVerdict => ({
        ...verdict,
        fault: `block ${verdict.blocks} (${cid}) ${fault}`,
      });
      const block = store.exists ? await store.block(verdict.blocks) : undefined;
      if (!block) return fail("is missing");
      const bytes = block.bytes ?? (await keyless.fetchEvicted(cid));
      if (block.cid !== cid || computeCid(bytes) !== cid)
        return fail("differs from the block that was sealed");
      if (!linksTo(bytes, previous)) return fail("does not link to the previous block");
      const hasShare = store.shares.isLive(verdict.blocks);
      // It may have just been erased.
      if (!(hasShare && block.isLive) && !erased.has(cid)) await readCertificates();
      if (erased.has(cid) && hasShare)
        return fail(
          "has an erasure certificate but still has its key share; run `lorica memory status` to finish the erasure",
        );
      if (!erased.has(cid) && !(hasShare && block.isLive))
        return fail("can no longer be decrypted, but has no erasure certificate");
      verdict.forgotten += Number(erased.has(cid));
      verdict.sequence = record.sequence;
      previous = cid;
      // The SQLite driver frees memory only between event loop turns.
      if (++verdict.blocks % 64 === 0) await nextTurn();
      if (cid === upTo) return verdict;
    }
  }
  if (upTo !== undefined) throw unknownMemoryError(upTo);
  return verdict;
}

/**
 * Checks the anchors that cover the verified blocks. An earlier anchor says nothing about them, so it is
 * ignored.
 */
export function verifyMemoryAnchors(
  chain: Parameters<typeof verifyAnchors>[0],
  { sequence = 0 }: MemoryVerdict,
  trust: AnchorTrust,
  isRequired: boolean,
): Promise<AnchorVerdict> {
  const covering = chain.enclosed.filter(({ checkpoint }) => checkpoint.size > sequence);
  return verifyAnchors({ ...chain, enclosed: covering }, trust, isRequired);
}
