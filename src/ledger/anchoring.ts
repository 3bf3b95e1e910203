import { readAnchorSettings, requestAnchor, type Service, serviceName } from "../anchors/index.js";
import { errorCode, errorMessage } from "../errors.js";
import { type Anchored, sendCourier, withNewest } from "./anchor-queue.js";
import { type Chain, type ChainOptions, noChain, withChain } from "./chain.js";
import { checkpointNow } from "./checkpoints.js";

export const ATTEMPT_MS_MAX = 240_000;

export interface AnchorState {
  readonly service: Service;
  readonly latest: { readonly size: number; readonly madeMs: number } | undefined;
  readonly queued: boolean;
  readonly error: string | undefined;
}

/** Asks the service to anchor the chain as it is now, if it owes one. After `lost`, a fee may be spent, so do not hurry to retry. */
export async function deliver(chain: Chain, service: Service): Promise<"done" | "failed" | "lost"> {
  try {
    const owed = await chain.write((store) => {
      const isOwed = store.anchors.debts().some((debt) => debt.service === serviceName(service));
      return isOwed ? checkpointNow(store, chain.sealer, "hand over") : undefined;
    });
    if (!owed) return "done";
    const anchor = await requestAnchor(service, owed.note);
    await chain.write((store) => store.anchors.settle(serviceName(service), owed.size, anchor));
    return "done";
  } catch (error) {
    await chain.write((store) => store.anchors.fail(serviceName(service), errorMessage(error)));
    return errorCode(error) === "ANCHOR_LOST" ? "lost" : "failed";
  }
}

/** Anchors the chain as it is now with each service that is set up. What fails stays queued. */
export function anchorNow(options: ChainOptions): Promise<void> {
  return withChain(options, async (chain) => {
    if (!(await chain.consult((store) => store.head()))) throw noChain(chain.agent);
    const { services } = readAnchorSettings(chain.folder);
    await chain.write((store) => {
      const size = checkpointNow(store, chain.sealer, "keep")?.size ?? 0;
      for (const name of services.map(serviceName)) {
        store.anchors.enqueue(name, size);
        store.anchors.claim(name, Date.now() + ATTEMPT_MS_MAX);
      }
    });
    const delivered = await Promise.all(services.map((service) => deliver(chain, service)));
    await chain.write((store) => {
      for (const service of services) store.anchors.claim(serviceName(service), 0);
    });
    if (delivered.includes("failed")) sendCourier(chain.home, chain.agent);
  });
}

export function readAnchorStates(options: ChainOptions): Promise<{ size: number; states: AnchorState[] }> {
  return withChain(options, async (chain) => {
    const found = await chain.consult((store) => ({
      size: (store.head()?.sequence ?? -1) + 1,
      states: readAnchorSettings(chain.folder).services.map((service) => {
        const debt = store.anchors.debts().find((each) => each.service === serviceName(service));
        const latest = store.anchors.latest(serviceName(service));
        return { service, latest, queued: debt !== undefined, error: debt?.error ?? undefined };
      }),
    }));
    return found ?? { size: 0, states: [] };
  });
}

/** The anchored checkpoints, and last of all one of the chain as it is now. */
export function checkpointsToHandOver(options: ChainOptions): Promise<Anchored[]> {
  return withChain(options, async (chain) => {
    const anchored = await chain.consult((store) => store.anchors.anchored());
    return withNewest(anchored ?? [], await chain.checkpoint());
  });
}

export function dropQueuedAnchors(options: ChainOptions): Promise<void> {
  return withChain(options, async (chain) => {
    if (await chain.consult(() => true))
      await chain.write(({ anchors }) => {
        for (const { service } of anchors.debts()) anchors.drop(service);
      });
  });
}
