import { LoricaError } from "../../base/errors.js";
import { isObject, type JsonObject } from "../capsule/canonical.js";
import { ownFields } from "../envelope.js";
import { type ChainVerdict, ChainVerifier } from "./chain.js";
import type { Checkpoint } from "./checkpoint.js";
import { parseEntry } from "./entry.js";
import { type ExaminedRecord, examineParsed } from "./examine.js";
import { type Flaw, newFlaw } from "./faults.js";
import { isConsistent, MerkleFrontier } from "./merkle.js";
import type { Primitives } from "./primitives.js";
import { positionInPeriod } from "./report-header.js";
import { type OpenedReport, signerFlaw } from "./report-opening.js";
import { statementText } from "./succession.js";

/**
 * Verifies a report's records. Guarantees that they are exactly the range of the chain that the signed header
 * names, with none changed, added or missing. It takes the report's own keys at face value, so the caller
 * must compare them with a key that it trusts.
 */
export class RangeVerifier {
  readonly #chain: ChainVerifier;
  readonly #tree: MerkleFrontier;
  /** The Merkle root at the size of each checkpoint that the caller supplied, where the report proves it. */
  readonly #roots = new Map<number, string | undefined>();
  #next: number;

  constructor(
    private readonly report: OpenedReport,
    private readonly primitives: Primitives,
    private readonly outside: readonly Checkpoint[] = [],
    operators?: readonly string[],
  ) {
    const { header, keys } = report;
    const trust = {
      keys: keys.map(({ epoch, ed25519 }) => ({ epoch, publicKey: ed25519 })),
      inherited: keys[0]?.inherits ?? undefined,
      operators,
    };
    this.#chain = new ChainVerifier("signatures", trust, [], primitives, {
      size: header.from,
      head: header.previous,
      statements: keys.filter(({ sequence }) => sequence < header.from),
      foreignEpoch: 0,
      usesPostQuantum: false,
    });
    this.#tree = new MerkleFrontier(primitives.sha256, header.from, header.peaks);
    this.#next = header.from;
    for (const { size } of outside) this.#roots.set(size, undefined);
    this.#rememberRoot();
  }

  /**
   * Checks the report's next record. Returns undefined for the first one that fails, and for all after it.
   */
  add(text: string): ExaminedRecord | undefined {
    if (this.#chain.failed) return undefined;
    const entry = parseEntry({ text });
    const examined = examineParsed(entry, this.#chain.keyHints, this.primitives);
    const sourceFlaw = entry.record && this.#positionFlaw(entry.record, examined);
    this.#chain.add({ ...examined, sourceFlaw });
    if (this.#chain.failed) return undefined;
    this.#tree.add(examined.hash ?? "");
    this.#next++;
    this.#rememberRoot();
    return examined;
  }

  /**
   * The result, in which a fault's position is a sequence number. Throws if the report cannot be compared
   * with a checkpoint that the caller supplied.
   */
  verdict(): ChainVerdict {
    const { keys, lines } = this.report;
    const flaw = this.#chain.failed ? undefined : this.#finalFlaw();
    if (flaw) this.#chain.reject(flaw);
    return { ...this.#chain.verdict(), total: lines.length, succession: keys, unconfirmed: undefined };
  }

  #rememberRoot(): void {
    if (this.#roots.has(this.#next)) this.#roots.set(this.#next, this.#tree.root());
  }

  #positionFlaw(record: JsonObject, { seal }: ExaminedRecord): Flaw | undefined {
    const { header, keys } = this.report;
    if (this.#next >= header.to)
      return newFlaw("record-added", `the report was signed to end at record ${header.to - 1}`);
    if (this.#next < (keys[0]?.sequence ?? 0) && !seal?.ed25519By)
      return newFlaw("signature", "no key of the chain signed it");
    return this.#next === header.from || this.#next === header.to - 1 ? this.#edgeFlaw(record) : undefined;
  }

  /**
   * Checks that the first and last records match the selected run or period. The header alone is only the
   * signer's claim that nothing was left out.
   */
  #edgeFlaw(record: JsonObject): Flaw | undefined {
    const { header, chainSize } = this.report;
    const { selection, from, to } = header;
    const [isFirst, isLast] = [this.#next === from, this.#next === to - 1];
    if ("run" in selection) {
      if (isFirst && (record.id !== selection.run || ownFields(record)?.kind !== "open"))
        return newFlaw("edge", "the report does not begin with its run's opening");
      const isOfRun = isObject(record.context) && record.context.session_id === selection.run;
      return isOfRun ? undefined : newFlaw("edge", "the report does not end with a record of its run");
    }
    const side = positionInPeriod(selection, isObject(record.trigger) && record.trigger.timestamp);
    if (isFirst && from > 0 && side !== "before")
      return newFlaw("edge", "the report begins neither before its period nor where the chain does");
    return isLast && to < chainSize && side !== "after"
      ? newFlaw("edge", "the report ends neither after its period nor where the chain does")
      : undefined;
  }

  #finalFlaw(): Flaw | undefined {
    const { header, keys, enclosed } = this.report;
    if (this.#next < header.to)
      return newFlaw(
        "tail-cut",
        `the report was signed to end at record ${header.to - 1}, and stops before record ${this.#next}`,
      );
    const announced = this.#chain.progress.statements.map(statementText);
    const named = keys.filter(({ sequence }) => sequence < header.to).map(statementText);
    if (announced.join() !== named.join())
      return newFlaw("signature", "the records announce other keys than the report names");
    const rangeTree = { size: header.to, root: this.#tree.root() };
    for (const { checkpoint, proof } of enclosed) {
      const [older, newer] =
        checkpoint.size < rangeTree.size ? [checkpoint, rangeTree] : [rangeTree, checkpoint];
      if (!isConsistent(this.primitives.sha256, older, newer, proof))
        return newFlaw(
          "checkpoint",
          `these records are not in the chain that its checkpoint of ${checkpoint.size} covers`,
        );
      this.#roots.set(checkpoint.size, checkpoint.root);
    }
    return this.outside.reduce<Flaw | undefined>((flaw, each) => flaw ?? this.#outsideFlaw(each), undefined);
  }

  #outsideFlaw(checkpoint: Checkpoint): Flaw | undefined {
    const { keys, chainSize } = this.report;
    const { size, root, origin } = checkpoint;
    if (size > chainSize && origin === keys[0]?.origin)
      return {
        ...newFlaw(
          "tail-cut",
          `a checkpoint covers ${size} records, and the report's chain has only ${chainSize}`,
        ),
        checkpointSize: size,
      };
    const flaw = signerFlaw(this.primitives, checkpoint, keys);
    if (flaw) return newFlaw("checkpoint", flaw);
    const known = this.#roots.get(size);
    if (known === undefined)
      throw new LoricaError(
        "CHECKPOINT_UNRELATED",
        `the report holds no proof that ties it to a checkpoint of ${size} records`,
        "ask for one made with: lorica report --checkpoint FILE",
      );
    return known === root
      ? undefined
      : newFlaw("fork", `the first ${size} records are not those that the checkpoint covers`);
  }
}
