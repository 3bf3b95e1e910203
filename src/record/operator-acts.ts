// How operators' actions ("acts") and fleet orders are signed. An operator has a key of their own, so an
// agent's key cannot forge either.
import { canonicalize, isObject, type Json, type JsonObject } from "./capsule/canonical.js";

const ACT_PREFIX = "lorica operator act v1\n";
const ORDER_PREFIX = "lorica fleet order v1\n";

type VerifyEd25519 = (signature: string, text: string, publicKey: string) => boolean;

/**
 * The domains whose records can carry an act. Each lists the fields that the signed statement must repeat if
 * the record has them, so that a signature cannot be moved to a record with a different effect.
 */
export const SIGNED_FIELDS: ReadonlyMap<string, readonly string[]> = new Map([
  ["lorica.operator", ["policy"]],
  ["lorica.containment", ["level"]],
  ["lorica.tools", ["tool", "hash"]],
  ["lorica.task", []],
  ["lorica.memory.erasure", ["cids"]],
  ["lorica.rules", ["cid"]],
  ["lorica.core", ["cid", "hash"]],
]);

/**
 * The text that an operator signs for a local act. Its prefix keeps the signature from being valid for a
 * record's hash, a checkpoint or an order.
 */
export function actText(statement: object): string {
  return ACT_PREFIX + canonicalize(statement as JsonObject);
}

/** The text that an operator signs for a fleet order. */
export function orderText(statement: object): string {
  return ORDER_PREFIX + canonicalize(statement as JsonObject);
}

/**
 * True if `signed` is `{statement, signature}`, validly signed by the key that the statement names. The
 * caller must still decide whether to trust that key.
 */
export function isSelfSigned(signed: unknown, textOf: typeof actText, verify: VerifyEd25519): boolean {
  const { statement, signature } = isObject(signed as Json) ? (signed as JsonObject) : ({} as JsonObject);
  if (!isObject(statement) || typeof signature !== "string" || typeof statement.key !== "string")
    return false;
  const isWellFormed = /^[0-9a-f]{128}$/.test(signature) && /^[0-9a-f]{64}$/.test(statement.key);
  return isWellFormed && verify(signature, textOf(statement), statement.key);
}
