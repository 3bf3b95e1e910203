import type { AgentLedger } from "../../ledger/agent-ledger.js";
import type { LedgerQuery } from "../../ledger/ledger.js";
import type { SealedCapsule } from "../../record/capsule/model.js";
import { type Selection, sideOf } from "../../record/proof/report-header.js";

/**
 * The stretch of the first `size` records that holds a selection. A period reaches back to a record from
 * before it and on to one from after it, or to the chain's ends, to show that it goes no further.
 */
export async function rangeOf(
  ledger: AgentLedger,
  selection: Selection,
  size: number,
): Promise<{ from: number; to: number }> {
  async function find(query: LedgerQuery, fits = (_: SealedCapsule) => true): Promise<number | undefined> {
    for await (const { record } of ledger.read(query))
      if (record.sequence < size && fits(record)) return record.sequence;
    return undefined;
  }

  if ("run" in selection) {
    const from = (await find({ id: selection.run })) ?? 0;
    return { from, to: ((await find({ session: selection.run, newestFirst: true })) ?? from) + 1 };
  }
  const { since, until } = periodOf(selection);
  const last =
    (await find({ since, until, newestFirst: true })) ?? (await find({ until, newestFirst: true })) ?? -1;
  const first = (await find({ since, until })) ?? last + 1;
  // If the clock went backwards, the nearest record on the right side is not the neighbour.
  const side = ({ trigger }: SealedCapsule) => sideOf(selection, trigger?.timestamp);
  const before =
    since &&
    (await find(
      { until: since, newestFirst: true },
      (record) => record.sequence < first && side(record) === "before",
    ));
  const after =
    until === undefined
      ? undefined
      : await find({ since: until, afterSequence: last }, (record) => side(record) === "after");
  return { from: before ?? 0, to: after === undefined ? size : after + 1 };
}

export function periodOf({ sinceMs, untilMs }: Exclude<Selection, { run: string }>): {
  since: Date | undefined;
  until: string | undefined;
} {
  return {
    since: sinceMs === null ? undefined : new Date(sinceMs),
    // Records count microseconds, and the period's last millisecond is included.
    until: untilMs === null ? undefined : new Date(untilMs).toISOString().replace("Z", "999Z"),
  };
}
