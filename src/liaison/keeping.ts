import { setTimeout as sleep } from "node:timers/promises";
import type { Lease, Link } from "../fleet/index.js";
import { tryLock } from "../ledger/index.js";
import {
  fleetPath,
  isInForce,
  isJoined,
  isSigned,
  type KeptLease,
  type Moment,
  type Order,
  readLease,
  slotOf,
  writeLease,
} from "../orders/index.js";

/** Whether this machine takes that operator's word for what it may do. */
export function isVouched({ membership: { signers } }: Link, order: Order): boolean {
  return signers.length === 0 || (signers.includes(order.statement.key) && isSigned(order));
}

/**
 * Adds a lease to what this machine's wardens read. Only a later order undoes an earlier one, so neither an
 * overseer that lags, nor a database that was restored or edited, sets an agent free.
 */
export async function keepLease(link: Link, lease: Lease, asked: Moment): Promise<void> {
  const { home, client, membership } = link;
  let release: (() => void) | undefined;
  while (!release) release = tryLock(fleetPath(home, "lease.lock")) ?? (await sleep(5, undefined));
  try {
    const [warden, grantor] = [client.member.name, membership.keys.lease.ed25519];
    const found = readIfSound(home);
    const kept = found?.warden === warden && found.grantor === grantor ? found : undefined;
    const slots = new Map(kept?.orders.map((order) => [slotOf(order), order]));
    const vouchedAtMs = { ...kept?.vouchedAtMs };
    for (const order of lease.orders) {
      const [slot, signedMs] = [slotOf(order), order.statement.at_ms];
      // The serial is the overseer's word, which could give an old order a new one.
      const isPinned = membership.signers.length > 0 && isVouched(link, order);
      const isReplayed = isPinned && signedMs <= (vouchedAtMs[slot] ?? 0);
      if (!replaces(link, order, slots.get(slot), isReplayed)) continue;
      slots.set(slot, order);
      if (isPinned && !isReplayed) vouchedAtMs[slot] = signedMs;
    }

    const orders = [...slots.values()];
    const unvouched = orders.filter((order) => !isVouched(link, order)).map(({ serial }) => serial);
    const term =
      kept && isInForce(kept) && kept.asked.uptimeMs > asked.uptimeMs
        ? kept
        : { asked, lastsMs: lease.lasts_ms };
    if (isJoined(home))
      writeLease(home, {
        warden,
        grantor,
        orders,
        unvouched,
        vouchedAtMs,
        asked: term.asked,
        lastsMs: term.lastsMs,
      });
  } finally {
    release();
  }
}

function replaces(link: Link, order: Order, earlier: Order | undefined, isReplayed: boolean): boolean {
  const { statement } = order;
  if (earlier && earlier.serial >= order.serial) return false;
  if (statement.act !== "hold") return statement.act === "constitution" && !isReplayed;
  const isEasing = earlier?.statement.act === "hold" && statement.level < earlier.statement.level;
  return !isEasing || (isVouched(link, order) && !isReplayed);
}

function readIfSound(home: string): KeptLease | undefined {
  try {
    return readLease(home);
  } catch {
    return undefined; // It is about to be written anew.
  }
}
