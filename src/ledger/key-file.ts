import { type ChainOptions, withChain } from "./chain.js";
import { conformIdentity } from "./keys/identity.js";

/** Seals or unseals an agent's key file as its home is, while no rotation can change it. Creates no ledger. */
export function conformSigningKeys(options: ChainOptions): Promise<void> {
  return withChain(options, async (chain) => {
    const conform = (): void => conformIdentity(chain.folder);
    return (await chain.consult(() => true)) ? chain.write(conform) : conform();
  });
}
