import { formatThousands } from "../../../base/display.js";
import { readMemoryStatus } from "../../../memory/status.js";
import { print, printJson } from "../terminal/output.js";
import { type MemoryFlags, withKeylessVault } from "./open.js";
import { countMemories, describeQueue } from "./phrases.js";

const LAMPORTS_PER_COIN = 1e9;

export async function status(flags: MemoryFlags): Promise<void> {
  const found = await withKeylessVault(flags, readMemoryStatus);
  if (flags.json) return printJson(found);
  const { wallet, guardian, anchored_at: anchoredAt } = found;
  const rows = {
    agent: found.agent,
    identity: found.identity,
    key:
      found.opened_by &&
      `opened by its ${found.opened_by.replace("-", " ")}${found.black_box ? "; a black box" : ""}`,
    guardian: guardian && `${guardian.id}, until ${guardian.until.toISOString()}`,
    holds: `${countMemories(found.memories)}${found.forgotten > 0 ? `; ${formatThousands(found.forgotten)} forgotten` : ""}`,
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
