// An operator signs each act with a key that no agent's key can stand in for.
import { canonicalize, isObject, type Json, type JsonObject } from "./capsule/canonical.js";

const ACT_PREFIX = "lorica operator act v1\n";
const ORDER_PREFIX = "lorica fleet order v1\n";

type VerifyEd25519 = (signature: string, text: string, publicKey: string) => boolean;

/**
 * The domains whose records can carry an act. Each lists the fields that the statement must repeat if the record has
 * them, so that a signature cannot be moved to a record with another effect.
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

/** What an operator signs on a machine. No record's hash, checkpoint or order starts like this. */
export function actText(statement: object): string {
  return ACT_PREFIX + canonicalize(statement as JsonObject);
}

/** What an operator signs for a fleet. */
export function orderText(statement: object): string {
  return ORDER_PREFIX + canonicalize(statement as JsonObject);
}

/** Whether `signed` is `{statement, signature}` by the key that its statement names. Whose key that is stays open. */
export function isSelfSigned(signed: unknown, textOf: typeof actText, verify: VerifyEd25519): boolean {
  const { statement, signature } = isObject(signed as Json) ? (signed as JsonObject) : ({} as JsonObject);
  if (!isObject(statement) || typeof signature !== "string" || typeof statement.key !== "string")
    return false;
  const isWellFormed = /^[0-9a-f]{128}$/.test(signature) && /^[0-9a-f]{64}$/.test(statement.key);
  return isWellFormed && verify(signature, textOf(statement), statement.key);
}
