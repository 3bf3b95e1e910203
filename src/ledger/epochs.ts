import type { KeyStatement } from "../proof/index.js";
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

/** Hands the chain over to a new key and destroys the old one. An agent with no chain gets its first key. */
export function rotateKey(options: ChainOptions, postQuantum: boolean): Promise<void> {
  return withChain(options, (chain) => chain.rotate(postQuantum));
}
