import type { JsonObject } from "../../record/capsule/canonical.js";
import { parseCheckpoint } from "../../record/proof/checkpoint.js";
import { inclusionProof } from "../../record/proof/merkle.js";
import { type ChainOptions, withChain } from "../chain.js";
import { treeOf } from "../checkpoints.js";
import { announcementOf } from "../sealer.js";
import { DOCUMENT_VERSION, RECEIPT } from "./formats.js";

/** Shows that one record is in the chain, and discloses no other. */
export function makeReceipt(options: ChainOptions, sequence: number): Promise<JsonObject> {
  return withChain(options, async (chain) => {
    // Under the present key, since that is the one that people are handed.
    const anchored = await chain.consult((store) =>
      store.anchors.earliest(Math.max(sequence, store.signer()?.sequence ?? 0)),
    );
    const checkpoint = anchored?.note ?? (await chain.checkpoint());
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
      anchors: anchored?.anchors ?? [],
    }));
  });
}
