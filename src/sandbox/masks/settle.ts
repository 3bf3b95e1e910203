// Finishes masking after a run: writes its changes back to the real files, and warns about git problems.
//
// A masked file that the run removed is not restored while another run is active in that folder, because that
// run would see it unmasked. The job is saved under LORICA_HOME/masking/waiting, and the last of those runs
// completes it when it ends.
import { renameSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { errorCode, errorMessage } from "../../base/errors.js";
import { makePrivateFolder, writeDurably } from "../../base/files.js";
import { entriesIn, isWithin } from "../../base/paths.js";
import { checkedJson, readStored } from "../../base/stored.js";
import { shellWord } from "../../base/words.js";
import type { Quarantined } from "../../record/events.js";
import { rewriteInPlace } from "../launcher/cover.js";
import { type MaskOrder, MaskSettler } from "../workspace/masked-files.js";
import { discardCopies } from "../workspace/private-copies.js";
import { liveSweepOrders } from "../workspace/run-marks.js";
import type { SweepOrder } from "../workspace/sweep.js";
import { trackedFiles, untrackedFiles } from "../workspace/tracked.js";
import type { Area } from "../workspace/walk.js";
import { MaskStore } from "./store.js";

const JOB_FILE = "order.json";
const FORMAT = {
  version: 1,
  hasChecksum: true,
  code: "RUN_MARK_UNREADABLE",
  cure: "take the removed files from the agent's quarantine, then remove its folder",
} as const;

interface MaskedRun {
  readonly home: string;
  readonly agent: string;
  readonly id: string;
  readonly git: string | undefined;
  readonly order: SweepOrder;
  readonly renamed?: ReadonlyMap<string, string>;
}

/** The files to write back for one run. Stored as `order.json` while it waits for other runs. */
interface WriteBackJob {
  readonly masks: MaskOrder;
  readonly area: Area;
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
export function settleMasks(run: MaskedRun): WriteBackResult {
  const result: WriteBackResult = { quarantined: [], restored: [], notes: [] };
  const attempt = (work: () => MaskSettler | undefined): void => {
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
  const { masks, area } = run.order;
  const earlier = entriesIn(waitingFolder(run.home));
  if (masks?.items.length)
    attempt(() => {
      const writeBack = settle(run, { masks, area, renamed: [...(run.renamed ?? [])] });
      writeBack.notes.push(...trackedNotes(run, writeBack), ...unignoredNotes(run, writeBack));
      return writeBack;
    });
  for (const { name } of earlier) attempt(() => resume(run, join(waitingFolder(run.home), name)));
  return result;
}

function waitingFolder(home: string): string {
  return join(home, "masking", "waiting");
}

function settle(run: MaskedRun, job: WriteBackJob): MaskSettler {
  const writeBack = new MaskSettler(job.masks, {
    masker: new MaskStore(run.home, run.agent).masker,
    area: job.area,
    renamed: new Map(job.renamed),
    isWatchedByOthers: (path) => isWatchedByOthers(run, path),
    rewrite: rewriteInPlace,
  });
  writeBack.settle();
  if (writeBack.waiting.length > 0) {
    const { folder } = job.masks;
    writeDurably(
      join(folder, JOB_FILE),
      checkedJson(FORMAT, { ...job, masks: { ...job.masks, items: writeBack.waiting } }),
    );
    makePrivateFolder(waitingFolder(run.home));
    renameSync(folder, join(waitingFolder(run.home), basename(folder)));
  }
  return writeBack;
}

function resume(run: MaskedRun, folder: string): MaskSettler | undefined {
  const job = readStored<WriteBackJob>(join(folder, JOB_FILE), FORMAT);
  if (!job || job.masks.items.some(({ path }) => isWatchedByOthers(run, path))) return undefined;
  try {
    makePrivateFolder(dirname(job.masks.folder));
    renameSync(folder, job.masks.folder);
  } catch (error) {
    if (errorCode(error) === "ENOENT") return undefined; // Another run has claimed this job.
    throw error;
  }
  const writeBack = settle(run, job);
  discardCopies(job.masks.folder);
  return writeBack;
}

function isWatchedByOthers({ home, id }: MaskedRun, path: string): boolean {
  return liveSweepOrders(home, id)
    .flatMap(({ area, masks }) => [...area.roots, ...(masks?.readOnlyRoots ?? [])])
    .some((root) => isWithin(path, root));
}

/**
 * Warns about masked files that the run made git track. Git overwrites an ignored file without asking, so a
 * checkout could replace the real file with the committed placeholders.
 */
function trackedNotes({ git, order: { skipped = [] } }: MaskedRun, { places }: MaskSettler): string[] {
  const untracked = [...places].flatMap(([file, path]) =>
    file.format === "git" || skipped.includes(file.path) || file.isLate ? [] : path,
  );
  return [...trackedFiles(git, untracked)].flatMap(([path, { isSkipped }]) =>
    isSkipped
      ? []
      : `git now tracks ${path} with its placeholders, and a checkout would overwrite the real file; run: git rm --cached ${shellWord(path)}`,
  );
}

/**
 * Warns about masked files that git no longer ignores. An agent can change `.gitignore`, or move a masked
 * file to where no pattern matches it.
 */
function unignoredNotes({ git }: MaskedRun, { places }: MaskSettler): string[] {
  const ignored = [...places].flatMap(([file, path]) => (file.isIgnored ? path : []));
  return Array.from(
    untrackedFiles(git, ignored, "addable"),
    (path) => `git no longer ignores ${path}, so \`git add -A\` would add its real secrets; check .gitignore`,
  );
}
