import { openLedger } from "../../ledger/open.js";
import { wasWritable } from "../../policy/constitution/store.js";
import { renameCacheFolders } from "../../sandbox/boundary/caches.js";
import { cachesFolder } from "../../sandbox/boundary/tools.js";
import { findTrustedGit } from "../../sandbox/boundary/trusted-programs.js";
import { type CleanupResult, cleanUpAfter, removeOrphanedCopies } from "../../sandbox/workspace/cleanup.js";
import { abandonedRuns, unmarkRun } from "../../sandbox/workspace/run-markers.js";
import { buildQuarantineRecords } from "./records.js";

/** What the clean-up after crashed runs found. */
export type RecoveryResult = Pick<CleanupResult, "quarantined" | "notes">;

/** Cleans up after every run whose warden died, and records what it quarantined in that agent's chain. */
export async function recoverAbandonedRuns(home: string): Promise<RecoveryResult> {
  const all: CleanupResult[] = [];
  for (const { agent, run, server, name = run.id, sweep: order } of abandonedRuns(home)) {
    if (order) renameCacheFolders(cachesFolder(home, agent, server));
    const git = findTrustedGit({ isExposed: (path) => wasWritable(home, path) });
    const cleaned = order && cleanUpAfter({ home, agent, id: run.id, git, sweepPlan: order });
    const ledger = await openLedger({ home, agent });
    try {
      for (const record of buildQuarantineRecords(run, cleaned?.quarantined ?? [], []))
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
