// Requests anchors from the configured services, and stores the results in the ledger.
import { errorCode, errorMessage, LoricaError } from "../../base/errors.js";
import type { UploadOutcome } from "../../base/uploader.js";
import { type ChainOptions, noChainError, type SqliteChain, withChain } from "../chain.js";
import { checkpointNow } from "../checkpoints.js";
import { type Anchor, type AnchorService, serviceName } from "./model.js";
import { type AnchoredCheckpoint, startAnchorUploader, withNewest } from "./queue.js";
import { readSentMemo, removeSentMemo, writeSentMemo } from "./sent-memo.js";
import { requestTimestamp } from "./services.js";
import { readAnchorSettings } from "./settings.js";

/** The longest that one attempt can take, including the wait for a Solana memo to become final. */
export const ATTEMPT_MS_MAX = 240_000;

export interface AnchorState {
  readonly service: AnchorService;
  readonly latest: { readonly size: number; readonly madeMs: number } | undefined;
  readonly queued: boolean;
  readonly error: string | undefined;
}

/**
 * Has the service anchor the current checkpoint, if a request is queued for it. A failure is stored with the
 * request. If a memo was sent but not confirmed, its fee may be spent, so the attempt is abandoned and not
 * retried.
 */
export async function deliverAnchor(chain: SqliteChain, service: AnchorService): Promise<UploadOutcome> {
  try {
    if (service.type === "solana") await deliverMemo(chain, service);
    else {
      const pending = await checkpointToAnchor(chain, service);
      if (pending)
        await storeAnchor(
          chain,
          service,
          pending,
          await requestTimestamp(service.url, service.ca, pending.note),
        );
    }
    return "done";
  } catch (error) {
    await chain.write((store) => store.anchors.fail(serviceName(service), errorMessage(error)));
    return errorCode(error) === "ANCHOR_LOST" ? "abandoned" : "failed";
  }
}

/** Never pays twice for one checkpoint: no memo is signed while an earlier one could still be executed. */
async function deliverMemo(
  chain: SqliteChain,
  service: Extract<AnchorService, { type: "solana" }>,
): Promise<void> {
  const { finishMemo, signMemo, sendMemo } = await import("./solana.js");
  const earlier = readSentMemo(chain.folder);
  if (earlier) {
    const anchor = await finishMemo(service.url, earlier, earlier.note);
    if (anchor) await storeAnchor(chain, service, earlier, anchor);
    removeSentMemo(chain.folder, earlier);
  }

  const pending = await checkpointToAnchor(chain, service);
  if (!pending) return;
  const memo = await signMemo(service.url, service.wallet, pending.note);
  const isStillQueued = await chain.write(({ anchors }) => {
    if ((anchors.latest(serviceName(service))?.size ?? 0) >= pending.size) return false;
    if (readSentMemo(chain.folder))
      throw new LoricaError("ANCHOR_SERVICE", "another process is sending a memo");
    writeSentMemo(chain.folder, { ...memo, ...pending });
    return true;
  });
  if (!isStillQueued) return;
  const forget = (): void => removeSentMemo(chain.folder, memo);
  await storeAnchor(chain, service, pending, await sendMemo(service.url, memo, pending.note, forget));
  forget();
}

function checkpointToAnchor(
  chain: SqliteChain,
  service: AnchorService,
): Promise<{ note: string; size: number } | undefined> {
  return chain.write((store) => {
    const isQueued = store.anchors.requests().some((request) => request.service === serviceName(service));
    return isQueued ? checkpointNow(store, chain.sealer, "hand over") : undefined;
  });
}

function storeAnchor(
  chain: SqliteChain,
  service: AnchorService,
  { size }: { size: number },
  anchor: Anchor,
): Promise<void> {
  return chain.write(({ anchors }) => anchors.complete(serviceName(service), size, anchor));
}

/** Anchors the current checkpoint with every configured service. A request that fails stays queued. */
export function anchorNow(options: ChainOptions): Promise<void> {
  return withChain(options, async (chain) => {
    if (!(await chain.read((store) => store.head()))) throw noChainError(chain.agent);
    const { services } = readAnchorSettings(chain.folder);
    await chain.write((store) => {
      const size = checkpointNow(store, chain.sealer, "keep")?.size ?? 0;
      for (const name of services.map(serviceName)) {
        store.anchors.enqueue(name, size);
        store.anchors.setLease(name, Date.now() + ATTEMPT_MS_MAX);
      }
    });
    const delivered = await Promise.all(services.map((service) => deliverAnchor(chain, service)));
    await chain.write((store) => {
      for (const service of services) store.anchors.setLease(serviceName(service), 0);
    });
    if (delivered.includes("failed")) startAnchorUploader(chain.home, chain.agent);
  });
}

export function readAnchorStates(options: ChainOptions): Promise<{ size: number; states: AnchorState[] }> {
  return withChain(options, async (chain) => {
    const found = await chain.read((store) => ({
      size: (store.head()?.sequence ?? -1) + 1,
      states: readAnchorSettings(chain.folder).services.map((service) => {
        const request = store.anchors.requests().find((each) => each.service === serviceName(service));
        const latest = store.anchors.latest(serviceName(service));
        return { service, latest, queued: request !== undefined, error: request?.error ?? undefined };
      }),
    }));
    return found ?? { size: 0, states: [] };
  });
}

/** Returns the checkpoints to include in an export: the anchored ones, followed by a current one. */
export function checkpointsForExport(options: ChainOptions): Promise<AnchoredCheckpoint[]> {
  return withChain(options, async (chain) => {
    const anchored = await chain.read((store) => store.anchors.anchored());
    return withNewest(anchored ?? [], await chain.checkpoint());
  });
}

export function dropQueuedAnchors(options: ChainOptions): Promise<void> {
  return withChain(options, async (chain) => {
    if (await chain.read(() => true))
      await chain.write(({ anchors }) => {
        for (const { service } of anchors.requests()) anchors.drop(service);
      });
  });
}
