import { readBalance } from "../../anchors/index.js";
import { errorMessage } from "../../errors.js";
import { type AnchorState, readAnchorStates, readEpochs } from "../../ledger/index.js";
import { type Custodian, readEmbeddingSetup } from "../../memory/index.js";
import { grouped, print, printJson } from "../output.js";
import { type MemoryFlags, withCustodian } from "./open.js";
import { memories } from "./phrases.js";

const LAMPORTS_PER_COIN = 1e9;

interface Status {
  readonly agent: string;
  readonly identity: string | null;
  readonly head: string | null;
  readonly memories: number;
  readonly forgotten: number;
  readonly embeddings: string | null;
  readonly anchored_at: Date | null;
  readonly anchors_queued: number;
  readonly wallet: { readonly address?: string; readonly lamports?: number; readonly error?: string } | null;
}

export async function status(flags: MemoryFlags): Promise<void> {
  const found = await withCustodian(flags, readStatus);
  if (flags.json) return printJson(found);
  const { wallet, anchored_at: anchoredAt } = found;
  const rows = {
    agent: found.agent,
    identity: found.identity,
    holds: `${memories(found.memories)}${found.forgotten > 0 ? `; ${grouped(found.forgotten)} forgotten` : ""}`,
    head: found.head,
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
  print(...Object.entries(rows).flatMap(([name, value]) => (value ? `${name.padEnd(9)} ${value}` : [])));
}

async function readStatus(custodian: Custodian): Promise<Status> {
  const { count, head } = await custodian.settle();
  const live = await custodian.store.countLive();
  const { states } = await readAnchorStates(custodian);
  const anchoredMs = Math.max(0, ...states.map(({ latest }) => latest?.madeMs ?? 0));
  return {
    agent: custodian.agent,
    identity: (await readEpochs(custodian))[0]?.origin ?? null,
    head,
    memories: live,
    forgotten: count - live,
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
