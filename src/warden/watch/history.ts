import type { AgentLedger } from "../../ledger/agent-ledger.js";
import { openings } from "../../ledger/runs.js";
import type { Peaks } from "../../policy/containment/rates.js";
import { decodeAs } from "../../record/decode.js";
import { RUN_DOMAIN } from "../../record/envelope.js";

const RUNS_MAX = 20;

/** How busy the agent's latest runs were. One that ended above L1 is no measure of what is normal. */
export async function pastPeaks(ledger: AgentLedger): Promise<{ peaks: Peaks; durationMs: number }[]> {
  const runs: { peaks: Peaks; durationMs: number }[] = [];
  let looked = 0;
  for await (const { run } of openings(ledger)) {
    const closing = decodeAs(await ledger.newest({ session: run, domain: RUN_DOMAIN }), "run/close");
    if (closing?.peaks && closing.level <= 1)
      runs.push({ peaks: closing.peaks, durationMs: closing.record.execution.duration_ms });
    if (++looked > RUNS_MAX) break;
  }
  return runs;
}
