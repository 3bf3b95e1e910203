import { createHash, randomUUID } from "node:crypto";
import {
  type CapsuleDraft,
  canonicalize,
  canonicalTime,
  completeDraft,
  type JsonObject,
  RECORD_BYTES_MAX,
  recordTooLarge,
  type SealedCapsule,
  Verbatim,
} from "../capsule/index.js";
import type { SigningKey } from "../keys/index.js";
import type { Row } from "./store.js";

/** A writer that says nothing of where its record comes from has only made a claim. */
const UNCONFINED_CLAIM = { lorica: { version: 1, source: "claim", confined: false } };

/** A record that lacks only its place in the chain and its seal. */
export interface Unsealed {
  readonly columns: Pick<Row, "id" | "type" | "domain" | "session">;
  readonly members: JsonObject;
  readonly bytes: number;
}

export function sha3(text: string): string {
  return createHash("sha3-256").update(text).digest("hex");
}

/** Does the slow part of sealing, so that it happens before the write lock is taken. */
export function prepare(draft: CapsuleDraft, agent: string): Unsealed {
  const defaults = { id: randomUUID(), time: new Date(), agentId: agent, environment: UNCONFINED_CLAIM };
  const content = completeDraft(draft, defaults);
  const members: JsonObject = {};
  let bytes = 0;
  for (const [key, value] of Object.entries(content)) {
    const text = canonicalize(value);
    members[key] = new Verbatim(text);
    bytes += Buffer.byteLength(text);
  }
  if (bytes > RECORD_BYTES_MAX) throw recordTooLarge();
  const { id, type, domain, context } = content as unknown as SealedCapsule;
  return { columns: { id, type, domain, session: context.session_id }, members, bytes };
}

export function seal(
  record: Unsealed,
  head: Pick<Row, "sequence" | "hash"> | undefined,
  key: SigningKey,
): Row {
  const sequence = head ? head.sequence + 1 : 0;
  const content = canonicalize({ ...record.members, sequence, previous_hash: head?.hash ?? null });
  const hash = sha3(content);
  const sealMembers = canonicalize({
    hash,
    signature: key.sign(hash),
    signature_pq: "",
    signed_at: canonicalTime(new Date().toISOString()) ?? null,
    signed_by: key.publicKey.slice(0, 16),
  });
  return { ...record.columns, sequence, hash, json: `${content.slice(0, -1)},${sealMembers.slice(1)}` };
}
