import { agentFolder } from "../base/home.js";
import { ChainVerifier } from "../record/proof/chain.js";
import { examineRecord } from "../record/proof/examine.js";
import type { AgentLedger } from "./agent-ledger.js";
import { readEpochs } from "./epochs.js";
import { Identity } from "./keys/identity.js";
import { NODE_PRIMITIVES } from "./keys/primitives.js";

/**
 * Detects tampering during a run. It verifies the live chain a slice at a time, and starts over at the end.
 */
export class BackgroundVerifier {
  #verifier: ChainVerifier | undefined;
  #last = -1;

  constructor(
    private readonly ledger: AgentLedger,
    private readonly place: { readonly home: string; readonly agent: string },
  ) {}

  /**
   * Verifies records for about `ms` milliseconds. Returns a description of the fault that it found, if any.
   */
  async step(ms: number): Promise<string | undefined> {
    const own = this.ledger.lastSealed;
    if (own && (await this.ledger.newest({ sequence: own.sequence }))?.hash !== own.hash)
      return `record ${own.sequence}, which this warden sealed, is gone or changed`;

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
