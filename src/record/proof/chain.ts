import { type Checkpoint, checkpointFlaw } from "./checkpoint.js";
import type { Examined, Level, Suspects } from "./examine.js";
import { type Fault, type Flaw, flawIf, newFlaw } from "./faults.js";
import { MerkleFrontier } from "./merkle.js";
import { type OperatorActs, Operators } from "./operators.js";
import type { Primitives } from "./primitives.js";
import { Signers, type SignersSoFar, type Trust, type Unconfirmed } from "./signers.js";
import type { KeyStatement } from "./succession.js";

const STRETCHES_KEPT = 8;
const POLICIES_KEPT = 100_000;

export interface Verdict {
  readonly level: Level;
  readonly total: number;
  /** The first thing that is wrong. Nothing after it was checked. */
  readonly fault: Fault | undefined;
  /** The first record that no trusted key answers for. It does not stop the other checks. */
  readonly unconfirmed: Unconfirmed | undefined;
  /** The keys that signed before the chain announced any, and then those that it announced. */
  readonly foreignSigners: readonly string[];
  readonly succession: readonly KeyStatement[];
  /** The hash of the last record that passed. */
  readonly head: string | null;
  readonly postQuantum: { readonly checked: number; readonly unchecked: number };
  /** The records that were not written from outside a sandbox, and the first few stretches of them. */
  readonly unconfined: {
    readonly records: number;
    readonly stretches: number;
    readonly first: readonly [number, number][];
  };
  /** The keys that signed operators' acts. Unless `Trust` names operators, they could be anyone's. */
  readonly operators: readonly OperatorActs[];
  /** The hashes of the policies that its records name. */
  readonly policies: ReadonlySet<string>;
}

/** Where the check of a chain stands, so that another can go on from there. */
export interface Progress extends SignersSoFar {
  readonly size: number;
  readonly head: string | null;
}

/**
 * Checks a chain one record at a time, in constant memory. A chain cut short looks valid, and so does one
 * rewritten by a holder of a trusted key: only a checkpoint kept elsewhere shows either.
 */
export class ChainVerifier {
  #total: number;
  #head: string | null;
  #fault: Fault | undefined;
  #lastUnconfined = -2;
  readonly #unconfined = { records: 0, stretches: 0, first: [] as [number, number][] };
  readonly #policies = new Set<string>();
  readonly #signers: Signers;
  readonly #operators: Operators;
  readonly #tree: MerkleFrontier;
  /** Those not reached yet, the nearest last. */
  readonly #checkpoints: Checkpoint[];

  /** Checkpoints count only at the level of signatures. With `from`, there must be none. */
  constructor(
    private readonly level: Level,
    trust: Trust,
    checkpoints: readonly Checkpoint[],
    private readonly primitives: Primitives,
    from?: Progress,
  ) {
    this.#total = from?.size ?? 0;
    this.#head = from?.head ?? null;
    this.#signers = new Signers(trust, primitives, from);
    this.#operators = new Operators(trust.operators, this.#total === 0);
    this.#tree = new MerkleFrontier(primitives.sha256);
    this.#checkpoints = level === "signatures" ? checkpoints.toSorted((a, b) => b.size - a.size) : [];
  }

  /** After a fault, the rest of the chain need only be counted. */
  get failed(): boolean {
    return this.#fault !== undefined;
  }

  get progress(): Progress {
    return { size: this.#total, head: this.#head, ...this.#signers.soFar };
  }

  get suspects(): Suspects {
    return { level: this.level, ...this.#signers.suspects };
  }

  add(record: Examined): void {
    const flaw = this.#fault ? undefined : this.#check(record);
    if (flaw) this.#fault = { ...flaw, position: this.#total, id: record.id };
    this.#total++;
    if (!this.#fault) this.#accept(record);
  }

  skip(records: number): void {
    this.#total += records;
  }

  /** Fails the chain for a fault that belongs to no one record. */
  reject(flaw: Flaw): void {
    this.#fault ??= { ...flaw, position: this.#total, id: null };
  }

  /** Call it once the chain has ended. */
  verdict(): Verdict {
    const [beyond] = this.#checkpoints;
    if (beyond) {
      const missing = newFlaw(
        "tail-cut",
        `a checkpoint covers ${beyond.size} records, and the chain has only ${this.#total}`,
      );
      this.reject(
        (this.#total > 0 && this.#otherOrigin(beyond)) || { ...missing, checkpointSize: beyond.size },
      );
    }
    const { unconfirmed, foreign, succession, postQuantum } = this.#signers;
    return {
      level: this.level,
      total: this.#total,
      fault: this.#fault,
      unconfirmed,
      foreignSigners: [...foreign],
      succession: succession.statements,
      head: this.#head,
      postQuantum,
      unconfined: this.#unconfined,
      operators: this.#operators.acts,
      policies: this.#policies,
    };
  }

  #check(record: Examined): Flaw | undefined {
    if (record.unreadable !== undefined) return record.unreadable;
    if (record.sequence !== String(this.#total))
      return newFlaw("sequence", `expected ${this.#total}, found ${record.sequence}`);
    if (record.previousHash !== JSON.stringify(this.#head)) {
      return this.#total === 0
        ? { kind: "link", message: "Genesis capsule has a previous_hash" }
        : newFlaw("link", "previous_hash is not the hash of the record before");
    }
    const reason = record.seal && this.#signers.check(record, record.seal, this.#total, this.#head);
    return (
      record.flaw ??
      flawIf("signature", reason) ??
      record.sourceFlaw ??
      this.#operators.check(record.id, record.operator)
    );
  }

  #accept({ hash = "", confined, policy }: Examined): void {
    this.#head = hash;
    if (policy && this.#policies.size < POLICIES_KEPT) this.#policies.add(policy);
    if (!confined) this.#noteUnconfined(this.#total - 1);
    if (this.#checkpoints.length > 0) this.#tree.add(hash);
    while (this.#checkpoints.at(-1)?.size === this.#total) {
      const flaw = this.#checkpointFlaw(this.#checkpoints.pop() as Checkpoint);
      if (flaw) this.reject(flaw);
    }
  }

  #noteUnconfined(position: number): void {
    const unconfined = this.#unconfined;
    if (position !== this.#lastUnconfined + 1 && unconfined.stretches++ < STRETCHES_KEPT)
      unconfined.first.push([position, position]);
    const stretch = unconfined.first[unconfined.stretches - 1];
    if (stretch) stretch[1] = position;
    unconfined.records++;
    this.#lastUnconfined = position;
  }

  #otherOrigin({ origin }: Checkpoint): Flaw | undefined {
    const own = this.#signers.succession.current?.origin;
    return own === undefined || own === origin
      ? undefined
      : newFlaw("checkpoint", `it is of the chain ${origin}, and this is ${own}`);
  }

  #checkpointFlaw(checkpoint: Checkpoint): Flaw | undefined {
    const key = this.#signers.succession.current;
    if (!key) return newFlaw("checkpoint", "this chain has announced no key that could have signed one");
    const isSame = this.#tree.root() === checkpoint.root;
    const flaw = checkpointFlaw(this.primitives, checkpoint, key);
    if (isSame) return this.#otherOrigin(checkpoint) ?? flawIf("checkpoint", flaw);
    const differs = `the first ${checkpoint.size} records are not those that the checkpoint covers`;
    // A fork is an accusation, so it needs the key's own signature on both histories.
    return (
      this.#otherOrigin(checkpoint) ??
      (flaw ? newFlaw("checkpoint", `${differs}, and ${flaw}`) : newFlaw("fork", differs))
    );
  }
}
