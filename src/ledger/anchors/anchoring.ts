import { errorCode, errorMessage, LoricaError } from "../../base/errors.js";
import type { UploadOutcome } from "../../base/uploader.js";
import { type Chain, type ChainOptions, noChain, withChain } from "../chain.js";
import { checkpointNow } from "../checkpoints.js";
import { type Anchor, type Service, serviceName } from "./model.js";
import { type Anchored, sendCourier, withNewest } from "./queue.js";
import { forgetSentMemo, readSentMemo, writeSentMemo } from "./sent-memo.js";
import { requestTimestamp } from "./services.js";
import { readAnchorSettings } from "./settings.js";

export const ATTEMPT_MS_MAX = 240_000;

export interface AnchorState {
  readonly service: Service;
  readonly latest: { readonly size: number; readonly madeMs: number } | undefined;
  readonly queued: boolean;
  readonly error: string | undefined;
}

/** Asks the service to anchor the chain as it is now, if it owes one. After `lost`, a fee may be spent, so do not hurry to retry. */
export async function deliver(chain: Chain, service: Service): Promise<UploadOutcome> {
  try {
    if (service.type === "solana") await deliverMemo(chain, service);
    else {
      const owed = await owedTo(chain, service);
      if (owed)
        await settle(chain, service, owed, await requestTimestamp(service.url, service.ca, owed.note));
    }
    return "done";
  } catch (error) {
    await chain.write((store) => store.anchors.fail(serviceName(service), errorMessage(error)));
    return errorCode(error) === "ANCHOR_LOST" ? "abandoned" : "failed";
  }
}

/** No memo is signed while an earlier one may still be run, so no checkpoint is paid for twice. */
async function deliverMemo(chain: Chain, service: Extract<Service, { type: "solana" }>): Promise<void> {
  const { finishMemo, signMemo, sendMemo } = await import("./solana.js");
  const earlier = readSentMemo(chain.folder);
  if (earlier) {
    const anchor = await finishMemo(service.url, earlier, earlier.note);
    if (anchor) await settle(chain, service, earlier, anchor);
    forgetSentMemo(chain.folder, earlier);
  }

  const owed = await owedTo(chain, service);
  if (!owed) return;
  const memo = await signMemo(service.url, service.wallet, owed.note);
  const isStillOwed = await chain.write(({ anchors }) => {
    if ((anchors.latest(serviceName(service))?.size ?? 0) >= owed.size) return false;
    if (readSentMemo(chain.folder))
      throw new LoricaError("ANCHOR_SERVICE", "another process is sending a memo");
    writeSentMemo(chain.folder, { ...memo, ...owed });
    return true;
  });
  if (!isStillOwed) return;
  const forget = (): void => forgetSentMemo(chain.folder, memo);
  await settle(chain, service, owed, await sendMemo(service.url, memo, owed.note, forget));
  forget();
}

function owedTo(chain: Chain, service: Service): Promise<{ note: string; size: number } | undefined> {
  return chain.write((store) => {
    const isOwed = store.anchors.debts().some((debt) => debt.service === serviceName(service));
    return isOwed ? checkpointNow(store, chain.sealer, "hand over") : undefined;
  });
}

function settle(chain: Chain, service: Service, { size }: { size: number }, anchor: Anchor): Promise<void> {
  return chain.write(({ anchors }) => anchors.settle(serviceName(service), size, anchor));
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
