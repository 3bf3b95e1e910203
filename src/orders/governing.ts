import { readFileSync } from "node:fs";
import {
  type Constitution,
  loadConstitution,
  loadImposed,
  type PolicyFlags,
  privilegedKeys,
} from "../constitution/index.js";
import { errorCode, LoricaError } from "../errors.js";
import { PRIMITIVES } from "../keys/index.js";
import { isWithin } from "../paths.js";
import { constitutionPath, fleetPath, isJoined, isPinnedIn, readLease } from "./folder.js";
import { targetsOf } from "./names.js";
import { ordersFor } from "./orders.js";

const SYNC = "run lorica fleet sync once an overseer can be reached";

interface Place {
  readonly home: string;
  readonly agent: string;
  readonly cwd: string;
  readonly flags: PolicyFlags;
}

/** The fleet's constitution for this agent if it has one, and else the workspace's. It writes nothing. */
export async function governingConstitution(place: Place): Promise<Constitution> {
  return (await imposedConstitution(place)) ?? loadConstitution(place);
}

export async function imposedConstitution({
  home,
  agent,
  cwd,
  flags,
}: Place): Promise<Constitution | undefined> {
  if (!isJoined(home)) return undefined;
  const lease = readLease(home);
  if (!lease)
    throw new LoricaError(
      "FLEET_UNHEARD",
      "this machine has joined a fleet, and not yet heard its orders",
      SYNC,
    );
  const order = ordersFor(lease.orders, "constitution", targetsOf(lease.warden, agent)).find(
    ({ statement, serial }) => statement.hash !== null || lease.unvouched.includes(serial),
  );
  if (!order) return undefined;

  const { hash, who, key } = order.statement;
  if (hash === null || lease.unvouched.includes(order.serial))
    throw new LoricaError(
      "POLICY_UNTRUSTED",
      `the fleet's constitution was ${hash ? "signed" : "withdrawn"} by ${who} with key ${key}, which this machine did not pin`,
      "have a pinned operator give that order again, or pin this key too: lorica fleet renew --signer KEY...",
    );
  const path = constitutionPath(home, hash);
  const text = readIfThere(path);
  if (text === undefined)
    throw new LoricaError("FLEET_UNHEARD", "the fleet's constitution has not arrived yet", SYNC);
  if (PRIMITIVES.sha3(text) !== hash)
    throw new LoricaError("POLICY_ALTERED", `${path} is not what ${who} signed`, `remove it, and ${SYNC}`);
  const source = { path, realPath: path, text };
  const constitution = await loadImposed(source, cwd, flags);
  // Only a key that this machine pinned gets power over it. The overseer's word is not enough, and nor is an operator's role.
  const privileged = isPinnedIn(lease, order) ? [] : await privilegedKeys(source);
  if (privileged.length > 0)
    throw new LoricaError(
      "POLICY_UNTRUSTED",
      `the fleet's constitution sets ${privileged.join(", ")}, which needs a pinned signer; ${who} signed it with key ${key}, which this machine did not pin`,
      "have a pinned operator publish it, or check that key with its owner and pin it: lorica fleet renew --signer KEY...",
    );
  return constitution;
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
