// Verifies a file or database: reads it in batches, checks records on worker threads, and feeds the results
// to `ChainVerifier` in order.
import { statSync } from "node:fs";
import { LoricaError } from "../../base/errors.js";
import { isObject, type Json, type JsonObject } from "../../record/capsule/canonical.js";
import { type ChainVerdict, ChainVerifier } from "../../record/proof/chain.js";
import { type Checkpoint, parseCheckpoint } from "../../record/proof/checkpoint.js";
import { parseEntry, type RawEntry } from "../../record/proof/entry.js";
import type { VerifyLevel } from "../../record/proof/examine.js";
import { newFlaw } from "../../record/proof/faults.js";
import { type ReceiptVerdict, verifyReceipt } from "../../record/proof/receipt.js";
import type { VerifierTrust } from "../../record/proof/signers.js";
import { ANCHORED_CHECKPOINTS_MAX } from "../anchors/queue.js";
import { NODE_PRIMITIVES } from "../keys/primitives.js";
import type { Batch } from "../sources/batch.js";
import { type ChainSource, fileError, readChainSource } from "../sources/source.js";
import { BundledTexts } from "./bundled-texts.js";
import type { ExamineResult } from "./examiner-thread.js";
import { ExaminerPool } from "./examiners.js";
import { BUNDLE, DOCUMENT_VERSION, RECEIPT } from "./formats.js";

const BATCHES_PER_THREAD = 3;
const ANCHORS_PER_CHECKPOINT_MAX = 8;

export interface VerifyOptions {
  readonly level: VerifyLevel;
  readonly trust: VerifierTrust;
  readonly checkpoints?: readonly Checkpoint[];
  onProgress?(records: number, share: number | undefined): void;
  /** Called with each batch of records once it has passed. */
  onPassed?(entries: readonly RawEntry[]): void;
}

export interface Verification extends ChainVerdict, Partial<Pick<ReceiptVerdict, "receipt">> {
  /** The checkpoints that came with the records, each with its anchors, which are not checked here. */
  readonly enclosed: readonly { readonly checkpoint: Checkpoint; readonly anchors: readonly Json[] }[];
  /** For a bundle, the hashes of the policies whose text it holds. */
  readonly enclosedPolicies?: ReadonlySet<string>;
  /** For a bundle with the side store's text, how many texts matched their records. */
  readonly enclosedTexts?: number;
}

/**
 * Verifies a chain, a bundle or a receipt, and changes nothing. It has passed only if the result has neither
 * `fault` nor `unconfirmed`.
 */
export async function verifySource(source: ChainSource, options: VerifyOptions): Promise<Verification> {
  const verification = await verifyOnce(source, options);
  // An imported chain announces its earlier keys only after the records that they signed. If a trusted key
  // vouches for that announcement, a second pass can confirm those records.
  const { succession, unconfirmed, fault, receipt } = verification;
  const { inherits: inherited, sequence: takeover = 0 } = succession[0] ?? {};
  const isVouchedFor = succession.some(({ ed25519 }) =>
    options.trust.keys.some((key) => key.publicKey === ed25519),
  );
  const wouldHelp =
    inherited && unconfirmed && unconfirmed.position < takeover && !fault && !receipt && isVouchedFor;
  if (!wouldHelp || ("file" in source && !isRegularFile(source.file))) return verification;
  return verifyOnce(source, { ...options, trust: { ...options.trust, inherited } });
}

function isRegularFile(file: string): boolean {
  return file !== "-" && statSync(file).isFile();
}

