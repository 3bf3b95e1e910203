import {
  fleetPath,
  isInForce,
  isJoined,
  type KeptLease,
  type Moment,
  readLease,
  writeLease,
} from "../../policy/orders/folder.js";
import { memberIn } from "../../policy/orders/names.js";
import { isSigned, type Order, slotOf } from "../../policy/orders/orders.js";
import { firstLeaseKey } from "../member/key-changes.js";
import type { Lease } from "../member/lease.js";
import type { Link } from "../member/link.js";
import { waitForLock } from "../member/lock.js";
import { pinnedKeys } from "../member/membership.js";

/** A serial is the overseer's clock, and certificates do not allow for clocks that differ by this much. */
const SERIAL_AHEAD_MS_MAX = 3_600_000;

/** Whether a pinned key signed the order for this machine's tenant. One key can be an operator's in several. */
function isPinned({ membership, client: { member } }: Link, order: Order): boolean {
  const author = memberIn(order.statement.who);
  const isOwnTenant = author?.domain === member.domain && author.tenant === member.tenant;
  return isOwnTenant && pinnedKeys(membership).includes(order.statement.key) && isSigned(order);
}

/** Whether that operator may approve, release and set a constitution here. Any may, unless `--signer` named some. */
export function isVouched(link: Link, order: Order): boolean {
  return link.membership.signers.length === 0 || isPinned(link, order);
}

/**
 * Adds a lease to what this machine's wardens read. Only a later order undoes an earlier one, so neither an
 * overseer that lags, nor a database that was restored or edited, sets an agent free.
 */
export async function keepLease(link: Link, lease: Lease, asked: Moment): Promise<void> {
  const { home, client, membership } = link;
  const release = await waitForLock(fleetPath(home, "lease.lock"));
  try {
    const [warden, grantor] = [client.member.name, firstLeaseKey(membership)];
    if (!takeUpNewPins(link)) return;
    const found = readIfSound(home);
    const kept = found?.warden === warden && found.grantor === grantor ? found : undefined;
    const slots = new Map(kept?.orders.map((order) => [slotOf(order), order]));
    const vouchedAtMs = { ...kept?.vouchedAtMs };
    const displaced = { ...kept?.displaced };
    // An order that was kept before its key was pinned must stop replays too.
    for (const [slot, order] of slots)
      if (order.statement.at_ms > (vouchedAtMs[slot] ?? 0) && isPinned(link, order))
        vouchedAtMs[slot] = order.statement.at_ms;
    for (const order of lease.orders) {
      const [slot, signedMs] = [slotOf(order), order.statement.at_ms];
      // The serial is the overseer's word, which could give an old order a new one.
      const isByPinnedKey = isPinned(link, order);
      const isReplayed = isByPinnedKey && signedMs <= (vouchedAtMs[slot] ?? 0);
      const earlier = slots.get(slot);
      if (!replaces(link, order, earlier, isReplayed)) continue;
      if (isByPinnedKey) delete displaced[slot];
      else if (earlier?.statement.act === "constitution" && earlier.statement.hash && isPinned(link, earlier))
        displaced[slot] = earlier.statement.hash;
      slots.set(slot, order);
      if (isByPinnedKey && !isReplayed) vouchedAtMs[slot] = signedMs;
    }

    const orders = [...slots.values()];
    const unvouched = orders.filter((order) => !isVouched(link, order)).map(({ serial }) => serial);
    const pinned = orders.filter((order) => isPinned(link, order)).map(slotOf);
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
        pinned,
        displaced,
        vouchedAtMs,
        asked: term.asked,
        lastsMs: term.lastsMs,
      });
  } finally {
    release();
  }
}

/**
 * A lease that was asked for before `renew --signer` must not be judged by the pins of before. False if the
 * machine has joined as another member meanwhile, whose lease this is not.
 */
function takeUpNewPins(link: Link): boolean {
  const identity = (): string => `${link.id} ${firstLeaseKey(link.membership)}`;
  const before = identity();
  try {
    link.reload();
  } catch {
    // No freeze may wait for a file that is half replaced. The liaison reports it when it next renews.
  }
  return identity() === before;
}

function replaces(link: Link, order: Order, earlier: Order | undefined, isReplayed: boolean): boolean {
  const { statement } = order;
  if (earlier && !isLater(order, earlier)) return false;
  if (statement.act !== "hold") return statement.act === "constitution" && !isReplayed;
  const isEasing = earlier?.statement.act === "hold" && statement.level < earlier.statement.level;
  // Where any operator may ease a hold, a check for replays would only punish a clock that was set back.
  return !isEasing || link.membership.signers.length === 0 || (isPinned(link, order) && !isReplayed);
}

/** A serial from the future outranks nothing, or an overseer that was captured once could block a slot permanently. */
function isLater(order: Order, earlier: Order): boolean {
  const latest = Date.now() + SERIAL_AHEAD_MS_MAX;
  return order.serial > earlier.serial || (earlier.serial > latest && order.serial <= latest);
}

function readIfSound(home: string): KeptLease | undefined {
  try {
    return readLease(home);
  } catch {
    return undefined; // It is about to be written anew.
  }
}
