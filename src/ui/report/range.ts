import type { AgentLedger } from "../../ledger/agent-ledger.js";
import type { LedgerQuery } from "../../ledger/ledger.js";
import type { SealedCapsule } from "../../record/capsule/model.js";
import { positionInPeriod, type ReportSelection } from "../../record/proof/report-header.js";

/**
 * Finds the range of sequence numbers (`to` is exclusive) that covers a selection, within the first `size`
 * records. For a period, the range includes one record on each side of it, or else reaches that end of the
 * chain. Those records show the reader that the period is complete.
 */
export async function findReportRange(
  ledger: AgentLedger,
  selection: ReportSelection,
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
  const { since, until } = periodQuery(selection);
  const last =
    (await find({ since, until, newestFirst: true })) ?? (await find({ until, newestFirst: true })) ?? -1;
  const first = (await find({ since, until })) ?? last + 1;
  // If the clock was set back, the adjacent record may have a time on the wrong side, so search further out.
  const side = ({ trigger }: SealedCapsule) => positionInPeriod(selection, trigger?.timestamp);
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

/** Converts a selection's period into the bounds of a ledger query. */
export function periodQuery({ sinceMs, untilMs }: Exclude<ReportSelection, { run: string }>): {
  since: Date | undefined;
  until: string | undefined;
} {
  return {
    since: sinceMs === null ? undefined : new Date(sinceMs),
    // Record times have microseconds, and the period includes the whole of its last millisecond.
    until: untilMs === null ? undefined : new Date(untilMs).toISOString().replace("Z", "999Z"),
  };
}
