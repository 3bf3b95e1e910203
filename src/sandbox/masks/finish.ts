// Finishes masking after a run: writes its changes back to the real files, and warns about git problems.
//
// A masked file that the run removed is not restored while another run is active in that folder, because that
// run would see it unmasked. The job is saved under LORICA_HOME/masking/waiting, and the last of those runs
// completes it when it ends.
import { renameSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { shellWord } from "../../base/display.js";
import { errorCode, errorMessage } from "../../base/errors.js";
import { makePrivateFolder, writeDurably } from "../../base/files.js";
import { entriesIn, isWithin } from "../../base/paths.js";
import { readStored, stringifyWithChecksum } from "../../base/stored.js";
import type { Quarantined } from "../../record/events.js";
import { discardCopies } from "../git/private-copies.js";
import { listTrackedFiles, listUntrackedFiles } from "../git/repository/tracked.js";
import { rewriteInPlace } from "../launcher/subcommands.js";
import { liveSweepPlans } from "../workspace/run-markers.js";
import type { SweepPlan } from "../workspace/sweep.js";
import type { WalkArea } from "../workspace/walk.js";
import { MaskStore } from "./store.js";
import { type MaskManifest, MaskWriteBack } from "./write-back.js";

const JOB_FILE = "order.json";
const FORMAT = {
  version: 1,
  hasChecksum: true,
  code: "RUN_MARK_UNREADABLE",
  remedy: "take the removed files from the agent's quarantine, then remove its folder",
} as const;

interface MaskedRun {
  readonly home: string;
  readonly agent: string;
  readonly id: string;
  readonly git: string | undefined;
  readonly sweepPlan: SweepPlan;
  readonly renamed?: ReadonlyMap<string, string>;
}

/** The files to write back for one run. Stored as `order.json` while it waits for other runs. */
interface WriteBackJob {
  readonly masks: MaskManifest;
  readonly area: WalkArea;
  readonly renamed: readonly (readonly [string, string])[];
}

interface WriteBackResult {
  readonly quarantined: Quarantined[];
  readonly restored: string[];
  readonly notes: string[];
}

/**
 * Writes back this run's masked files, then resumes waiting jobs. Never throws, because the sweep must still
 * run.
 */
export function finishMasking(run: MaskedRun): WriteBackResult {
  const result: WriteBackResult = { quarantined: [], restored: [], notes: [] };
  const attempt = (work: () => MaskWriteBack | undefined): void => {
    try {
      const { quarantined = [], restored = [], notes = [] } = work() ?? {};
      result.quarantined.push(...quarantined);
      result.restored.push(...restored);
      result.notes.push(...notes);
    } catch (error) {
      result.notes.push(
        `changes to masked files could not be applied (${errorMessage(error)}); a removed one is in the agent's quarantine`,
      );
    }
  };
  const { masks, area } = run.sweepPlan;
  const earlier = entriesIn(waitingFolder(run.home));
  if (masks?.items.length)
    attempt(() => {
      const writeBack = runJob(run, { masks, area, renamed: [...(run.renamed ?? [])] });
      writeBack.notes.push(...trackedNotes(run, writeBack), ...unignoredNotes(run, writeBack));
      return writeBack;
    });
  for (const { name } of earlier) attempt(() => resumeJob(run, join(waitingFolder(run.home), name)));
  return result;
}

function waitingFolder(home: string): string {
  return join(home, "masking", "waiting");
}

function runJob(run: MaskedRun, job: WriteBackJob): MaskWriteBack {
  const writeBack = new MaskWriteBack(job.masks, {
    masker: new MaskStore(run.home, run.agent).masker,
    area: job.area,
    renamed: new Map(job.renamed),
    isWatchedByOthers: (path) => isWatchedByOthers(run, path),
    rewrite: rewriteInPlace,
  });
  writeBack.run();
  if (writeBack.waiting.length > 0) {
    const { folder } = job.masks;
    writeDurably(
      join(folder, JOB_FILE),
      stringifyWithChecksum(FORMAT, { ...job, masks: { ...job.masks, items: writeBack.waiting } }),
    );
    makePrivateFolder(waitingFolder(run.home));
    renameSync(folder, join(waitingFolder(run.home), basename(folder)));
  }
  return writeBack;
}

function resumeJob(run: MaskedRun, folder: string): MaskWriteBack | undefined {
  const job = readStored<WriteBackJob>(join(folder, JOB_FILE), FORMAT);
  if (!job || job.masks.items.some(({ path }) => isWatchedByOthers(run, path))) return undefined;
  try {
    makePrivateFolder(dirname(job.masks.folder));
    renameSync(folder, job.masks.folder);
  } catch (error) {
    if (errorCode(error) === "ENOENT") return undefined; // Another run has claimed this job.
    throw error;
  }
  const writeBack = runJob(run, job);
  discardCopies(job.masks.folder);
  return writeBack;
}

function isWatchedByOthers({ home, id }: MaskedRun, path: string): boolean {
  return liveSweepPlans(home, id)
    .flatMap(({ area, masks }) => [...area.roots, ...(masks?.readOnlyRoots ?? [])])
    .some((root) => isWithin(path, root));
}

/**
 * Warns about masked files that the run made git track. Git overwrites an ignored file without asking, so a
 * checkout could replace the real file with the committed placeholders.
 */
function trackedNotes({ git, sweepPlan: { skipped = [] } }: MaskedRun, { places }: MaskWriteBack): string[] {
  const untracked = [...places].flatMap(([file, path]) =>
    file.format === "git" || skipped.includes(file.path) || file.isLate ? [] : path,
  );
  return [...listTrackedFiles(git, untracked)].flatMap(([path, { isSkipped }]) =>
    isSkipped
      ? []
      : `git now tracks ${path} with its placeholders, and a checkout would overwrite the real file; run: git rm --cached ${shellWord(path)}`,
  );
}

/**
 * Warns about masked files that git no longer ignores. An agent can change `.gitignore`, or move a masked
 * file to where no pattern matches it.
 */
function unignoredNotes({ git }: MaskedRun, { places }: MaskWriteBack): string[] {
  const ignored = [...places].flatMap(([file, path]) => (file.isIgnored ? path : []));
  return Array.from(
    listUntrackedFiles(git, ignored, "addable"),
    (path) => `git no longer ignores ${path}, so \`git add -A\` would add its real secrets; check .gitignore`,
  );
}
