import { LoricaError } from "../../base/errors.js";
import type { KeyCard } from "../custody/card.js";
import type { BlockContent } from "../model.js";
import type { VaultRecords } from "../records.js";

/** The memories that a grant covers. If neither field is set, it covers all of them. */
export interface GrantScope {
  readonly session?: string | undefined;
  readonly cids?: readonly string[] | undefined;
}

interface GrantContent extends BlockContent, GrantScope {
  readonly kind: "grant";
  readonly card: KeyCard;
}

/**
 * Permission to make share tokens for one recipient. It is stored as a vault record, and is revoked by
 * erasing that.
 */
export interface Grant extends GrantScope {
  readonly cid: string;
  readonly card: KeyCard;
  readonly expiresMs: number | undefined;
}

export function addGrant(
  records: VaultRecords,
  { card, session, cids, expiresMs }: Omit<Grant, "cid">,
): Promise<string> {
  return records.append<GrantContent>({ kind: "grant", card, session, cids }, { label: card.id, expiresMs });
}

/** Returns the grants that are in force, oldest first. */
export async function readGrants(records: VaultRecords, recipient?: string): Promise<Grant[]> {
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
export function findGrant(
  grants: readonly Grant[],
  memory: { cid: string; session: string | undefined },
): Grant | undefined {
  return grants.findLast(
    ({ session = memory.session, cids = [memory.cid] }) =>
      session === memory.session && cids.includes(memory.cid),
  );
}

export function notGrantedError(recipient: string, what: string): LoricaError {
  return new LoricaError(
    "MEMORY_NOT_GRANTED",
    `${recipient} has no grant for ${what}`,
    "lorica memory grant CARD makes one",
  );
}
