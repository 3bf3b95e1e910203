import { errorMessage } from "../base/errors.js";
import { type AnchorState, readAnchorStates } from "../ledger/anchors/anchoring.js";
import { readBalance } from "../ledger/anchors/services.js";
import { type QueueStatus, readQueues } from "./backup/outbox.js";
import { readCustody } from "./custody/custody.js";
import type { KeylessVault } from "./keyless-vault.js";
import { readEmbeddingSetup } from "./search/embedder.js";

/** The output of `lorica memory status --json`. */
export interface MemoryStatus {
  readonly agent: string;
  readonly identity: string | null;
  readonly opened_by: string | null;
  readonly guardian: { readonly id: string; readonly until: Date } | null;
  readonly black_box: boolean;
  readonly head: string | null;
  readonly memories: number;
  readonly profile_versions: number;
  readonly grants: number;
  readonly forgotten: number;
  readonly queues: QueueStatus[];
  readonly embeddings: string | null;
  readonly anchored_at: Date | null;
  readonly anchors_queued: number;
  readonly wallet: { readonly address?: string; readonly lamports?: number; readonly error?: string } | null;
}

/** Summarises a vault for its owner. This needs no vault key. */
export async function readMemoryStatus(keyless: KeylessVault): Promise<MemoryStatus> {
  const { count, head } = await keyless.reconcile();
  const live = await keyless.store.countLive();
  const { messages = 0, profile = 0, grant = 0 } = live;
  const custody = await readCustody(keyless.store);
  const { states } = await readAnchorStates(keyless);
  const anchoredMs = Math.max(0, ...states.map(({ latest }) => latest?.madeMs ?? 0));
  return {
    agent: keyless.agent,
    identity: custody?.id ?? null,
    opened_by: custody?.owner.by ?? null,
    guardian: custody?.guardian
      ? { id: custody.guardian.card.id, until: new Date(custody.guardian.untilMs) }
      : null,
    black_box: custody?.isBlackBox ?? false,
    head,
    memories: messages,
    profile_versions: profile,
    grants: grant,
    forgotten: Object.values(live).reduce((left, amount) => left - amount, count),
    queues: await readQueues(keyless.store),
    embeddings: readEmbeddingSetup(keyless.home) ?? null,
    anchored_at: anchoredMs ? new Date(anchoredMs) : null,
    anchors_queued: states.filter(({ queued }) => queued).length,
    wallet: await readWalletBalance(states),
  };
}

/** Contacts only the Solana node that the user has set up for anchors, if there is one. */
async function readWalletBalance(states: readonly AnchorState[]): Promise<MemoryStatus["wallet"]> {
  const node = states.map(({ service }) => service).find((service) => service.type === "solana");
  return node ? readBalance(node.url, node.wallet).catch((error) => ({ error: errorMessage(error) })) : null;
}
