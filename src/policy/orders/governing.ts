// Chooses between the fleet's constitution and the workspace's. Only an operator whose key this machine has
// pinned can gain power over the machine, or lift a denial, by publishing a constitution.
import { readFileSync } from "node:fs";
import { errorCode, LoricaError } from "../../base/errors.js";
import { isWithin } from "../../base/paths.js";
import { NODE_PRIMITIVES } from "../../ledger/keys/primitives.js";
import {
  loadConstitution,
  loadFleetConstitution,
  privilegedKeys,
  withDisplacedDenials,
} from "../constitution/load.js";
import type { Constitution, PolicyFlags, PolicySource } from "../constitution/model.js";
import {
  constitutionPath,
  fleetPath,
  isJoined,
  isPinnedIn,
  readLease,
  type StoredLease,
} from "./fleet-files.js";
import { targetsOf } from "./names.js";
import { type Order, ordersFor, slotOf } from "./orders.js";

const SYNC_HINT = "run lorica fleet sync once an overseer can be reached";

interface RunContext {
  readonly home: string;
  readonly agent: string;
  readonly cwd: string;
  readonly flags: PolicyFlags;
}

/**
 * Loads the fleet's constitution for this agent if there is one, and otherwise the workspace's. It writes
 * nothing. An order that no pinned key signed never exposes a file or variable that would be denied without
 * that order.
 */
export async function loadGoverningConstitution(context: RunContext): Promise<Constitution> {
  const orders = constitutionOrders(context);
  const constitution = (await loadOrdered(orders, context)) ?? (await loadConstitution(context));
  const { chosen, pinnedHash } = orders ?? {};
  if (chosen?.statement.hash === pinnedHash) return constitution;
  return withDisplacedDenials(
    constitution,
    context,
    pinnedHash ? displacedSource(context.home, pinnedHash) : undefined,
  );
}

/** Loads the fleet's constitution for this agent, or returns undefined if there is none. */
export async function loadImposedConstitution(context: RunContext): Promise<Constitution | undefined> {
  return loadOrdered(constitutionOrders(context), context);
}

interface ConstitutionOrders {
  readonly lease: StoredLease;
  /**
   * The order with the most specific target. Withdrawals are skipped, unless they lack a required pinned
   * signature.
   */
  readonly chosen: Order<"constitution"> | undefined;
  /** The hash of the constitution that would govern if only pinned keys had given orders. */
  readonly pinnedHash: string | undefined;
  /** The unpinned order that replaced or withdrew that constitution, if there is one. */
  readonly displacing: Order<"constitution"> | undefined;
}

function constitutionOrders({ home, agent }: RunContext): ConstitutionOrders | undefined {
  if (!isJoined(home)) return undefined;
  const lease = readLease(home);
  if (!lease)
    throw new LoricaError(
      "FLEET_UNHEARD",
      "this machine has joined a fleet, but has not received its orders yet",
      SYNC_HINT,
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

async function loadOrdered(
  orders: ConstitutionOrders | undefined,
  { home, cwd, flags }: RunContext,
): Promise<Constitution | undefined> {
  if (!orders?.chosen) return undefined;
  const { lease, chosen: order, displacing } = orders;
  const { hash, who, key } = order.statement;
  if (hash === null || lease.unvouched.includes(order.serial)) throw unpinnedOrderError(order);
  const source = readFleetSource(home, hash, `what ${who} signed`);
  if (!source)
    throw new LoricaError("FLEET_UNHEARD", "the fleet's constitution has not arrived yet", SYNC_HINT);
  const constitution = await loadFleetConstitution(source, cwd, flags);
  // Privileged settings need a key that this machine pinned. It is not enough that the overseer sent the
  // order, or that its signer is an operator.
  const isPinned = isPinnedIn(lease, order);
  const privileged = isPinned && !displacing ? [] : await privilegedKeys(source);
  if (privileged.length === 0) return constitution;
  // A pinned operator had given this agent a more specific constitution, and someone else withdrew that one.
  if (isPinned && displacing) throw unpinnedOrderError(displacing);
  throw new LoricaError(
    "POLICY_UNTRUSTED",
    `the fleet's constitution sets ${privileged.join(", ")}, which needs a pinned signer; ${who} signed it with key ${key}, which this machine did not pin`,
    "have a pinned operator publish it, or check that key with its owner and pin it: lorica fleet renew --signer KEY...",
  );
}

function unpinnedOrderError({ statement: { hash, who, key } }: Order<"constitution">): LoricaError {
  return new LoricaError(
    "POLICY_UNTRUSTED",
    `the fleet's constitution was ${hash ? "signed" : "withdrawn"} by ${who} with key ${key}, which this machine did not pin`,
    "have a pinned operator give that order again, or pin this key too: lorica fleet renew --signer KEY...",
  );
}

function displacedSource(home: string, hash: string): PolicySource {
  const source = readFleetSource(home, hash, "what a pinned operator signed");
  if (source) return source;
  throw new LoricaError(
    "FLEET_UNHEARD",
    `a pinned operator's constitution ${hash.slice(0, 12)} was replaced before its text arrived, so what it denies is unknown`,
    "have a pinned operator publish or withdraw a constitution for the same target",
  );
}

/** Reads a fleet constitution's text and checks its hash. Returns undefined if the text has not arrived. */
function readFleetSource(home: string, hash: string, what: string): PolicySource | undefined {
  const path = constitutionPath(home, hash);
  const text = readIfThere(path);
  if (text === undefined) return undefined;
  if (NODE_PRIMITIVES.sha3(text) !== hash)
    throw new LoricaError("POLICY_ALTERED", `${path} is not ${what}`, `remove it, and ${SYNC_HINT}`);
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
