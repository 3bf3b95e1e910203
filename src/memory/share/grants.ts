import { LoricaError } from "../../base/errors.js";
import type { Card } from "../custody/card.js";
import type { Content } from "../model.js";
import type { Records } from "../records.js";

/** The memories that a grant covers. If neither field is set, it covers all of them. */
export interface Scope {
  readonly session?: string | undefined;
  readonly cids?: readonly string[] | undefined;
}

interface GrantContent extends Content, Scope {
  readonly kind: "grant";
  readonly card: Card;
}

/**
 * Permission to make share tokens for one recipient. It is stored as a vault record, and is revoked by
 * erasing that.
 */
export interface Grant extends Scope {
  readonly cid: string;
  readonly card: Card;
  readonly expiresMs: number | undefined;
}

export function addGrant(
  records: Records,
  { card, session, cids, expiresMs }: Omit<Grant, "cid">,
): Promise<string> {
  return records.append<GrantContent>({ kind: "grant", card, session, cids }, { label: card.id, expiresMs });
}

/** Returns the grants that are in force, oldest first. */
export async function readGrants(records: Records, recipient?: string): Promise<Grant[]> {
  const grants: Grant[] = [];
  for await (const {
    cid,
    expiresMs,
    content: { card, session, cids },
  } of records.select<GrantContent>("grant", recipient))
    grants.push({ cid, card, session, cids, expiresMs });
  return grants;
}

/** Returns the newest grant that covers the memory. */
export function grantFor(
  grants: readonly Grant[],
  memory: { cid: string; session: string | undefined },
): Grant | undefined {
  return grants.findLast(
    ({ session = memory.session, cids = [memory.cid] }) =>
      session === memory.session && cids.includes(memory.cid),
  );
}

export function notGranted(recipient: string, what: string): LoricaError {
  return new LoricaError(
    "MEMORY_NOT_GRANTED",
    `${recipient} has no grant for ${what}`,
    "lorica memory grant CARD makes one",
  );
}
