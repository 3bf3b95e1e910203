// Writes and checks checkpoints: signed statements of a chain's size and Merkle root. One that is stored
// elsewhere exposes any later truncation or rewrite of the records that it covers. The formats are
// c2sp.org/tlog-checkpoint and c2sp.org/signed-note.
import { LoricaError } from "../../base/errors.js";
import { ML_DSA_SIGNATURE_BYTES, type Primitives } from "./primitives.js";

export const NOTE_CHARACTERS_MAX = 1 << 20;
const SIGNATURES_MAX = 100;
const SIGNATURE_BYTES = { ed25519: 64, ml_dsa_65: ML_DSA_SIGNATURE_BYTES };
const BODY = /^(\S+)\n([1-9]\d{0,14})\n([A-Za-z0-9+/]{42}[AEIMQUYcgkosw048]=)\n(?:[^\n]+\n)*$/;
const SIGNATURE_LINE = /^— ([^\s+]+) ([A-Za-z0-9+/]{7,}={0,2})$/;

// The format defines no type for ML-DSA-65. It reserves 0xff, followed by a name, for such algorithms.
const KEY_TYPES = { ed25519: "01", ml_dsa_65: `ff${hexOf("lorica/ML-DSA-65")}` } as const;
type Algorithm = keyof typeof KEY_TYPES;
const ALGORITHMS = ["ed25519", "ml_dsa_65"] as const;

/** One public key, or one signature, for each algorithm, in hex. */
export type HexByAlgorithm = Readonly<Record<Algorithm, string>>;

interface TreeHead {
  /** The chain's first `did:key`. Every key of the chain signs under this name. */
  readonly origin: string;
  readonly size: number;
  readonly root: string;
}

export interface Checkpoint extends TreeHead {
  /** The whole note, as it was signed and anchored. */
  readonly note: string;
  /** The part of the note that the signatures cover. */
  readonly body: string;
  /** True if it was read from the ledger and never exported, so that it may lack its ML-DSA signature. */
  readonly kept?: boolean;
  /** `bytes` is the key's id followed by the signature, in hex. */
  readonly signatures: readonly { readonly name: string; readonly bytes: string }[];
}

/** Converts a binary string, which has one character per byte, to hex. */
export function hexOf(binary: string): string {
  let hex = "";
  for (let at = 0; at < binary.length; at++) hex += (256 + binary.charCodeAt(at)).toString(16).slice(1);
  return hex;
}

export function base64Of(hex: string): string {
  return btoa(hex.replace(/../g, (byte) => String.fromCharCode(Number.parseInt(byte, 16))));
}

function keyId(sha256: Primitives["sha256"], name: string, algorithm: Algorithm, publicKey: string): string {
  return sha256(hexOf(`${name}\n`) + KEY_TYPES[algorithm] + publicKey).slice(0, 8);
}

/** Formats a public key as Go's `note` package and witnesses expect it. */
export function verifierKey(sha256: Primitives["sha256"], origin: string, ed25519: string): string {
  return `${origin}+${keyId(sha256, origin, "ed25519", ed25519)}+${base64Of(KEY_TYPES.ed25519 + ed25519)}`;
}

export function writeCheckpoint(
  sha256: Primitives["sha256"],
  { origin, size, root }: TreeHead,
  keys: HexByAlgorithm,
  sign: (body: string) => Partial<HexByAlgorithm>,
): string {
  const body = `${origin}\n${size}\n${base64Of(root)}\n`;
  const signatures = sign(body);
  const lines = ALGORITHMS.filter((algorithm) => signatures[algorithm]).map(
    (algorithm) =>
      `— ${origin} ${base64Of(keyId(sha256, origin, algorithm, keys[algorithm]) + signatures[algorithm])}\n`,
  );
  return `${body}\n${lines.join("")}`;
}

/**
 * Parses a note without checking its signatures. It undoes the changes that mail and editors make to line
 * endings.
 */
export function parseCheckpoint(text: string): Checkpoint {
  if (text.length > NOTE_CHARACTERS_MAX) throw malformed("it is over 1 MiB");
  const note = `${text
    .trim()
    .split("\n")
    .map((line) => line.trimEnd())
    .join("\n")}\n`;
  const gap = note.lastIndexOf("\n\n") + 1;
  const body = note.slice(0, gap);
  const [, origin, size, root] = BODY.exec(body) ?? [];
  if (!origin || !root) throw malformed("it does not start with an origin, a size, a root and a blank line");
  const lines = note.slice(gap + 1, -1).split("\n");
  if (lines.length > SIGNATURES_MAX) throw malformed(`it has over ${SIGNATURES_MAX} signatures`);
  const signatures = lines.map((line) => {
    const [, name, bytes] = SIGNATURE_LINE.exec(line) ?? [];
    if (!name || !bytes || bytes.length % 4 !== 0)
      throw malformed("a signature line is not an em dash, a name and base64");
    return { name, bytes: hexOf(atob(bytes)) };
  });
  return { origin, size: Number(size), root: hexOf(atob(root)), note, body, signatures };
}

/**
 * Returns what is wrong with the note's signatures, if anything. Both of `keys` must have signed, so that
 * breaking one algorithm is not enough; only a `kept` checkpoint may lack ML-DSA. Other signers are ignored.
 */
export function checkpointFlaw(
  primitives: Primitives,
  checkpoint: Checkpoint,
  keys: HexByAlgorithm,
): string | undefined {
  const verifiers = { ed25519: primitives.verifyEd25519, ml_dsa_65: primitives.verifyMlDsa };
  for (const algorithm of ALGORITHMS) {
    const id = keyId(primitives.sha256, checkpoint.origin, algorithm, keys[algorithm]);
    const found = checkpoint.signatures.filter(
      ({ name, bytes }) => name === checkpoint.origin && bytes.startsWith(id),
    );
    const label = algorithm === "ed25519" ? "Ed25519" : "ML-DSA-65";
    const isNeeded = algorithm === "ed25519" || !checkpoint.kept;
    if (found.length === 0 && isNeeded) return `it has no ${label} signature by the chain's key`;
    // Check the length first, because the ML-DSA library throws on a wrong one.
    const isValid = found.every(
      ({ bytes }) =>
        bytes.length === 8 + 2 * SIGNATURE_BYTES[algorithm] &&
        verifiers[algorithm](bytes.slice(8), checkpoint.body, keys[algorithm]),
    );
    if (!isValid) return `its ${label} signature is wrong`;
  }
  return undefined;
}

function malformed(reason: string): LoricaError {
  return new LoricaError(
    "CHECKPOINT_INVALID",
    `not a checkpoint: ${reason}`,
    "`lorica checkpoint --out FILE` writes one",
  );
}
