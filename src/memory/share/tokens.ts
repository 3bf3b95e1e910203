// Share tokens. A token holds one block, and that block's key encrypted to one recipient. The sender signs
// both.
import { z } from "zod";
import { LoricaError } from "../../base/errors.js";
import { computeCid, decryptBlock } from "../block.js";
import { amendCaptured, capture, invalidMemoryError, LABEL_CHARACTERS_MAX } from "../capture.js";
import {
  CARD,
  DID,
  ENVELOPE,
  encryptEnvelope,
  parseDocument,
  requireSignedBy,
  signedDocumentSchema,
} from "../custody/card.js";
import { loadVaultIdentity, type VaultIdentity } from "../custody/identity.js";
import type { PreparedMemory } from "../import/importer.js";
import { unknownMemoryError } from "../keyless-vault.js";
import type { ConversationContent } from "../model.js";
import type { DecryptedRecord, VaultRecords } from "../records.js";
import { findGrant, type Grant, notGrantedError, readGrants } from "./grants.js";

const TOKEN = signedDocumentSchema("lorica-token", {
  from: CARD,
  to: DID,
  cid: z.string().max(100),
  block: z.base64(),
  key: ENVELOPE,
  expires: z.iso.datetime().optional(),
});

export type ShareToken = z.infer<typeof TOKEN>;
type Granted = readonly [DecryptedRecord<ConversationContent>, Grant];

/**
 * Makes a token for each CID. With no CIDs, it makes one for every granted memory that has not been
 * superseded.
 */
export async function makeTokens(
  records: VaultRecords,
  to: string,
  cids: readonly string[],
): Promise<ShareToken[]> {
  const grants = await readGrants(records, to);
  if (grants.length === 0) throw notGrantedError(to, "anything");
  const sender = await loadVaultIdentity(records);
  const tokenFor = (
    { cid, block, key, expiresMs }: DecryptedRecord<ConversationContent>,
    grant: Grant,
  ): ShareToken => {
    const untilMs = Math.min(
      expiresMs ?? Number.POSITIVE_INFINITY,
      grant.expiresMs ?? Number.POSITIVE_INFINITY,
    );
    return sender.sign("lorica-token", {
      from: sender.card,
      to,
      cid,
      block: block.toString("base64"),
      key: encryptEnvelope(grant.card.exchange, key, envelopeContext(sender.card.id, to, cid)),
      ...(Number.isFinite(untilMs) && { expires: new Date(untilMs).toISOString() }),
    });
  };
  const chosen = await (cids.length > 0
    ? selectNamed(records, grants, to, cids)
    : selectAllGranted(records, grants));
  return chosen.map(([memory, grant]) => tokenFor(memory, grant));
}

async function selectNamed(
  records: VaultRecords,
  grants: readonly Grant[],
  to: string,
  cids: readonly string[],
): Promise<Granted[]> {
  const chosen: Granted[] = [];
  for (const cid of new Set(cids)) {
    const memory = await records.find<ConversationContent>("messages", cid);
    if (!memory) throw unknownMemoryError(cid);
    if (memory.content.from)
      throw invalidMemoryError(
        `${cid} was shared with this vault, so this vault cannot share it with others`,
      );
    const grant = findGrant(grants, { cid, session: memory.content.session });
    if (!grant) throw notGrantedError(to, cid);
    chosen.push([memory, grant]);
  }
  return chosen;
}

async function selectAllGranted(records: VaultRecords, grants: readonly Grant[]): Promise<Granted[]> {
  const chosen = new Map<string, Granted>();
  for await (const memory of records.select<ConversationContent>("messages")) {
    const { cid, content } = memory;
    for (const older of content.supersedes) chosen.delete(older);
    const grant = findGrant(grants, { cid, session: content.session });
    if (grant && !content.from) chosen.set(cid, [memory, grant]);
  }
  return [...chosen.values()];
}

/**
 * Verifies and decrypts a token, which must come from `sender` if that is given. The memory is untrusted, so
 * it cannot supersede another, and its session is prefixed with the sender's DID to keep it out of the
 * recipient's own.
 */
export function openToken(
  recipient: VaultIdentity,
  value: unknown,
  sender: string | undefined,
): PreparedMemory {
  const token = parseDocument(TOKEN, value, "a token");
  const { from, to, cid, expires } = token;
  requireSignedBy(from, token);
  if (sender !== undefined && sender !== from.id)
    throw refusedTokenError(`is from ${from.id}, not from ${sender}`);
  if (expires && Date.parse(expires) <= Date.now()) throw refusedTokenError(`expired at ${expires}`);
  const key = recipient.open(token.key, envelopeContext(from.id, to, cid));
  if (!key)
    throw refusedTokenError(
      to === recipient.card.id
        ? "holds no key that this vault opens"
        : `is for ${to}, and this vault is ${recipient.card.id}`,
    );
  const block = Buffer.from(token.block, "base64");
  const content =
    computeCid(block) === cid ? (decryptBlock(key, block) as ConversationContent | undefined) : undefined;
  if (content?.kind !== "messages") throw refusedTokenError("holds no memory");
  const captured = capture({ session: content.session, messages: content.messages });
  const session = captured.session && `${from.id}/${captured.session}`.slice(0, LABEL_CHARACTERS_MAX);
  return {
    from: { id: from.id, cid },
    content: amendCaptured(captured, { session }),
    isDated: true,
    expires,
  };
}

/**
 * Binds the encrypted key to its sender. Otherwise anyone who intercepted a token could re-sign it as their
 * own.
 */
function envelopeContext(from: string, to: string, cid: string): string {
  return `lorica memory v1 token ${from} ${to} ${cid}`;
}

function refusedTokenError(reason: string): LoricaError {
  return new LoricaError("TOKEN_REFUSED", `the token ${reason}`, "nothing was added");
}
