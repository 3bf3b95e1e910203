import { agentFolder } from "../home.js";
import { openLedger } from "../ledger/index.js";
import { moveCachesAway } from "../sandbox/index.js";
import { type Quarantined, sweep } from "../workspace/index.js";
import { abandonedRuns, unmarkRun } from "./marks.js";
import { quarantineRecords } from "./records.js";

/** Sweeps after every run that was cut short, and records what that found in the run's own chain. */
export async function recoverAbandonedRuns(home: string): Promise<Quarantined[]> {
  const all: Quarantined[][] = [];
  for (const { agent, run, sweep: order } of abandonedRuns(home)) {
    moveCachesAway(agentFolder(home, agent));
    const quarantined = sweep(order);
    const ledger = await openLedger({ home, agent });
    try {
      for (const record of quarantineRecords(run, quarantined)) await ledger.append(record);
    } finally {
      await ledger.close();
    }
    all.push(quarantined);
    unmarkRun(home, run.id);
  }
  return all.flat();
}
