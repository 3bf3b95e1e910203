// Reads and manages the signing keys of an agent's chain. An epoch is the period during which one key signs.

import type { Announcement, KeyStatement } from "../record/proof/succession.js";
import { type ChainOptions, withChain } from "./chain.js";
import { applySealingToIdentity } from "./keys/identity.js";
import { announcementOf } from "./sealer.js";

export interface Epoch extends KeyStatement {
  readonly since: Date;
}

/** The keys that the chain has announced, oldest first. Creates nothing. */
export function readEpochs(options: ChainOptions): Promise<Epoch[]> {
  return withChain(options, async (chain) => {
    const epochs = await chain.read((store) =>
      store
        .signers()
        .map((signer) => ({ ...announcementOf(store, signer).statement, since: new Date(signer.sinceMs) })),
    );
    return epochs ?? [];
  });
}

/**
 * The chain's first key announcement, which someone else needs to verify its first record. Undefined if there
 * is no chain.
 */
export function readFirstAnnouncement(options: ChainOptions): Promise<Announcement | undefined> {
  return withChain(options, (chain) =>
    chain.read((store) => {
      const first = store.signer(0);
      return first && announcementOf(store, first);
    }),
  );
}

/** Switches the chain to a new key and destroys the old one. An agent with no chain gets its first key. */
export function rotateKey(options: ChainOptions, postQuantum: boolean): Promise<void> {
  return withChain(options, (chain) => chain.rotate(postQuantum));
}

/**
 * Seals an agent's key file to the TPM, or unseals it, to match the home's setting. It holds the ledger's
 * write lock, so that no rotation changes the file meanwhile, and never creates a ledger.
 */
export function applySealingToSigningKeys(options: ChainOptions): Promise<void> {
  return withChain(options, async (chain) => {
    const apply = (): void => applySealingToIdentity(chain.folder);
    return (await chain.read(() => true)) ? chain.write(apply) : apply();
  });
}
