import { agentFolder } from "../base/home.js";
import { ChainVerifier } from "../record/proof/chain.js";
import { examineRecord } from "../record/proof/examine.js";
import type { AgentLedger } from "./agent-ledger.js";
import { readEpochs } from "./epochs.js";
import { Identity } from "./keys/identity.js";
import { NODE_PRIMITIVES } from "./keys/primitives.js";
import type { Head } from "./store.js";

/**
 * Detects tampering during a run. It verifies the live chain a slice at a time, and starts over at the end.
 */
export class BackgroundVerifier {
  #verifier: ChainVerifier | undefined;
  #last = -1;
  /**
   * This process's records that must still be in the chain: the newest of each stretch that it wrote without
   * a break. Remembering only the very newest would let an append cover up a cut that came just before it.
   */
  readonly #ownRecords: Head[] = [];

  constructor(
    private readonly ledger: AgentLedger,
    private readonly place: { readonly home: string; readonly agent: string },
  ) {
    if (ledger.lastSealed) this.#ownRecords.push(ledger.lastSealed);
    ledger.onSealed = ({ sequence, hash, previous_hash }) => {
      if (this.#ownRecords.at(-1)?.hash === previous_hash) this.#ownRecords.pop();
      this.#ownRecords.push({ sequence, hash });
    };
  }

  /** Checks that this process's records are still in the chain. Returns a description of one that is not. */
  async findLostRecord(): Promise<string | undefined> {
    const checked = [...this.#ownRecords];
    for (const { sequence, hash } of checked) {
      if ((await this.ledger.newest({ sequence }))?.hash !== hash)
        return `record ${sequence}, which this warden sealed, is gone or changed`;
    }
    // The last of them now vouches for the others, through the chain's links.
    this.#ownRecords.splice(0, checked.length - 1);
    return undefined;
  }

  /**
   * Verifies records for about `ms` milliseconds. Returns a description of the fault that it found, if any.
   */
  async step(ms: number): Promise<string | undefined> {
    const lost = await this.findLostRecord();
    if (lost) return lost;

    this.#verifier ??= await this.#begin();
    const verifier = this.#verifier;
    const deadline = performance.now() + ms;
    for await (const { record, json } of this.ledger.read({ afterSequence: this.#last })) {
      verifier.add(examineRecord({ text: json }, verifier.keyHints, NODE_PRIMITIVES));
      this.#last = record.sequence;
      if (verifier.failed) break;
      if (performance.now() > deadline) return undefined;
    }
    const { fault, unconfirmed } = verifier.verdict();
    this.#verifier = undefined;
    this.#last = -1;
    if (fault) return `record ${fault.position}: ${fault.message}`;
    return unconfirmed && `record ${unconfirmed.position} is signed by a key that is not the agent's`;
  }

  async #begin(): Promise<ChainVerifier> {
    const { epochs } = Identity.read(agentFolder(this.place.home, this.place.agent));
    const keys = epochs.map(({ epoch, ed25519 }) => ({ epoch, publicKey: ed25519 }));
    const inherited = (await readEpochs(this.place))[0]?.inherits ?? undefined;
    return new ChainVerifier("signatures", { keys, inherited }, [], NODE_PRIMITIVES);
  }
}
