// Decides which of a lease's orders this machine accepts, and stores them where its wardens read them.
import {
  type ClockReading,
  fleetPath,
  isJoined,
  isLeaseValid,
  readLease,
  type StoredLease,
  writeLease,
} from "../../policy/orders/fleet-files.js";
import { parseMemberId } from "../../policy/orders/names.js";
import { hasValidOrderSignature, type Order, slotOf } from "../../policy/orders/orders.js";
import { waitForLock } from "../member/enrolment.js";
import { firstLeaseKey } from "../member/key-changes.js";
import type { Lease } from "../member/lease.js";
import type { FleetLink } from "../member/link.js";
import { pinnedKeys } from "../member/membership.js";

/**
 * How far ahead of this clock a serial may be. Serials follow the overseer's clock, and certificates tolerate
 * far less skew.
 */
const SERIAL_AHEAD_MS_MAX = 3_600_000;

/**
 * True if a pinned key signed the order for this machine's tenant. The tenant matters because one key can be
 * used in several.
 */
function isPinned({ membership, client: { member } }: FleetLink, order: Order): boolean {
  const author = parseMemberId(order.statement.who);
  const isOwnTenant = author?.domain === member.domain && author.tenant === member.tenant;
  return isOwnTenant && pinnedKeys(membership).includes(order.statement.key) && hasValidOrderSignature(order);
}

/**
 * True if the order's signer may approve, release and set a constitution here. Any operator may, unless
 * `--signer` named some.
 */
export function isFromAllowedSigner(link: FleetLink, order: Order): boolean {
  return link.membership.signers.length === 0 || isPinned(link, order);
}

/**
 * Merges a verified lease into the stored one. A stored order is undone only by a later order, so an overseer
 * that lags behind, or a database that was restored or edited, cannot release an agent. `asked` is when the
 * lease was requested, which is when its term starts.
 */
export async function storeLease(link: FleetLink, lease: Lease, asked: ClockReading): Promise<void> {
  const { home, client, membership } = link;
  const release = await waitForLock(fleetPath(home, "lease.lock"));
  try {
    const [warden, grantor] = [client.member.name, firstLeaseKey(membership)];
    if (!reloadPins(link)) return;
    const found = readLeaseIfIntact(home);
    const kept = found?.warden === warden && found.grantor === grantor ? found : undefined;
    const slots = new Map(kept?.orders.map((order) => [slotOf(order), order]));
    const vouchedAtMs = { ...kept?.vouchedAtMs };
    const displaced = { ...kept?.displaced };
    // An order that was stored before its key was pinned must also prevent replays of older ones.
    for (const [slot, order] of slots)
      if (order.statement.at_ms > (vouchedAtMs[slot] ?? 0) && isPinned(link, order))
        vouchedAtMs[slot] = order.statement.at_ms;
    for (const order of lease.orders) {
      const [slot, signedMs] = [slotOf(order), order.statement.at_ms];
      // Replays are detected by the signed time. The serial is not signed, so an overseer could give an old
      // order a new one.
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
    const unvouched = orders.filter((order) => !isFromAllowedSigner(link, order)).map(({ serial }) => serial);
    const pinned = orders.filter((order) => isPinned(link, order)).map(slotOf);
    const term =
      kept && isLeaseValid(kept) && kept.asked.uptimeMs > asked.uptimeMs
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
 * Reloads the membership, so that a lease requested before `renew --signer` is checked against the new pins.
 * Returns false if the machine has meanwhile joined as another member, in which case the lease is not for it.
 */
function reloadPins(link: FleetLink): boolean {
  const identity = (): string => `${link.id} ${firstLeaseKey(link.membership)}`;
  const before = identity();
  try {
    link.reload();
  } catch {
    // A half-replaced file must not delay a freeze. The sync process reports the error at its next renewal
    // check.
  }
  return identity() === before;
}

/** True if `order` should be stored in place of `earlier`, which is the order that its slot has now. */
function replaces(link: FleetLink, order: Order, earlier: Order | undefined, isReplayed: boolean): boolean {
  const { statement } = order;
  if (earlier && !isLater(order, earlier)) return false;
  if (statement.act !== "hold") return statement.act === "constitution" && !isReplayed;
  const isLowering = earlier?.statement.act === "hold" && statement.level < earlier.statement.level;
  // If any operator may lower a hold, checking for replays would only reject orders from a clock that was set
  // back.
  return !isLowering || link.membership.signers.length === 0 || (isPinned(link, order) && !isReplayed);
}

/**
 * True if `order` is later than `earlier`. A serial from the future yields to any plausible one. Otherwise an
 * overseer that was compromised once could block a slot permanently.
 */
function isLater(order: Order, earlier: Order): boolean {
  const latest = Date.now() + SERIAL_AHEAD_MS_MAX;
  return order.serial > earlier.serial || (earlier.serial > latest && order.serial <= latest);
}

function readLeaseIfIntact(home: string): StoredLease | undefined {
  try {
    return readLease(home);
  } catch {
    return undefined; // The damaged file is about to be overwritten.
  }
}
