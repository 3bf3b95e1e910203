import { openLedger } from "../../ledger/open.js";
import { wasWritable } from "../../policy/constitution/store.js";
import { moveCachesAway } from "../../sandbox/boundary/caches.js";
import { cachesFolder } from "../../sandbox/boundary/tools.js";
import { trustedGit } from "../../sandbox/boundary/unconfined.js";
import { type Cleaned, cleanUpAfter, removeOrphanedCopies } from "../../sandbox/git/cleanup.js";
import { abandonedRuns, unmarkRun } from "../../sandbox/workspace/run-marks.js";
import { quarantineRecords } from "../records.js";

/** What the clean-up after crashed runs found. */
export type Recovered = Pick<Cleaned, "quarantined" | "notes">;

/** Cleans up after every run whose warden died, and records what it quarantined in that agent's chain. */
export async function recoverAbandonedRuns(home: string): Promise<Recovered> {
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
