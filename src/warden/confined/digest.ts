import type { UntimedRunEvent } from "../../record/activity.js";
import type { DiscardedEntry } from "../../sandbox/boundary/private-home.js";
import { isRunByShellOrEditor } from "../../sandbox/boundary/review-files.js";
import type { Change } from "../../sandbox/workspace/changes.js";
import { isGitInternal } from "./recorder.js";

const KEPT_MAX = 200;

/** The facts for the summary that is shown when a run ends. Its size is bounded, however long the run. */
export class RunDigest {
  /** One example of each access that would have to be allowed, and how often it was refused. */
  readonly refusals = new Map<
    string,
    { readonly example: UntimedRunEvent; times: number; isVaried?: boolean }
  >();
  readonly changes: Change[] = [];
  /** Forbidden system calls that programs usually do without. They may explain a run that failed. */
  readonly probes = new Set<string>();
  /** The new or changed files that a shell or an editor would run, and how many there are in all. */
  readonly toReview = { paths: [] as string[], total: 0 };
  gitChanged = false;
  discarded: readonly DiscardedEntry[] = [];
  /** True if a fleet's constitution governs the run, in which case no flag can allow anything. */
  isImposed = false;

  noteEvent(event: UntimedRunEvent): void {
    if (event.op === "call" && !event.refused) this.probes.add(event.name);
    if (!event.refused) return;
    // Reads and writes of one path are listed separately, because they need different flags.
    const key = `${event.op === "read"} ${event.needs ?? `${describeSubject(event)} ${event.refused}`}`;
    const known = this.refusals.get(key);
    if (known) {
      known.times++;
      known.isVaried ||= describeAttempt(known.example) !== describeAttempt(event);
    } else if (this.refusals.size < KEPT_MAX) this.refusals.set(key, { example: event, times: 1 });
  }

  noteChange(change: Change): void {
    if (change.how !== "removed" && isRunByShellOrEditor(change.path) && this.toReview.total++ < KEPT_MAX)
      this.toReview.paths.push(change.path);
    // OpenCode rewrites its project's id there at every start, and git never reads that file.
    if (isGitInternal(change.path)) this.gitChanged ||= !change.path.endsWith("/.git/opencode");
    else if (this.changes.length < KEPT_MAX) this.changes.push(change);
  }
}

function describeSubject(event: UntimedRunEvent): string | undefined {
  if ("host" in event) return event.host;
  return "path" in event ? event.path : "name" in event ? event.name : undefined;
}

function describeAttempt(event: UntimedRunEvent): string {
  return `${describeSubject(event)} ${"request" in event && event.request}`;
}
