// The verifier for a whole chain. It combines the checks in the other files of this folder.
import { type Checkpoint, checkpointFlaw } from "./checkpoint.js";
import type { ExaminedRecord, KeyHints, VerifyLevel } from "./examine.js";
import { type Fault, type Flaw, flawIf, newFlaw } from "./faults.js";
import { MerkleFrontier } from "./merkle.js";
import { type OperatorActs, OperatorVerifier } from "./operators.js";
import type { Primitives } from "./primitives.js";
import { type SignerState, SignerVerifier, type Unconfirmed, type VerifierTrust } from "./signers.js";
import type { KeyStatement } from "./succession.js";

const UNCONFINED_RANGES_MAX = 8;
const POLICIES_MAX = 100_000;

export interface ChainVerdict {
  readonly level: VerifyLevel;
  readonly total: number;
  /** The first fault found. Nothing after it was checked. */
  readonly fault: Fault | undefined;
  /**
   * The first record that no trusted key vouches for. Unlike a fault, this does not stop the other checks.
   */
  readonly unconfirmed: Unconfirmed | undefined;
  /** The keys that signed records before the chain announced any key, as in an imported chain. */
  readonly foreignSigners: readonly string[];
  /** The keys that the chain announced, oldest first. */
  readonly succession: readonly KeyStatement[];
  /** The hash of the last record that passed. */
  readonly head: string | null;
  readonly postQuantum: { readonly checked: number; readonly unchecked: number };
  /**
   * The records that are self-reported, because no warden wrote them for a sandboxed agent: their number, the
   * number of consecutive ranges that they form, and the first few ranges.
   */
  readonly unconfined: {
    readonly records: number;
    readonly stretches: number;
    readonly first: readonly [number, number][];
  };
  /**
   * The keys that signed operators' acts. Unless the caller listed trusted operators, they could be anyone's.
   */
  readonly operators: readonly OperatorActs[];
  /** The hashes of the policies that its records name. */
  readonly policies: ReadonlySet<string>;
}

/** A verifier's state, from which another verifier can resume. */
export interface ChainProgress extends SignerState {
  readonly size: number;
  readonly head: string | null;
}

/**
 * Verifies a chain one record at a time, without keeping the records. At the level `signatures`, it detects
 * any record that was edited, inserted, removed or reordered, because each record's signed hash covers its
 * sequence and the hash of the record before it. It cannot detect a chain that was cut short, or rewritten by
 * the holder of a trusted key, unless it is given a checkpoint that was stored elsewhere.
 */
export class ChainVerifier {
  #total: number;
  #head: string | null;
  #fault: Fault | undefined;
  #lastUnconfined = -2;
  readonly #unconfined = { records: 0, stretches: 0, first: [] as [number, number][] };
  readonly #policies = new Set<string>();
  readonly #signers: SignerVerifier;
  readonly #operators: OperatorVerifier;
  readonly #tree: MerkleFrontier;
  /** The checkpoints not reached yet, with the next one last. */
  readonly #checkpoints: Checkpoint[];

  /** Checkpoints are checked only at the level `signatures`. Do not pass any when resuming with `from`. */
  constructor(
    private readonly level: VerifyLevel,
    trust: VerifierTrust,
    checkpoints: readonly Checkpoint[],
    private readonly primitives: Primitives,
    from?: ChainProgress,
  ) {
    this.#total = from?.size ?? 0;
    this.#head = from?.head ?? null;
    this.#signers = new SignerVerifier(trust, primitives, from);
    this.#operators = new OperatorVerifier(trust.operators, this.#total === 0);
    this.#tree = new MerkleFrontier(primitives.sha256);
    this.#checkpoints = level === "signatures" ? checkpoints.toSorted((a, b) => b.size - a.size) : [];
  }

  /** True after a fault. The remaining records then only need to be counted, with `skip`. */
  get failed(): boolean {
    return this.#fault !== undefined;
  }

  get progress(): ChainProgress {
    return { size: this.#total, head: this.#head, ...this.#signers.soFar };
  }

  get keyHints(): KeyHints {
    return { level: this.level, ...this.#signers.keyHints };
  }

  add(record: ExaminedRecord): void {
    const flaw = this.#fault ? undefined : this.#check(record);
    if (flaw) this.#fault = { ...flaw, position: this.#total, id: record.id };
    this.#total++;
    if (!this.#fault) this.#accept(record);
  }

  skip(records: number): void {
    this.#total += records;
  }

  /** Fails the chain for a flaw that does not belong to any one record. */
  reject(flaw: Flaw): void {
    this.#fault ??= { ...flaw, position: this.#total, id: null };
  }

  /**
   * The result. Call it after the last record, because a checkpoint that was not reached counts as a cut
   * tail.
   */
  verdict(): ChainVerdict {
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

  #check(record: ExaminedRecord): Flaw | undefined {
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

  #accept({ hash = "", confined, policy }: ExaminedRecord): void {
    this.#head = hash;
    if (policy && this.#policies.size < POLICIES_MAX) this.#policies.add(policy);
    if (!confined) this.#noteUnconfined(this.#total - 1);
    if (this.#checkpoints.length > 0) this.#tree.add(hash);
    while (this.#checkpoints.at(-1)?.size === this.#total) {
      const flaw = this.#checkpointFlaw(this.#checkpoints.pop() as Checkpoint);
      if (flaw) this.reject(flaw);
    }
  }

  #noteUnconfined(position: number): void {
    const unconfined = this.#unconfined;
    if (position !== this.#lastUnconfined + 1 && unconfined.stretches++ < UNCONFINED_RANGES_MAX)
      unconfined.first.push([position, position]);
    const stretch = unconfined.first[unconfined.stretches - 1];
    if (stretch) stretch[1] = position;
    unconfined.records++;
    this.#lastUnconfined = position;
  }

  #otherOrigin({ origin }: Checkpoint): Flaw | undefined {
    const chainOrigin = this.#signers.succession.current?.origin;
    return chainOrigin === undefined || chainOrigin === origin
      ? undefined
      : newFlaw("checkpoint", `it belongs to the chain ${origin}, but this is ${chainOrigin}`);
  }

  #checkpointFlaw(checkpoint: Checkpoint): Flaw | undefined {
    const key = this.#signers.succession.current;
    if (!key) return newFlaw("checkpoint", "this chain has announced no key that could have signed one");
    const isSame = this.#tree.root() === checkpoint.root;
    const flaw = checkpointFlaw(this.primitives, checkpoint, key);
    if (isSame) return this.#otherOrigin(checkpoint) ?? flawIf("checkpoint", flaw);
    const differs = `the first ${checkpoint.size} records are not those that the checkpoint covers`;
    // A fork accuses the key's holder, so report one only if that key signed both histories.
    return (
      this.#otherOrigin(checkpoint) ??
      (flaw ? newFlaw("checkpoint", `${differs}, and ${flaw}`) : newFlaw("fork", differs))
    );
  }
}
