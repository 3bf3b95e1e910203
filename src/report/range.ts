import type { AgentLedger, LedgerQuery } from "../ledger/index.js";
import type { Selection } from "../proof/index.js";

/**
 * The stretch of the first `size` records that holds a selection. A period takes in one more record on each
 * side, whose time shows that the period goes no further.
 */
export async function rangeOf(
  ledger: AgentLedger,
  selection: Selection,
  size: number,
): Promise<{ from: number; to: number }> {
  async function find(query: LedgerQuery): Promise<number | undefined> {
    for await (const { record } of ledger.read(query)) if (record.sequence < size) return record.sequence;
    return undefined;
  }

  if ("run" in selection) {
    const from = (await find({ id: selection.run })) ?? 0;
    return { from, to: ((await find({ session: selection.run, newestFirst: true })) ?? from) + 1 };
  }
  const { sinceMs, untilMs } = selection;
  const since = sinceMs === null ? undefined : new Date(sinceMs);
  // Records count microseconds, and the period's last millisecond is included.
  const until = untilMs === null ? undefined : new Date(untilMs).toISOString().replace("Z", "999Z");
  const last =
    (await find({ since, until, newestFirst: true })) ?? (await find({ until, newestFirst: true })) ?? -1;
  const first = (await find({ since, until })) ?? last + 1;
  return { from: Math.max(first - 1, 0), to: Math.min(last + 2, size) };
}
