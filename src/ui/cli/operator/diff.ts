import { once } from "node:events";
import { count, printable } from "../../../base/display.js";
import { listFirstFew, shortId, shortPath } from "../../../record/describe/phrases.js";
import type { Draft } from "../../../sandbox/draft/draft.js";
import type { ReviewedChange } from "../../../sandbox/draft/model.js";
import type { EntryChange } from "../../../sandbox/snapshot/entries.js";
import type { SnapshotObjects } from "../../../sandbox/snapshot/objects.js";
import { toText } from "../../../sandbox/workspace/raw-paths.js";
import { PathSelection } from "../../../sandbox/workspace/selection.js";
import { isGitInternal } from "../../../warden/confined/recorder.js";
import { findDraftToShow } from "../../../warden/drafts/find.js";
import { describeHistory } from "../../../warden/drafts/phrases.js";
import { readDraftDiff, withReview } from "../../../warden/drafts/review.js";
import { GitPatch } from "../../../warden/operator/git-patch.js";
import { type OpenAgent, withAgent } from "../../../warden/operator/open-agent.js";
import { changeVerb, escapeControls, formatFileMode, formatPatch } from "../../../warden/operator/patch.js";
import { findSnapshot, makeRoom } from "../../../warden/operator/snapshot.js";
import { print, printJson, printNote } from "../terminal/output.js";
import { withProgress } from "../terminal/progress.js";

interface DiffFlags {
  readonly agent?: string;
  readonly run?: string;
  readonly ignored?: boolean;
  readonly stat?: boolean;
  readonly json?: boolean;
}

export async function diff(paths: readonly string[], flags: DiffFlags): Promise<void> {
  const selection = new PathSelection(paths);
  await withAgent(flags.agent, (agent) => {
    makeRoom(agent);
    const draft = findDraftToShow(agent, flags.run, printNote);
    return draft ? diffDraft(agent, draft, selection, flags) : diffSnapshot(agent, selection, flags);
  });
}

async function diffSnapshot(agent: OpenAgent, selection: PathSelection, flags: DiffFlags): Promise<void> {
  const { run, workspace, outcome, objects } = await withProgress(
    true,
    () => findSnapshot(agent, flags.run, printNote),
    "comparing",
  );
  const selected = selection.filter(outcome.changes, `run ${shortId(run)}`, outcome.uncovered?.paths);
  const uncovered = (outcome.uncovered?.paths ?? []).filter((path) => selection.overlaps(path)).map(toText);
  if (flags.json) return printJson({ run, changes: selected.map(toJson), uncovered });

  const outsideGit = selected.filter(({ path }) => !isGitInternal(`${path}/`));
  await printChanges(outsideGit, workspace, objects, flags);
  const git = outsideGit.length < selected.length ? ", and git's history, index or branches" : "";
  printNote(
    `Run ${shortId(run)} changed ${count(outsideGit.length, "path")}${selection.isEverything ? "" : " there"}${git}.`,
  );
  if (uncovered.length > 0)
    printNote(
      `Something also changed in ${listFirstFew(uncovered.map((path) => shortPath(path, workspace)))}, which the snapshot leaves out. It cannot be shown or undone.`,
    );
}

function diffDraft(
  agent: OpenAgent,
  draft: Draft,
  selection: PathSelection,
  flags: DiffFlags,
): Promise<void> {
  return withReview(agent.home, draft, async (review) => {
    const { workspace, runs } = draft.state;
    const { changes, ignored, histories, notes } = readDraftDiff(review, {
      selection,
      ignored: flags.ignored,
    });
    const names = (some: readonly EntryChange[]): string =>
      listFirstFew(some.map(({ path }) => shortPath(toText(path), workspace)));
    const outside: EntryChange[] = [];
    for (const run of runs.filter((each) => draft.snapshots.runs().includes(each)))
      outside.push(
        ...(await findSnapshot(agent, run)).outcome.changes.filter(({ path }) => selection.includes(path)),
      );
    if (flags.json) {
      const withHold = (change: ReviewedChange): object => ({
        ...toJson(change),
        protected: change.protection?.reason ?? null,
        ignored: change.isIgnored,
      });
      const rest = {
        ignored: ignored.map(({ path }) => toText(path)),
        git: histories,
        outside: outside.map(toJson),
        notes,
      };
      return printJson({ run: runs.at(-1), draft: draft.id, changes: changes.map(withHold), ...rest });
    }

    await printChanges([...changes, ...outside], workspace, draft.snapshots.objects, flags);
    const held = changes.filter(({ protection }) => protection);
    printNote(
      `Draft ${draft.name} changes ${count(changes.length, "path")}${selection.isEverything ? "" : " there"}.`,
      ...histories
        .flatMap((history) => describeHistory(history, workspace))
        .map((line) => `  git      ${line}`),
      ...(held.length > 0
        ? [`  held     ${names(held)} (\`lorica apply\` lands these only if you name them)`]
        : []),
      ...(ignored.length > 0 ? [`  ignored  ${names(ignored)} (--ignored shows them)`] : []),
      ...(outside.length > 0
        ? [
            `  outside  ${names(outside)} (not in the draft, so already changed; \`lorica undo\` reverts them)`,
          ]
        : []),
      ...notes.map((note) => `  note     ${note}`),
    );
  });
}

function toJson(change: EntryChange): object {
  const brief = (entry: EntryChange["before"]): object | null =>
    entry ? { kind: entry.kind, mode: formatFileMode(entry), size: entry.size, sha256: entry.hash } : null;
  return {
    path: toText(change.path),
    how: changeVerb(change),
    before: brief(change.before),
    after: brief(change.after),
  };
}

async function printChanges(
  changes: readonly EntryChange[],
  workspace: string,
  objects: SnapshotObjects,
  { stat }: DiffFlags,
): Promise<void> {
  const patch = process.stdout.isTTY ? undefined : new GitPatch(workspace, objects);
  for (const change of changes) {
    const name = shortPath(toText(change.path), workspace);
    if (stat)
      print(
        `${changeVerb(change).padEnd(8)} ${name}${(change.after ?? change.before)?.kind === "folder" ? "/" : ""}`,
      );
    else {
      const lines =
        patch?.format(change, name) ?? formatPatch(change, printable(name), { objects }).map(escapeControls);
      process.stdout.write(`${lines.join("\n")}\n`);
    }
    if (process.stdout.writableNeedDrain) await once(process.stdout, "drain");
  }
  if (patch?.omitted.length)
    printNote(
      `\`git apply\` will skip ${listFirstFew(patch.omitted)}: outside the project, too large, or not stored.`,
    );
}
