// The first step in verifying a report. `RangeVerifier` then checks its records.
import { errorMessage } from "../../base/errors.js";
import type { Json } from "../capsule/canonical.js";
import { type Checkpoint, checkpointFlaw, parseCheckpoint } from "./checkpoint.js";
import { type Flaw, newFlaw } from "./faults.js";
import { isHex, ML_DSA_SIGNATURE_BYTES, type Primitives } from "./primitives.js";
import { parseHeader, parseObjectOrEmpty, type ReportHeader, reportSigningText } from "./report-header.js";
import { type KeyStatement, KeySuccession } from "./succession.js";

/**
 * A report whose header is validly signed by the keys that it names. Whether to trust them is not decided
 * yet.
 */
export interface OpenedReport {
  readonly header: ReportHeader;
  readonly keys: readonly KeyStatement[];
  readonly enclosed: readonly {
    readonly checkpoint: Checkpoint;
    readonly proof: readonly string[];
    readonly anchors: readonly Json[];
  }[];
  /** How many records the chain had when the report was made. */
  readonly chainSize: number;
  /** The records, not checked yet. */
  readonly lines: readonly string[];
}

/**
 * Verifies everything in a report's data except its records: keys, header, checkpoints and texts. Returns the
 * first flaw, or else the opened report.
 */
export function openReport(data: string, primitives: Primitives): OpenedReport | Flaw {
  const [headerLine = "", signatureLine = "", ...lines] = data.split("\n").filter((line) => line !== "");
  const header = parseHeader(headerLine);
  if (!header) return newFlaw("header", "the report's first line is missing or malformed");

  const succession = new KeySuccession(primitives);
  for (const announcement of header.keys) {
    const flaw = reasonOrError(() => succession.extend(announcement));
    if (flaw) return newFlaw("signature", `a key announcement is invalid: ${flaw}`);
  }
  const { current, statements: keys } = succession;
  if (!current || !isSigned(primitives, headerLine, signatureLine, current))
    return newFlaw("header", "the report's range, policies or checkpoints are not as they were signed");

  const enclosed: OpenedReport["enclosed"][number][] = [];
  for (const { note, proof, anchors } of header.checkpoints) {
    const flaw = reasonOrError(() => {
      const checkpoint = parseCheckpoint(note);
      enclosed.push({ checkpoint, proof, anchors });
      return signerFlaw(primitives, checkpoint, keys);
    });
    if (flaw) return newFlaw("checkpoint", flaw);
  }
  const chainSize = enclosed.at(-1)?.checkpoint.size ?? 0;
  const sizes = [header.to, current.sequence + 1, ...enclosed.map(({ checkpoint }) => checkpoint.size)];
  if (chainSize < Math.max(...sizes)) return newFlaw("checkpoint", "the last one does not cover the report");
  return textFlaw(primitives, header) ?? { header, keys, enclosed, chainSize, lines };
}

/** Returns what is wrong, unless the checkpoint was signed by the key that was current at its size. */
export function signerFlaw(
  primitives: Primitives,
  checkpoint: Checkpoint,
  keys: readonly KeyStatement[],
): string | undefined {
  const key = keys.findLast(({ sequence }) => sequence < checkpoint.size);
  if (key?.origin !== checkpoint.origin)
    return `it belongs to the chain ${checkpoint.origin}, not to this one`;
  return checkpointFlaw(primitives, checkpoint, key);
}

function isSigned(primitives: Primitives, line: string, signatures: string, key: KeyStatement): boolean {
  const { ed25519, ml_dsa_65 } = parseObjectOrEmpty(signatures);
  const text = reportSigningText(primitives.sha3, line);
  return (
    isHex(ed25519, 64) &&
    isHex(ml_dsa_65, ML_DSA_SIGNATURE_BYTES) &&
    primitives.verifyEd25519(ed25519, text, key.ed25519) &&
    primitives.verifyMlDsa(ml_dsa_65, text, key.ml_dsa_65)
  );
}

function textFlaw({ sha3 }: Primitives, { policies, texts }: ReportHeader): Flaw | undefined {
  const policy = Object.entries(policies).find(([hash, text]) => sha3(text) !== hash);
  if (policy) return newFlaw("policy", `the text of policy ${policy[0].slice(0, 64)} has another hash`);
  const isAsSealed = Object.entries(texts).every(([hash, { salt, text }]) => sha3(salt + text) === hash);
  return isAsSealed ? undefined : newFlaw("text", "a text in the report is not the one that was sealed");
}

/**
 * Runs a check, and returns an exception's message as its reason. A malformed note throws, and so does a
 * statement with no canonical form.
 */
function reasonOrError(check: () => string | undefined): string | undefined {
  try {
    return check();
  } catch (error) {
    return errorMessage(error);
  }
}
