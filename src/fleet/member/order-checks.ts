// What an operator should know before and after giving an order: whether it is valid, and whether it took effect.
import { resolve } from "node:path";
import { errorCode } from "../../base/errors.js";
import { NODE_PRIMITIVES } from "../../ledger/keys/primitives.js";
import { loadFleetConstitution, privilegedKeys } from "../../policy/constitution/load.js";
import { POLICY_FILE_BYTES_MAX, readPolicySource } from "../../policy/constitution/read.js";
import { EVERYONE, wardenOf } from "../../policy/orders/names.js";
import { type Order, ordersFor } from "../../policy/orders/orders.js";
import { compileToolPolicy } from "../../policy/tools/verdict.js";
import type { MemberSummary } from "./api-types.js";
import type { FleetLink } from "./link.js";
import { chainPath, fetchAllPages, pollUntil } from "./operator-api.js";

/**
 * Reads a constitution and compiles it, since an invalid one would stop every agent that it governs from
 * starting. `privileged` lists the keys in it that a machine accepts only from an operator whom it has pinned.
 */
export async function readConstitutionToPublish(
  file: string,
): Promise<{ text: string; hash: string; privileged: readonly string[] }> {
  const source = readPolicySource(resolve(file), POLICY_FILE_BYTES_MAX);
  compileToolPolicy((await loadFleetConstitution(source, ".", {})).tools);
  return {
    text: source.text,
    hash: NODE_PRIMITIVES.sha3(source.text),
    privileged: await privilegedKeys(source),
  };
}

/**
 * Returns the time of the latest such order if it is ahead of this clock. A machine ignores an order from a pinned
 * key as a replay if it is dated before the previous one, but still reports that it received it.
 */
export function findFutureOrderTime(
  earlier: readonly Order[],
  act: "hold" | "constitution",
  target: string,
): number | undefined {
  const latestMs = ordersFor(earlier, act, [target]).reduce(
    (most, { statement }) => Math.max(most, statement.at_ms),
    0,
  );
  return latestMs < Date.now() ? undefined : latestMs;
}

/** The constitutions in force for parts of the target `wider`. They take precedence over its own. */
export function findNarrowerConstitutions(orders: readonly Order[], wider: string): Order[] {
  const newest = new Map<string, Order>();
  for (const order of orders) {
    const { act, target } = order.statement;
    const isWithin = target !== wider && [EVERYONE, wardenOf(target)].includes(wider);
    if (act === "constitution" && isWithin && order.serial > (newest.get(target)?.serial ?? 0))
      newest.set(target, order);
  }
  return [...newest.values()].filter(({ statement }) => "hash" in statement && statement.hash);
}

export function isKnownToOverseer(link: FleetLink, agent: string): Promise<boolean> {
  return link.call("GET", chainPath(agent)).then(
    () => true,
    (error) => (errorCode(error) === "NOT_FOUND" ? false : Promise.reject(error)),
  );
}

/** Waits a few seconds for the target's machines to receive order `serial`. `missing` are those that did not. */
export async function waitForDelivery(
  link: FleetLink,
  target: string,
  serial: number,
): Promise<{ machines: number; missing: MemberSummary[] }> {
  const listWardens = async (): Promise<MemberSummary[]> =>
    (await fetchAllPages<MemberSummary>(link, "/v1/members", { limit: "1000" })).filter(
      ({ role, name, removed }) =>
        role === "warden" && !removed && (target === EVERYONE || name === wardenOf(target)),
    );
  const wardens = await pollUntil(listWardens, (all) =>
    all.every((warden) => warden.serial >= serial || !warden.in_touch),
  );
  return { machines: wardens.length, missing: wardens.filter((warden) => warden.serial < serial) };
}
