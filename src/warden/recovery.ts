import { openLedger } from "../ledger/index.js";
import { moveCachesAway } from "../sandbox/index.js";
import { type Quarantined, sweep } from "../workspace/index.js";
import { abandonedRuns, unmarkRun } from "./marks.js";
import { quarantineRecords } from "./records.js";
import { cachesFolder } from "./tools.js";

/** Sweeps after every run that was cut short, and records what that found in the run's own chain. */
export async function recoverAbandonedRuns(home: string): Promise<Quarantined[]> {
  const all: Quarantined[][] = [];
  for (const { agent, run, server, name = run.id, sweep: order } of abandonedRuns(home)) {
    if (order) moveCachesAway(cachesFolder(home, agent, server));
    const quarantined = order ? sweep(order) : [];
    const ledger = await openLedger({ home, agent });
    try {
      for (const record of quarantineRecords(run, quarantined)) await ledger.append(record);
    } finally {
      await ledger.close();
    }
    all.push(quarantined);
    unmarkRun(home, name);
  }
  return all.flat();
}
