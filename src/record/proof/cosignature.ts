// Witness cosignatures, in the Ed25519 form of c2sp.org/tlog-cosignature. A cosignature shows that a second
// party saw a checkpoint at a given time.
import { LoricaError } from "../../base/errors.js";
import { base64Of, type Checkpoint, hexOf } from "./checkpoint.js";
import type { Primitives } from "./primitives.js";

const KEY_TYPE = "04";
const VERIFIER_KEY = /^([!-*,-~]+)\+([0-9a-f]{8})\+([A-Za-z0-9+/]{44})$/;

export interface Witness {
  readonly name: string;
  readonly publicKey: string;
}

function keyId(sha256: Primitives["sha256"], { name, publicKey }: Witness): string {
  return sha256(hexOf(`${name}\n`) + KEY_TYPE + publicKey).slice(0, 8);
}

function signedText({ body }: Checkpoint, seconds: number): string {
  return `cosignature/v1\ntime ${seconds}\n${body}`;
}

/** Formats a witness's public key as NAME+ID+KEY. */
export function witnessKey(sha256: Primitives["sha256"], witness: Witness): string {
  return `${witness.name}+${keyId(sha256, witness)}+${base64Of(KEY_TYPE + witness.publicKey)}`;
}

export function parseWitnessKey(sha256: Primitives["sha256"], text: string): Witness {
  const [, name = "", , key = ""] = VERIFIER_KEY.exec(text.trim()) ?? [];
  const witness = { name, publicKey: hexOf(atob(key)).slice(2) };
  if (name && witnessKey(sha256, witness) === text.trim()) return witness;
  throw new LoricaError(
    "KEY_INVALID",
    "that is not a witness's key, which reads NAME+ID+KEY",
    "a member of the fleet gets it from: lorica fleet whoami",
  );
}

/** Returns the signature line to append to the checkpoint's note. */
export function writeCosignature(
  sha256: Primitives["sha256"],
  checkpoint: Checkpoint,
  witness: Witness,
  seconds: number,
  sign: (text: string) => string,
): string {
  const time = seconds.toString(16).padStart(16, "0");
  return `— ${witness.name} ${base64Of(keyId(sha256, witness) + time + sign(signedText(checkpoint, seconds)))}\n`;
}

/**
 * When the witness cosigned the checkpoint, in seconds since 1970. Undefined if it has no valid cosignature.
 */
export function cosignedAt(
  primitives: Primitives,
  checkpoint: Checkpoint,
  witness: Witness,
): number | undefined {
  const id = keyId(primitives.sha256, witness);
  return checkpoint.signatures
    .filter(({ name, bytes }) => name === witness.name && bytes.startsWith(id))
    .map(({ bytes }) => ({ seconds: Number.parseInt(bytes.slice(8, 24), 16), signature: bytes.slice(24) }))
    .find(({ seconds, signature }) =>
      primitives.verifyEd25519(signature, signedText(checkpoint, seconds), witness.publicKey),
    )?.seconds;
}
