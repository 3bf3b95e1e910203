import type { Peaks } from "../../containment/index.js";
import type { AgentLedger } from "../../ledger/index.js";
import { entryOf, openings, RUN_DOMAIN } from "../records.js";

const RUNS_MAX = 20;

/** How busy the agent's latest runs were. One that ended above L1 is no measure of what is normal. */
export async function pastPeaks(ledger: AgentLedger): Promise<{ peaks: Peaks; durationMs: number }[]> {
  const runs: { peaks: Peaks; durationMs: number }[] = [];
  let looked = 0;
  for await (const { id } of openings(ledger)) {
    const last = await ledger.newest({ session: id, domain: RUN_DOMAIN });
    const entry = last && entryOf(last);
    if (last && entry?.kind === "close" && entry.peaks && entry.level <= 1)
      runs.push({ peaks: entry.peaks, durationMs: last.execution.duration_ms });
    if (++looked > RUNS_MAX) break;
  }
  return runs;
}
