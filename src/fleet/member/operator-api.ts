// Helpers for an operator's requests to the overseer, which the CLI and the console share.
import { setTimeout as sleep } from "node:timers/promises";
import { LoricaError } from "../../base/errors.js";
import { OperatorKey } from "../../ledger/keys/operator.js";
import { CHAIN_NAME } from "../../policy/orders/names.js";
import { type Order, type OrderCommand, signOrder } from "../../policy/orders/orders.js";
import type { ApiPage } from "./api-types.js";
import type { FleetLink } from "./link.js";

const POLL_TIMEOUT_MS = 5000;
const POLL_INTERVAL_MS = 100;

/** Access to the overseer's API as the member `id`. Orders are signed with the operator key in `home`. */
export type OverseerApi = Pick<FleetLink, "call" | "id" | "home">;

async function* readPages<Item>(
  link: OverseerApi,
  path: string,
  query: Record<string, string> = {},
): AsyncIterable<Item> {
  for (let page: ApiPage<Item> | undefined; page?.next !== null; ) {
    page = await link.call<ApiPage<Item>>(
      "GET",
      `${path}?${new URLSearchParams({ ...query, ...(page && { after: page.next ?? "" }) })}`,
    );
    yield* page.items;
  }
}

/** Fetches every page of a paginated route, and returns all the items. */
export async function fetchAllPages<Item>(
  link: OverseerApi,
  path: string,
  query?: Record<string, string>,
): Promise<Item[]> {
  const items: Item[] = [];
  for await (const item of readPages<Item>(link, path, query)) items.push(item);
  return items;
}

/** The API path of a chain. Throws if `name` is not a valid chain name. */
export function chainPath(name: string): string {
  if (CHAIN_NAME.test(name)) return `/v1/chains/${name}`;
  throw new LoricaError(
    "USAGE",
    `${JSON.stringify(name)} is not an agent's name`,
    "lorica fleet status lists them",
  );
}

/**
 * Signs an order and sends it. `text` is the constitution that it publishes, if any. Returns the order's
 * serial.
 */
export async function sendOrder(link: OverseerApi, command: OrderCommand, text?: string): Promise<number> {
  const order = signOrder(command, link.id, new OperatorKey(link.home));
  return (await link.call<{ serial: number }>("POST", "/v1/orders", { body: { order, text } })).serial;
}

/**
 * Calls `read` until its result satisfies `isDone` or five seconds have passed, and returns the last result.
 */
export async function pollUntil<Result>(
  read: () => Promise<Result>,
  isDone: (result: Result) => boolean,
): Promise<Result> {
  for (const deadline = performance.now() + POLL_TIMEOUT_MS; ; await sleep(POLL_INTERVAL_MS)) {
    const result = await read();
    if (isDone(result) || performance.now() > deadline) return result;
  }
}

export async function fetchHolds(link: OverseerApi): Promise<Order<"hold">[]> {
  return (await link.call<{ items: Order<"hold">[] }>("GET", "/v1/holds")).items;
}
