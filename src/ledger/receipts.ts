import type { JsonObject } from "../capsule/index.js";
import { inclusionProof, parseCheckpoint } from "../proof/index.js";
import { type ChainOptions, withChain } from "./chain.js";
import { treeOf } from "./checkpoints.js";
import { DOCUMENT_VERSION, RECEIPT } from "./formats.js";
import { announcementOf } from "./sealer.js";

/** Shows that one record is in the chain, and discloses no other. `note` must cover it; by default a new checkpoint does. */
export function makeReceipt(options: ChainOptions, sequence: number, note?: string): Promise<JsonObject> {
  return withChain(options, async (chain) => {
    const checkpoint = note ?? (await chain.checkpoint());
    const { size } = parseCheckpoint(checkpoint);
    return chain.write((store) => ({
      format: RECEIPT,
      version: DOCUMENT_VERSION,
      // As text, so that no tool that reads the receipt can respell its numbers.
      record: store.json(sequence),
      proof: inclusionProof(treeOf(store), sequence, size),
      checkpoint,
      keys: store
        .signers()
        .filter((signer) => signer.sequence < size)
        .map((signer) => announcementOf(store, signer)),
    }));
  });
}
