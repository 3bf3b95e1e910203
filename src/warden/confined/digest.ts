import type { Happening } from "../../record/activity.js";
import type { Discarded } from "../../sandbox/boundary/private-home.js";
import { isRunByShellOrEditor } from "../../sandbox/boundary/review-files.js";
import type { Change } from "../../sandbox/workspace/changes.js";
import { isGitInternal } from "../recorder.js";

const KEPT_MAX = 200;

/** The little that is worth saying when a run ends. Its size does not grow with the run's. */
export class Digest {
  /** One example for each thing that would have to be allowed, and how often it came up. */
  readonly refusals = new Map<string, { readonly example: Happening; times: number; isVaried?: boolean }>();
  readonly changes: Change[] = [];
  /** Forbidden system calls that programs usually do without. They may explain a run that failed. */
  readonly probes = new Set<string>();
  /** The new or changed files that a shell or an editor would run, and how many there are in all. */
  readonly toReview = { paths: [] as string[], total: 0 };
  gitChanged = false;
  discarded: readonly Discarded[] = [];
  /** Whether a fleet's constitution governs the run, so that no flag can allow anything. */
  isImposed = false;

  noteHappening(happening: Happening): void {
    if (happening.op === "call" && !happening.refused) this.probes.add(happening.name);
    if (!happening.refused) return;
    // Allowing a read is not allowing a write.
    const key = `${happening.op === "read"} ${happening.needs ?? `${subjectOf(happening)} ${happening.refused}`}`;
    const known = this.refusals.get(key);
    if (known) {
      known.times++;
      known.isVaried ||= attemptOf(known.example) !== attemptOf(happening);
    } else if (this.refusals.size < KEPT_MAX) this.refusals.set(key, { example: happening, times: 1 });
  }

  noteChange(change: Change): void {
    if (change.how !== "removed" && isRunByShellOrEditor(change.path) && this.toReview.total++ < KEPT_MAX)
      this.toReview.paths.push(change.path);
    if (isGitInternal(change.path)) this.gitChanged = true;
    else if (this.changes.length < KEPT_MAX) this.changes.push(change);
  }
}

function subjectOf(happening: Happening): string | undefined {
  if ("host" in happening) return happening.host;
  return "path" in happening ? happening.path : "name" in happening ? happening.name : undefined;
}

function attemptOf(happening: Happening): string {
  return `${subjectOf(happening)} ${"request" in happening && happening.request}`;
}
