import { errorCode, LoricaError } from "../../base/errors.js";
import { canonicalize } from "../../record/capsule/canonical.js";
import { ChainVerifier } from "../../record/proof/chain.js";
import type { VerifierTrust } from "../../record/proof/signers.js";
import { type Announcement, type KeyStatement, KeySuccession } from "../../record/proof/succession.js";
import { NODE_PRIMITIVES } from "../keys/primitives.js";
import type { ExaminerPool } from "../verify/examiners.js";
import { appendRows, chainNamed, type StoredChain } from "./chains.js";
import type { Postgres } from "./database.js";

const CHAINS_PER_WARDEN_MAX = 10_000;

/**
 * The overseer's copies of chains that wardens write. Guarantees that only verified records are stored, each
 * signed under the key that its chain was registered with or a successor, or an inherited key.
 */
export class Replicas {
  private constructor(
    private readonly database: Postgres,
    private readonly examiners: ExaminerPool,
  ) {}

  /**
   * The thread pool is imported here and not at the top, to keep it out of the start-up of programs that load
   * this file.
   */
  static async open(database: Postgres): Promise<Replicas> {
    return new Replicas(database, new (await import("../verify/examiners.js")).ExaminerPool(0));
  }

  /**
   * Permanently binds a name to a chain's first key. An origin can have only one name, so that it has only
   * one history.
   */
  async register(tenant: string, warden: string, name: string, first: Announcement): Promise<StoredChain> {
    const flaw = new KeySuccession(NODE_PRIMITIVES).extend(first);
    if (flaw) throw new LoricaError("RECORD_REJECTED", `the first key's announcement is invalid: ${flaw}`);
    const { query } = this.database;
    const { statement } = first;
    // Anyone can claim to inherit a key, so an imported chain gets its origin only once it sends a record
    // signed by that key.
    await query(
      `INSERT INTO lorica.chains (tenant, name, warden, origin, first_key) SELECT $1, $2, $3, $4, $5
       WHERE (SELECT count(*) FROM lorica.chains WHERE tenant = $1 AND warden = $3) < ${CHAINS_PER_WARDEN_MAX} ON CONFLICT DO NOTHING`,
      tenant,
      name,
      warden,
      statement.inherits ? null : statement.origin,
      JSON.stringify(statement),
    );
    const chain = await chainNamed(query, tenant, name);
    if (chain?.firstKey && isSame(chain.firstKey, statement)) return chain;
    throw taken(
      chain
        ? `${name} is the name of a chain with another key`
        : `this chain is held under another name, or its machine has ${CHAINS_PER_WARDEN_MAX} already`,
    );
  }

  /**
   * Verifies the lines as the chain's next records, then stores them. Undefined if another writer has
   * appended meanwhile.
   */
  async receive(
    chain: StoredChain,
    lines: readonly string[],
  ): Promise<{ size: number; head: string | null } | undefined> {
    const firstKey = chain.firstKey as KeyStatement;
    const verifier = new ChainVerifier("signatures", trustIn(firstKey), [], NODE_PRIMITIVES, chain);
    const suspects = verifier.keyHints;
    const entries = lines.map((text) => ({ text }));
    const { examined, lookups, error } = await this.examiners.examine({
      entries,
      keyHints: suspects,
      withLookups: true,
    });
    for (const record of examined) verifier.add(record);

    const { fault, unconfirmed, foreignSigners } = verifier.verdict();
    const { progress } = verifier;
    const [announced] = progress.statements;
    if (fault) throw rejected(fault.position, fault.message);
    if (error !== undefined) throw rejected(progress.size, error);
    if (announced ? !isSame(announced, firstKey) : progress.size > firstKey.sequence)
      throw rejected(firstKey.sequence, "it does not announce the key that this chain was registered with");
    if (unconfirmed) throw rejected(unconfirmed.position, "no key of this chain signed it");
    const nameless = lookups.findIndex(([id]) => typeof id !== "string");
    if (nameless >= 0) throw rejected(chain.size + nameless, "it has no id");

    if (chain.size === 0 && firstKey.inherits)
      await this.#claimOrigin(chain.id, firstKey.origin, foreignSigners[0]);

    const rows = examined.map(({ hash = "" }, at) => ({
      sequence: chain.size + at,
      hash,
      lookup: lookups[at] ?? [],
      json: lines[at] ?? "",
    }));
    try {
      return (await appendRows(this.database.query, chain, rows, progress)) ? progress : undefined;
    } catch (cause) {
      if (errorCode(cause) !== "LEDGER_DUPLICATE") throw cause;
      throw rejected(chain.size, "it, or one after it, has the id of an earlier record");
    }
  }

  close(): Promise<void> {
    return this.examiners.close();
  }

  async #claimOrigin(chain: number, origin: string, firstSigner = ""): Promise<void> {
    if (NODE_PRIMITIVES.didKey(firstSigner) !== origin)
      throw rejected(0, "the key of the chain's origin did not sign it");
    await this.database
      .query("UPDATE lorica.chains SET origin = $2 WHERE id = $1", chain, origin)
      .catch((error) => {
        throw errorCode(error) === "LEDGER_DUPLICATE"
          ? taken("the chain that this one imported is held under another name")
          : error;
      });
  }
}

function taken(message: string): LoricaError {
  return new LoricaError(
    "CHAIN_TAKEN",
    message,
    "a new chain needs a new agent name, and a chain that was sent from one machine cannot come from another",
  );
}

/** The records before an import are signed by the keys that the first announcement inherits. */
function trustIn({ ed25519, inherits }: KeyStatement): VerifierTrust {
  const inherited = inherits?.ed25519.map(({ epoch, key }) => ({ epoch, publicKey: key })) ?? [];
  return { keys: [...inherited, { epoch: 0, publicKey: ed25519 }], mlDsa: inherits?.ml_dsa_65 ?? undefined };
}

function isSame(left: KeyStatement, right: KeyStatement): boolean {
  return canonicalize(left) === canonicalize(right);
}

function rejected(sequence: number, reason: string): LoricaError {
  return new LoricaError(
    "RECORD_REJECTED",
    `record ${sequence} does not verify: ${reason}`,
    "run lorica verify on that machine",
  );
}
