import { setImmediate as nextTurn } from "node:timers/promises";
import type { AnchorTrust } from "../ledger/anchors/model.js";
import { type AnchorVerdict, judgeAnchors } from "../ledger/anchors/verdict.js";
import { requireAs } from "../record/decode.js";
import { ERASURE_DOMAIN, MEMORY_DOMAIN } from "../record/envelope.js";
import { cidOf, follows } from "./block.js";
import { type Custodian, unknownMemory } from "./custodian.js";

export interface MemoryVerdict {
  readonly blocks: number;
  readonly forgotten: number;
  /** Of the record that sealed the last block checked. */
  readonly sequence: number | undefined;
  readonly fault?: string;
}

/**
 * Holds the blocks against the chain, up to `cid` or to the end, with no vault key and changing nothing.
 * It believes the chain's records, so verify those too.
 */
export async function verifyMemory(custodian: Custodian, upTo?: string): Promise<MemoryVerdict> {
  const { store, ledger } = custodian;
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
        fault: `record ${record.sequence} does not follow on block ${verdict.blocks - 1}`,
      };
    for (const cid of cids) {
      const fail = (fault: string): MemoryVerdict => ({
        ...verdict,
        fault: `block ${verdict.blocks} (${cid}) ${fault}`,
      });
      const block = store.exists ? await store.block(verdict.blocks) : undefined;
      if (!block) return fail("has gone");
      const bytes = block.bytes ?? (await custodian.fetchEvicted(cid));
      if (block.cid !== cid || cidOf(bytes) !== cid) return fail("is not as it was sealed");
      if (!follows(bytes, previous)) return fail("does not name the block before it");
      const hasShare = store.shares.isLive(verdict.blocks);
      if (!(hasShare && block.isLive) && !erased.has(cid)) await readCertificates(); // It may have gone just now.
      if (erased.has(cid) && hasShare)
        return fail(
          "has a certificate of erasure, and still has its share; `lorica memory status` finishes that",
        );
      if (!erased.has(cid) && !(hasShare && block.isLive))
        return fail("can no longer be opened, and no certificate says so");
      verdict.forgotten += Number(erased.has(cid));
      verdict.sequence = record.sequence;
      previous = cid;
      if (++verdict.blocks % 64 === 0) await nextTurn(); // The driver frees its memory only between turns.
      if (cid === upTo) return verdict;
    }
  }
  if (upTo !== undefined) throw unknownMemory(upTo);
  return verdict;
}

/** Checks the anchors that cover the verified blocks. An earlier anchor says nothing about them, so it is ignored. */
export function verifyMemoryAnchors(
  chain: Parameters<typeof judgeAnchors>[0],
  { sequence = 0 }: MemoryVerdict,
  trust: AnchorTrust,
  isRequired: boolean,
): Promise<AnchorVerdict> {
  const covering = chain.enclosed.filter(({ checkpoint }) => checkpoint.size > sequence);
  return judgeAnchors({ ...chain, enclosed: covering }, trust, isRequired);
}
