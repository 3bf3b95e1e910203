import { errorMessage } from "../../../base/errors.js";
import { grouped } from "../../../base/words.js";
import { type AnchorState, readAnchorStates } from "../../../ledger/anchors/anchoring.js";
import { readBalance } from "../../../ledger/anchors/services.js";
import { readQueues } from "../../../memory/backup/outbox.js";
import type { Custodian } from "../../../memory/custodian.js";
import { readCustody } from "../../../memory/custody/custody.js";
import { readEmbeddingSetup } from "../../../memory/search/embedder.js";
import { print, printJson } from "../output.js";
import { type MemoryFlags, withCustodian } from "./open.js";
import { describeQueue, memories } from "./phrases.js";

const LAMPORTS_PER_COIN = 1e9;

interface Status {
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
  readonly queues: Awaited<ReturnType<typeof readQueues>>;
  readonly embeddings: string | null;
  readonly anchored_at: Date | null;
  readonly anchors_queued: number;
  readonly wallet: { readonly address?: string; readonly lamports?: number; readonly error?: string } | null;
}

export async function status(flags: MemoryFlags): Promise<void> {
  const found = await withCustodian(flags, readStatus);
  if (flags.json) return printJson(found);
  const { wallet, guardian, anchored_at: anchoredAt } = found;
  const rows = {
    agent: found.agent,
    identity: found.identity,
    key:
      found.opened_by &&
      `opened by its ${found.opened_by.replace("-", " ")}${found.black_box ? "; a black box" : ""}`,
    guardian: guardian && `${guardian.id}, until ${guardian.until.toISOString()}`,
    holds: `${memories(found.memories)}${found.forgotten > 0 ? `; ${grouped(found.forgotten)} forgotten` : ""}`,
    head: found.head,
    queue: found.queues.length > 0 ? found.queues.map(describeQueue) : "none: no replica and no key backup",
    search: found.embeddings
      ? `by words, and by meaning with ${found.embeddings}`
      : "lexical; `lorica memory setup` adds meaning",
    anchored: `${anchoredAt?.toISOString() ?? "never"}${found.anchors_queued > 0 ? `; ${found.anchors_queued} queued` : ""}`,
    wallet:
      wallet &&
      (wallet.error
        ? `balance unknown: ${wallet.error}`
        : `${wallet.address} holds ${Number(wallet.lamports) / LAMPORTS_PER_COIN}`),
  };
  print(
    ...Object.entries(rows).flatMap(([name, value]) =>
      [value ?? []].flat().map((line) => `${name.padEnd(9)} ${line}`),
    ),
  );
}

async function readStatus(custodian: Custodian): Promise<Status> {
  const { count, head } = await custodian.settle();
  const live = await custodian.store.countLive();
  const { messages = 0, profile = 0, grant = 0 } = live;
  const custody = await readCustody(custodian.store);
  const { states } = await readAnchorStates(custodian);
  const anchoredMs = Math.max(0, ...states.map(({ latest }) => latest?.madeMs ?? 0));
  return {
    agent: custodian.agent,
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
    queues: await readQueues(custodian.store),
    embeddings: readEmbeddingSetup(custodian.home) ?? null,
    anchored_at: anchoredMs ? new Date(anchoredMs) : null,
    anchors_queued: states.filter(({ queued }) => queued).length,
    wallet: await walletOf(states),
  };
}

/** Asks only the node that the user set up for anchors. */
async function walletOf(states: readonly AnchorState[]): Promise<Status["wallet"]> {
  const node = states.map(({ service }) => service).find((service) => service.type === "solana");
  return node ? readBalance(node.url, node.wallet).catch((error) => ({ error: errorMessage(error) })) : null;
}
