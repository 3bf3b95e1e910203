import type { Announcement, KeyStatement } from "../record/proof/succession.js";
import { type ChainOptions, withChain } from "./chain.js";
import { announcementOf } from "./sealer.js";

export interface Epoch extends KeyStatement {
  readonly since: Date;
}

/** The keys that the chain has announced, oldest first. Creates nothing. */
export function readEpochs(options: ChainOptions): Promise<Epoch[]> {
  return withChain(options, async (chain) => {
    const epochs = await chain.consult((store) =>
      store
        .signers()
        .map((signer) => ({ ...announcementOf(store, signer).statement, since: new Date(signer.sinceMs) })),
    );
    return epochs ?? [];
  });
}

/** What a stranger needs in order to check the chain's first record. Undefined if there is no chain. */
export function readFirstAnnouncement(options: ChainOptions): Promise<Announcement | undefined> {
  return withChain(options, (chain) =>
    chain.consult((store) => {
      const first = store.signer(0);
      return first && announcementOf(store, first);
    }),
  );
}

/** Hands the chain over to a new key and destroys the old one. An agent with no chain gets its first key. */
export function rotateKey(options: ChainOptions, postQuantum: boolean): Promise<void> {
  return withChain(options, (chain) => chain.rotate(postQuantum));
}
