import { wasWritable } from "../constitution/index.js";
import { openLedger } from "../ledger/index.js";
import { moveCachesAway } from "../sandbox/index.js";
import { type Cleaned, cleanUpAfter, removeOrphanedCopies } from "./git/cleanup.js";
import { abandonedRuns, unmarkRun } from "./marks.js";
import { quarantineRecords } from "./records.js";
import { cachesFolder } from "./tools.js";
import { trustedGit } from "./unconfined.js";

/** Sweeps after every run that was cut short, and records what that found in the run's own chain. */
export async function recoverAbandonedRuns(home: string): Promise<Pick<Cleaned, "quarantined" | "notes">> {
  const all: Cleaned[] = [];
  for (const { agent, run, server, name = run.id, sweep: order } of abandonedRuns(home)) {
    if (order) moveCachesAway(cachesFolder(home, agent, server));
    const git = trustedGit({ isExposed: (path) => wasWritable(home, path) });
    const cleaned = order && cleanUpAfter({ home, agent, id: run.id, git, order });
    const ledger = await openLedger({ home, agent });
    try {
      for (const record of quarantineRecords(run, cleaned?.quarantined ?? [], []))
        await ledger.append(record);
    } finally {
      await ledger.close();
    }
    if (cleaned) all.push(cleaned);
    unmarkRun(home, name);
  }
  removeOrphanedCopies(home);
  return {
    quarantined: all.flatMap(({ quarantined }) => quarantined),
    notes: all.flatMap(({ notes }) => notes),
  };
}
