import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { LoricaError } from "../errors.js";
import { writeDurably } from "../files.js";
import { type Link, openLease, type SignedLease } from "../fleet/index.js";
import { PRIMITIVES } from "../keys/index.js";
import {
  constitutionPath,
  isInForce,
  isSigned,
  type KeptLease,
  now,
  readLease,
  writeLease,
} from "../orders/index.js";

/** Asks overseers for leases, and keeps the newest where this machine's wardens read it. */
export class Leases {
  constructor(private readonly link: Link) {}

  /** With `known`, the overseer answers once it has a later order for this machine, or the lease needs renewing. */
  async fetch(url?: string, known?: KeptLease): Promise<KeptLease> {
    const { client, membership } = this.link;
    const [asked, nonce] = [now(), randomBytes(32).toString("hex")];
    const body = { nonce, known: known?.serial, key_exchange: client.keyExchange };
    const signed = await this.link.call<SignedLease>("POST", "/v1/lease", {
      url,
      body,
      patienceMs: known && known.lastsMs / 3,
    });
    const {
      serial,
      orders,
      lasts_ms: lastsMs,
    } = openLease(signed, membership.keys.lease, { holder: client.id, nonce });

    const { signers } = membership;
    const unvouched = orders
      .filter((order) => signers.length > 0 && !(signers.includes(order.statement.key) && isSigned(order)))
      .map((order) => order.serial);
    const lease = {
      warden: client.member.name,
      grantor: membership.keys.lease.ed25519,
      serial,
      orders,
      unvouched,
      asked,
      lastsMs,
    };
    if (this.#isNews(lease)) writeLease(this.link.home, lease);
    return lease;
  }

  /** A step of its own, since no freeze may wait for it. */
  async fetchConstitutions({ orders }: KeptLease, url?: string): Promise<void> {
    for (const { statement } of orders) {
      if (statement.act !== "constitution" || statement.hash === null) continue;
      const path = constitutionPath(this.link.home, statement.hash);
      if (existsSync(path)) continue;
      const { text } = await this.link.call<{ text: string }>("GET", `/v1/constitutions/${statement.hash}`, {
        url,
      });
      if (PRIMITIVES.sha3(text) !== statement.hash)
        throw new LoricaError("LEASE_REFUSED", "the overseer sent another constitution than its lease names");
      writeDurably(path, text);
    }
  }

  /** One overseer may lag behind another. Serials that stay lower for a whole lease are those of a restored database. */
  #isNews(lease: KeptLease): boolean {
    let kept: KeptLease | undefined;
    try {
      kept = readLease(this.link.home);
    } catch {
      return true;
    }
    if (kept?.grantor !== lease.grantor || kept.warden !== lease.warden) return true;
    if (!isInForce(kept)) return isInForce(lease) || lease.serial > kept.serial;
    return (
      lease.serial > kept.serial ||
      (lease.serial === kept.serial && lease.asked.uptimeMs > kept.asked.uptimeMs)
    );
  }
}
