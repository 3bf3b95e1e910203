import { LoricaError } from "../../base/errors.js";
import type { Card } from "../custody/card.js";
import type { Content } from "../model.js";
import type { Records } from "../records.js";

/** With neither, every memory. */
export interface Scope {
  readonly session?: string | undefined;
  readonly cids?: readonly string[] | undefined;
}

interface GrantContent extends Content, Scope {
  readonly kind: "grant";
  readonly card: Card;
}

/** Leave to make tokens for one recipient. It is a record like any other, so revoking it is forgetting it. */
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

/** Those in force, oldest first. */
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

/** Of those that cover it, the newest. */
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
