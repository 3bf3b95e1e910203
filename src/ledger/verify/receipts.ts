import type { Json } from "../../record/capsule/canonical.js";
import { parseCheckpoint } from "../../record/proof/checkpoint.js";
import { inclusionProof } from "../../record/proof/merkle.js";
import type { Announcement } from "../../record/proof/succession.js";
import { type ChainOptions, withChain } from "../chain.js";
import { treeOf } from "../checkpoints.js";
import { announcementOf } from "../sealer.js";
import { DOCUMENT_VERSION, RECEIPT } from "./formats.js";

export type Receipt = {
  readonly format: string;
  readonly version: number;
  readonly record: string;
  readonly proof: string[];
  readonly checkpoint: string;
  readonly keys: Announcement[];
  readonly anchors: Json[];
};

/** Makes a receipt, which proves that one record is in the chain without disclosing any other. */
export function makeReceipt(options: ChainOptions, sequence: number): Promise<Receipt> {
  return withChain(options, async (chain) => {
    // Prefer an anchored checkpoint, but only one signed by the current key, because that is the key people
    // are given.
    const anchored = await chain.read((store) =>
      store.anchors.earliest(Math.max(sequence, store.signer()?.sequence ?? 0)),
    );
    const checkpoint = anchored?.note ?? (await chain.checkpoint());
    const { size } = parseCheckpoint(checkpoint);
    return chain.write((store) => ({
      format: RECEIPT,
      version: DOCUMENT_VERSION,
      // The record is a string, so that no tool that rewrites the receipt's JSON can change how its numbers
      // are written.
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
