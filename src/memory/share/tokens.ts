// Share tokens. A token holds one block, and that block's key encrypted to one recipient. The sender signs
// both.
import { z } from "zod";
import { LoricaError } from "../../base/errors.js";
import { cidOf, openBlock } from "../block.js";
import { amendCaptured, capture, invalid, LABEL_CHARACTERS_MAX } from "../capture.js";
import { unknownMemory } from "../custodian.js";
import {
  CARD,
  DID,
  ENVELOPE,
  encloseFor,
  parseDocument,
  requireSignedBy,
  signedShape,
} from "../custody/card.js";
import { loadVaultIdentity, type VaultIdentity } from "../custody/identity.js";
import type { PreparedMemory } from "../import/importer.js";
import type { Conversation } from "../model.js";
import type { Opened, Records } from "../records.js";
import { type Grant, grantFor, notGranted, readGrants } from "./grants.js";

const TOKEN = signedShape("lorica-token", {
  from: CARD,
  to: DID,
  cid: z.string().max(100),
  block: z.base64(),
  key: ENVELOPE,
  expires: z.iso.datetime().optional(),
});

export type Token = z.infer<typeof TOKEN>;
type Granted = readonly [Opened<Conversation>, Grant];

/**
 * Makes a token for each CID. With no CIDs, it makes one for every granted memory that has not been
 * superseded.
 */
export async function makeTokens(records: Records, to: string, cids: readonly string[]): Promise<Token[]> {
  const grants = await readGrants(records, to);
  if (grants.length === 0) throw notGranted(to, "anything");
  const sender = await loadVaultIdentity(records);
  const tokenFor = ({ cid, block, key, expiresMs }: Opened<Conversation>, grant: Grant): Token => {
    const untilMs = Math.min(
      expiresMs ?? Number.POSITIVE_INFINITY,
      grant.expiresMs ?? Number.POSITIVE_INFINITY,
    );
    return sender.sign("lorica-token", {
      from: sender.card,
      to,
      cid,
      block: block.toString("base64"),
      key: encloseFor(grant.card.exchange, key, contextOf(sender.card.id, to, cid)),
      ...(Number.isFinite(untilMs) && { expires: new Date(untilMs).toISOString() }),
    });
  };
  const chosen = await (cids.length > 0 ? named(records, grants, to, cids) : allCovered(records, grants));
  return chosen.map(([memory, grant]) => tokenFor(memory, grant));
}

async function named(
  records: Records,
  grants: readonly Grant[],
  to: string,
  cids: readonly string[],
): Promise<Granted[]> {
  const chosen: Granted[] = [];
  for (const cid of new Set(cids)) {
    const memory = await records.find<Conversation>("messages", cid);
    if (!memory) throw unknownMemory(cid);
    if (memory.content.from)
      throw invalid(`${cid} was shared with this vault, so this vault cannot share it with others`);
    const grant = grantFor(grants, { cid, session: memory.content.session });
    if (!grant) throw notGranted(to, cid);
    chosen.push([memory, grant]);
  }
  return chosen;
}

async function allCovered(records: Records, grants: readonly Grant[]): Promise<Granted[]> {
  const chosen = new Map<string, Granted>();
  for await (const memory of records.select<Conversation>("messages")) {
    const { cid, content } = memory;
    for (const older of content.supersedes) chosen.delete(older);
    const grant = grantFor(grants, { cid, session: content.session });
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
  if (sender !== undefined && sender !== from.id) throw refused(`is from ${from.id}, not from ${sender}`);
  if (expires && Date.parse(expires) <= Date.now()) throw refused(`expired at ${expires}`);
  const key = recipient.open(token.key, contextOf(from.id, to, cid));
  if (!key)
    throw refused(
      to === recipient.card.id
        ? "holds no key that this vault opens"
        : `is for ${to}, and this vault is ${recipient.card.id}`,
    );
  const block = Buffer.from(token.block, "base64");
  const content = cidOf(block) === cid ? (openBlock(key, block) as Conversation | undefined) : undefined;
  if (content?.kind !== "messages") throw refused("holds no memory");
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
function contextOf(from: string, to: string, cid: string): string {
  return `lorica memory v1 token ${from} ${to} ${cid}`;
}

function refused(reason: string): LoricaError {
  return new LoricaError("TOKEN_REFUSED", `the token ${reason}`, "nothing was added");
}
