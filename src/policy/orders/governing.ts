import { readFileSync } from "node:fs";
import { errorCode, LoricaError } from "../../base/errors.js";
import { isWithin } from "../../base/paths.js";
import { PRIMITIVES } from "../../ledger/keys/primitives.js";
import { keepDenials, loadConstitution, loadImposed, privilegedKeys } from "../constitution/load.js";
import type { Constitution, PolicyFlags } from "../constitution/model.js";
import { constitutionPath, fleetPath, isJoined, isPinnedIn, type KeptLease, readLease } from "./folder.js";
import { targetsOf } from "./names.js";
import { type Order, ordersFor, slotOf } from "./orders.js";

const SYNC = "run lorica fleet sync once an overseer can be reached";

type Source = Constitution["sources"][number];

interface Place {
  readonly home: string;
  readonly agent: string;
  readonly cwd: string;
  readonly flags: PolicyFlags;
}

/**
 * The fleet's constitution for this agent if it has one, and else the workspace's. It writes nothing.
 * An order that no pinned key signed opens no file or variable that would be denied without it.
 */
export async function governingConstitution(place: Place): Promise<Constitution> {
  const orders = constitutionOrders(place);
  const constitution = (await imposedBy(orders, place)) ?? (await loadConstitution(place));
  const { chosen, pinnedHash } = orders ?? {};
  if (chosen?.statement.hash === pinnedHash) return constitution;
  return keepDenials(constitution, place, pinnedHash ? displacedSource(place.home, pinnedHash) : undefined);
}

export async function imposedConstitution(place: Place): Promise<Constitution | undefined> {
  return imposedBy(constitutionOrders(place), place);
}

interface ConstitutionOrders {
  readonly lease: KeptLease;
  /** The narrowest that has not been withdrawn. */
  readonly chosen: Order<"constitution"> | undefined;
  /** The hash of the constitution that would govern if only pinned keys had given orders. */
  readonly pinnedHash: string | undefined;
  /** The unpinned order that displaced that constitution, if one did. */
  readonly displacing: Order<"constitution"> | undefined;
}

function constitutionOrders({ home, agent }: Place): ConstitutionOrders | undefined {
  if (!isJoined(home)) return undefined;
  const lease = readLease(home);
  if (!lease)
    throw new LoricaError(
      "FLEET_UNHEARD",
      "this machine has joined a fleet, and not yet heard its orders",
      SYNC,
    );
  const orders = ordersFor(lease.orders, "constitution", targetsOf(lease.warden, agent));
  const chosen = orders.find(
    ({ statement, serial }) => statement.hash !== null || lease.unvouched.includes(serial),
  );
  const pinnedHashOf = (order: Order<"constitution">): string | undefined =>
    isPinnedIn(lease, order) ? (order.statement.hash ?? undefined) : lease.displaced?.[slotOf(order)];
  const pinned = orders.find(pinnedHashOf);
  const displacing = pinned && !isPinnedIn(lease, pinned) ? pinned : undefined;
  return { lease, chosen, pinnedHash: pinned && pinnedHashOf(pinned), displacing };
}

async function imposedBy(
  orders: ConstitutionOrders | undefined,
  { home, cwd, flags }: Place,
): Promise<Constitution | undefined> {
  if (!orders?.chosen) return undefined;
  const { lease, chosen: order, displacing } = orders;
  const { hash, who, key } = order.statement;
  if (hash === null || lease.unvouched.includes(order.serial)) throw unpinnedOrder(order);
  const source = keptSource(home, hash, `what ${who} signed`);
  if (!source) throw new LoricaError("FLEET_UNHEARD", "the fleet's constitution has not arrived yet", SYNC);
  const constitution = await loadImposed(source, cwd, flags);
  // Only a key that this machine pinned gets power over it. The overseer's word is not enough, and nor is an operator's role.
  const isPinned = isPinnedIn(lease, order);
  const privileged = isPinned && !displacing ? [] : await privilegedKeys(source);
  if (privileged.length === 0) return constitution;
  // Its signer gave this agent a narrower constitution, which someone else withdrew.
  if (isPinned && displacing) throw unpinnedOrder(displacing);
  throw new LoricaError(
    "POLICY_UNTRUSTED",
    `the fleet's constitution sets ${privileged.join(", ")}, which needs a pinned signer; ${who} signed it with key ${key}, which this machine did not pin`,
    "have a pinned operator publish it, or check that key with its owner and pin it: lorica fleet renew --signer KEY...",
  );
}

function unpinnedOrder({ statement: { hash, who, key } }: Order<"constitution">): LoricaError {
  return new LoricaError(
    "POLICY_UNTRUSTED",
    `the fleet's constitution was ${hash ? "signed" : "withdrawn"} by ${who} with key ${key}, which this machine did not pin`,
    "have a pinned operator give that order again, or pin this key too: lorica fleet renew --signer KEY...",
  );
}

function displacedSource(home: string, hash: string): Source {
  const source = keptSource(home, hash, "what a pinned operator signed");
  if (source) return source;
  throw new LoricaError(
    "FLEET_UNHEARD",
    `a pinned operator's constitution ${hash.slice(0, 12)} was replaced before its text arrived, so what it denies is unknown`,
    "have a pinned operator publish or withdraw a constitution for the same target",
  );
}

function keptSource(home: string, hash: string, what: string): Source | undefined {
  const path = constitutionPath(home, hash);
  const text = readIfThere(path);
  if (text === undefined) return undefined;
  if (PRIMITIVES.sha3(text) !== hash)
    throw new LoricaError("POLICY_ALTERED", `${path} is not ${what}`, `remove it, and ${SYNC}`);
  return { path, realPath: path, text };
}

/** Whether `constitution` is a fleet's, which no flag can widen. */
export function isImposed(home: string, { sources }: Constitution): boolean {
  return sources.some(({ path }) => isWithin(path, fleetPath(home, "constitutions")));
}

function readIfThere(path: string): string | undefined {
  try {
    return readFileSync(path, "utf8");
  } catch (error) {
    if (errorCode(error) === "ENOENT") return undefined;
    throw error;
  }
}
