// Fetches leases, and the constitutions that their orders name, from an overseer.
import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { LoricaError } from "../../base/errors.js";
import { writeDurably } from "../../base/files.js";
import { NODE_PRIMITIVES } from "../../ledger/keys/primitives.js";
import { constitutionPath, readClocks } from "../../policy/orders/fleet-files.js";
import { type Lease, type SignedLease, verifyLease } from "../member/lease.js";
import type { FleetLink } from "../member/link.js";
import { storeLease } from "./store-lease.js";

/**
 * Extra time allowed for a response. It is short, so that a dead connection is noticed before the last lease
 * expires.
 */
const RESPONSE_MS_MAX = 3000;

/**
 * Requests, verifies and stores a lease. With `known`, the previous lease, this is a long poll: the overseer
 * responds once it has a later order for this machine, or the lease is due for renewal.
 */
export async function fetchLease(link: FleetLink, url?: string, known?: Lease): Promise<Lease> {
  const { client } = link;
  const [asked, nonce] = [readClocks(), randomBytes(32).toString("hex")];
  const body = { nonce, known: known?.serial, key_exchange: client.keyExchange };
  const silenceMs = RESPONSE_MS_MAX + (known?.lasts_ms ?? 0) / 3;
  const signed = await link.call<SignedLease>("POST", "/v1/lease", { url, body, silenceMs });
  const open = (): Lease => verifyLease(signed, link.membership.keys.lease, { holder: client.id, nonce });
  let lease: Lease;
  try {
    lease = open();
  } catch {
    await link.pinRotatedKeys(url); // The overseer may have rotated its keys.
    lease = open();
  }
  await storeLease(link, lease, asked);
  return lease;
}

/**
 * Downloads the constitutions that are not stored yet. This is separate from `fetchLease` so that it cannot
 * delay a freeze.
 */
export async function fetchConstitutions(link: FleetLink, { orders }: Lease, url?: string): Promise<void> {
  for (const { statement } of orders) {
    if (statement.act !== "constitution" || statement.hash === null) continue;
    const path = constitutionPath(link.home, statement.hash);
    if (existsSync(path)) continue;
    const { text } = await link.call<{ text: string }>("GET", `/v1/constitutions/${statement.hash}`, { url });
    if (NODE_PRIMITIVES.sha3(text) !== statement.hash)
      throw new LoricaError(
        "LEASE_REFUSED",
        "the constitution that the overseer sent does not match the hash in its lease",
      );
    writeDurably(path, text);
  }
}
