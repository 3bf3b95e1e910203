// Applies what an ended run did to its masked files. A file that it removed is not put back while another run is
// under way in that folder, which would see it unmasked. That waits under LORICA_HOME/masking/waiting for the last
// of them to end.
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

const WAITING = "order.json";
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

interface Job {
  readonly masks: MaskOrder;
  readonly area: Area;
  readonly renamed: readonly (readonly [string, string])[];
}

interface Settled {
  readonly quarantined: Quarantined[];
  readonly restored: string[];
  readonly notes: string[];
}

/** Never throws: the sweep must go ahead whatever happens here. */
export function settleMasks(run: MaskedRun): Settled {
  const settled: Settled = { quarantined: [], restored: [], notes: [] };
  const attempt = (work: () => MaskSettler | undefined): void => {
    try {
      const { quarantined = [], restored = [], notes = [] } = work() ?? {};
      settled.quarantined.push(...quarantined);
      settled.restored.push(...restored);
      settled.notes.push(...notes);
    } catch (error) {
      settled.notes.push(
        `changes to masked files could not be applied (${errorMessage(error)}); a removed one is in the agent's quarantine`,
      );
    }
  };
  const { masks, area } = run.order;
  const earlier = entriesIn(waitingFolder(run.home));
  if (masks?.items.length)
    attempt(() => {
      const settler = settle(run, { masks, area, renamed: [...(run.renamed ?? [])] });
      settler.notes.push(...trackedNotes(run, settler), ...unignoredNotes(run, settler));
      return settler;
    });
  for (const { name } of earlier) attempt(() => resume(run, join(waitingFolder(run.home), name)));
  return settled;
}

function waitingFolder(home: string): string {
  return join(home, "masking", "waiting");
}

function settle(run: MaskedRun, job: Job): MaskSettler {
  const settler = new MaskSettler(job.masks, {
    masker: new MaskStore(run.home, run.agent).masker,
    area: job.area,
    renamed: new Map(job.renamed),
    isWatchedByOthers: (path) => isWatchedByOthers(run, path),
    rewrite: rewriteInPlace,
  });
  settler.settle();
  if (settler.waiting.length > 0) {
    const { folder } = job.masks;
    writeDurably(
      join(folder, WAITING),
      checkedJson(FORMAT, { ...job, masks: { ...job.masks, items: settler.waiting } }),
    );
    makePrivateFolder(waitingFolder(run.home));
    renameSync(folder, join(waitingFolder(run.home), basename(folder)));
  }
  return settler;
}

function resume(run: MaskedRun, folder: string): MaskSettler | undefined {
  const job = readStored<Job>(join(folder, WAITING), FORMAT);
  if (!job || job.masks.items.some(({ path }) => isWatchedByOthers(run, path))) return undefined;
  try {
    makePrivateFolder(dirname(job.masks.folder));
    renameSync(folder, job.masks.folder);
  } catch (error) {
    if (errorCode(error) === "ENOENT") return undefined; // Another run was first.
    throw error;
  }
  const settler = settle(run, job);
  discardCopies(job.masks.folder);
  return settler;
}

function isWatchedByOthers({ home, id }: MaskedRun, path: string): boolean {
  return liveSweepOrders(home, id)
    .flatMap(({ area, masks }) => [...area.roots, ...(masks?.readOnlyRoots ?? [])])
    .some((root) => isWithin(path, root));
}

/** Git overwrites an ignored file without asking, so placeholders in a commit can still reach the real file. */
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

/** An agent can change `.gitignore`, or move a masked file to where no pattern matches it. */
function unignoredNotes({ git }: MaskedRun, { places }: MaskSettler): string[] {
  const ignored = [...places].flatMap(([file, path]) => (file.isIgnored ? path : []));
  return Array.from(
    untrackedFiles(git, ignored, "addable"),
    (path) => `git no longer ignores ${path}, so \`git add -A\` would add its real secrets; check .gitignore`,
  );
}
