// Turns a draft into a signed record in two steps: `prepareRecord` before the write lock, and `sealRecord`
// under it.
import { hash, randomUUID } from "node:crypto";
import { LoricaError } from "../base/errors.js";
import { canonicalize, type JsonObject, Verbatim } from "../record/capsule/canonical.js";
import { completeDraft } from "../record/capsule/draft.js";
import { type CapsuleDraft, canonicalTime } from "../record/capsule/model.js";
import { parseJson } from "../record/capsule/parse.js";
import { ownFields } from "../record/envelope.js";
import type { Announcement } from "../record/proof/succession.js";
import { NODE_PRIMITIVES } from "./keys/primitives.js";
import type { SigningKey } from "./keys/signing-key.js";
import { type Head, type Lookup, lookupOf, type RecordRow } from "./store.js";

export const { sha3 } = NODE_PRIMITIVES;
const digest = (data: string | Uint8Array): string => hash("sha3-256", data);

/** The default envelope. A record that does not say where it comes from counts as self-reported. */
const UNCONFINED_CLAIM = { lorica: { version: 1, source: "claim", confined: false } };

/** A record that lacks only its position in the chain and its seal. */
export interface Unsealed {
  readonly lookup: Lookup;
  readonly members: JsonObject;
  readonly bytes: number;
}

/**
 * A version 7 UUID. With increasing ids, the id index does not have to rewrite a different page for each
 * record.
 */
function timeOrderedId(): string {
  const time = Date.now().toString(16).padStart(12, "0");
  return `${time.slice(0, 8)}-${time.slice(8)}-7${randomUUID().slice(15)}`;
}

/**
 * Validates and serializes a draft. This is the slow part of sealing, so it is done before taking the write
 * lock.
 */
export function prepareRecord(draft: CapsuleDraft, agent: string): Unsealed {
  const content = completeDraft(draft, {
    id: timeOrderedId(),
    timestamp: now(),
    agentId: agent,
    environment: UNCONFINED_CLAIM,
    digest,
  });
  const loricaFields = ownFields(content);
  if (!loricaFields || "keys" in loricaFields) {
    throw new LoricaError(
      "RECORD_INVALID",
      "context.environment.lorica must be an object, and its `keys` are the ledger's to set",
    );
  }
  // If Lorica's fields were replaced by a hash, they could never be read back, and an operator's act would
  // make the chain fail verification.
  if ("lorica_oversized" in loricaFields && String(content.domain).startsWith("lorica."))
    throw new LoricaError("RECORD_INVALID", `this ${content.domain} record would be over 1 MiB`);
  const members: JsonObject = {};
  let bytes = 0;
  for (const [key, value] of Object.entries(content)) {
    const text = canonicalize(value);
    members[key] = new Verbatim(text);
    bytes += text.length;
  }
  return { lookup: lookupOf(content), members, bytes };
}

/** Adds a key announcement to a record. Drafts cannot carry one, so only the ledger can announce a key. */
export function withAnnouncement(record: Unsealed, keys: Announcement): Unsealed {
  const members = { ...record.members, context: parseJson(canonicalize(record.members.context ?? null)) };
  Object.assign(ownFields(members) ?? {}, { keys });
  return { ...record, members };
}

let clock = { at: 0, text: "" };

function now(): string {
  const at = Date.now();
  if (at !== clock.at) clock = { at, text: canonicalTime(new Date(at).toISOString()) ?? "" };
  return clock.text;
}

/** Links a record to `head`, then hashes and signs it. */
export function sealRecord(
  record: Unsealed,
  head: Head | undefined,
  key: SigningKey,
  postQuantum: boolean,
): RecordRow {
  const sequence = head ? head.sequence + 1 : 0;
  const content = canonicalize({ ...record.members, sequence, previous_hash: head?.hash ?? null });
  const hash = sha3(content);
  const sealMembers = JSON.stringify({
    hash,
    signature: key.sign(hash),
    signature_pq: postQuantum ? key.signMlDsa(hash) : "",
    signed_at: now(),
    signed_by: key.publicKey.slice(0, 16),
  });
  return { sequence, hash, lookup: record.lookup, json: `${content.slice(0, -1)},${sealMembers.slice(1)}` };
}