async function verifyOnce(source: ChainSource, options: VerifyOptions): Promise<Verification> {
  const batches = readChainSource(source)[Symbol.asyncIterator]();
  const asSourceError = (error: unknown): unknown =>
    "file" in source ? fileError(source.file, error) : error;
  try {
    const first: Batch = (await batches.next()).value ?? { entries: [] };
    const document = "file" in source ? documentIn(first.entries[0], asSourceError) : undefined;
    if (document?.format === RECEIPT) {
      if (first.entries.length > 1 || !(await batches.next()).done)
        throw asSourceError(new Error("more follows the receipt"));
      const verdict = verifyReceipt(document, options.trust, NODE_PRIMITIVES);
      return {
        ...verdict,
        enclosed: [{ checkpoint: verdict.receipt.checkpoint, anchors: anchorsIn(document.anchors) }],
      };
    }

    const notes = document ? listIn(document.checkpoints) : (first.checkpoints ?? []);
    if (notes.length > 2 * ANCHORED_CHECKPOINTS_MAX)
      throw asSourceError(new Error(`it holds over ${2 * ANCHORED_CHECKPOINTS_MAX} checkpoints`));
    const enclosed = notes.map((item: Json) => {
      const { note, anchors }: JsonObject = isObject(item) ? item : {};
      const kept = "database" in source && listIn(anchors).length === 0;
      return { checkpoint: { ...parseCheckpoint(String(note)), kept }, anchors: anchorsIn(anchors) };
    });
    const checkpoints = [...(options.checkpoints ?? []), ...enclosed.map(({ checkpoint }) => checkpoint)];
    const verifier = new ChainVerifier(options.level, options.trust, checkpoints, NODE_PRIMITIVES);
    const start = document ? { ...first, entries: first.entries.slice(1) } : first;
    const texts = document?.texts === true ? new BundledTexts() : undefined;
    await feed(verifier, start, batches, options, asSourceError, texts);
    const enclosedPolicies = document && checkPolicies(document.policies, verifier);
    return { ...verifier.verdict(), enclosed, enclosedPolicies, enclosedTexts: texts?.count };
  } finally {
    await batches.return?.();
  }
}

/** The bundle's header or the receipt, if the file starts with one. */
function documentIn(
  entry: RawEntry | undefined,
  asSourceError: (error: unknown) => unknown,
): JsonObject | undefined {
  try {
    const record = entry && parseEntry(entry).record;
    if (record?.format !== BUNDLE && record?.format !== RECEIPT) return undefined;
    if (record.version === DOCUMENT_VERSION) return record;
    throw new LoricaError("FORMAT_VERSION", `it is a ${record.format} of another version`, "upgrade Lorica");
  } catch (error) {
    throw asSourceError(error);
  }
}

function listIn(value: Json | undefined): Json[] {
  return Array.isArray(value) ? value : [];
}

function anchorsIn(value: Json | undefined): Json[] {
  if (listIn(value).length <= ANCHORS_PER_CHECKPOINT_MAX) return listIn(value);
  throw new LoricaError("CHECKPOINT_INVALID", `a checkpoint has over ${ANCHORS_PER_CHECKPOINT_MAX} anchors`);
}

function checkPolicies(policies: Json | undefined, verifier: ChainVerifier): Set<string> {
  const texts = isObject(policies) ? policies : {};
  const wrong = Object.entries(texts).find(
    ([hash, text]) => typeof text !== "string" || NODE_PRIMITIVES.sha3(text) !== hash,
  );
  if (wrong)
    verifier.reject(newFlaw("policy", `the text of policy ${wrong[0].slice(0, 64)} has another hash`));
  return new Set(Object.keys(texts));
}

/** Reads ahead while threads check records, and passes their results to the verifier in chain order. */
async function feed(
  verifier: ChainVerifier,
  first: Batch,
  rest: AsyncIterator<Batch>,
  { onProgress, onPassed }: VerifyOptions,
  asSourceError: (error: unknown) => unknown,
  texts: BundledTexts | undefined,
): Promise<void> {
  const examiners = new ExaminerPool();
  const pending: { batch: Batch; findings: Promise<ExamineResult> | undefined }[] = [];
  let records = 0;

  async function settleOldest(): Promise<void> {
    const { batch, findings } = pending.shift() as (typeof pending)[number];
    const { examined = [], error } = (await findings) ?? {};
    for (const record of examined) verifier.add(record);
    if (error !== undefined && !verifier.failed) throw asSourceError(new Error(error));
    verifier.skip(batch.entries.length - examined.length);
    if (batch.flaw) verifier.reject(batch.flaw);
    if (!verifier.failed) onPassed?.(batch.entries);
    records += batch.entries.length;
    onProgress?.(records, batch.progress);
  }

  try {
    for (let read: Batch | undefined = first; read; read = (await rest.next()).value) {
      const batch = texts?.takeOut(read) ?? read;
      const findings = verifier.failed
        ? undefined
        : examiners.examine({ entries: batch.entries, keyHints: verifier.keyHints });
      findings?.catch(() => {}); // `settleOldest` handles a rejection later.
      pending.push({ batch, findings });
      // Wait for the first batch, because it announces the key that the threads should try.
      while (pending.length > (records === 0 ? 0 : examiners.threadCount * BATCHES_PER_THREAD))
        await settleOldest();
    }
    while (pending.length > 0) await settleOldest();
    if (texts?.isWaiting)
      verifier.reject(newFlaw("text", "the bundle ends with a text that no record names"));
  } finally {
    await examiners.close();
  }
}
