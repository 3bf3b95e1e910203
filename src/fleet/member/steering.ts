// What an operator asks of an overseer, the same from a terminal and from the console.
import { setTimeout as sleep } from "node:timers/promises";
import { LoricaError } from "../../base/errors.js";
import { OperatorKey } from "../../ledger/keys/operator.js";
import { CHAIN_NAME } from "../../policy/orders/names.js";
import { type Command, type Order, signOrder } from "../../policy/orders/orders.js";
import type { Link } from "./link.js";
import type { Page } from "./reports.js";

const PATIENCE_MS = 5000;
const LOOK_EVERY_MS = 100;

/** A way to the overseer for the member `id`. Orders are signed with the operator's key in `home`. */
export type Line = Pick<Link, "call" | "id" | "home">;

async function* itemsAt<Item>(
  link: Line,
  path: string,
  query: Record<string, string> = {},
): AsyncIterable<Item> {
  for (let page: Page<Item> | undefined; page?.next !== null; ) {
    page = await link.call<Page<Item>>(
      "GET",
      `${path}?${new URLSearchParams({ ...query, ...(page && { after: page.next ?? "" }) })}`,
    );
    yield* page.items;
  }
}

export async function allAt<Item>(link: Line, path: string, query?: Record<string, string>): Promise<Item[]> {
  const items: Item[] = [];
  for await (const item of itemsAt<Item>(link, path, query)) items.push(item);
  return items;
}

export function chainPath(name: string): string {
  if (CHAIN_NAME.test(name)) return `/v1/chains/${name}`;
  throw new LoricaError(
    "USAGE",
    `${JSON.stringify(name)} is not an agent's name`,
    "lorica fleet status lists them",
  );
}

/** Resolves to the order's serial. */
export async function give(link: Line, command: Command, text?: string): Promise<number> {
  const order = signOrder(command, link.id, new OperatorKey(link.home));
  return (await link.call<{ serial: number }>("POST", "/v1/orders", { body: { order, text } })).serial;
}

/** Looks until it is satisfied, or for a few seconds. Resolves to what it last saw. */
export async function patiently<Seen>(
  look: () => Promise<Seen>,
  isDone: (seen: Seen) => boolean,
): Promise<Seen> {
  for (const deadline = performance.now() + PATIENCE_MS; ; await sleep(LOOK_EVERY_MS)) {
    const seen = await look();
    if (isDone(seen) || performance.now() > deadline) return seen;
  }
}

export async function holdsInForce(link: Line): Promise<Order<"hold">[]> {
  return (await link.call<{ items: Order<"hold">[] }>("GET", "/v1/holds")).items;
}
