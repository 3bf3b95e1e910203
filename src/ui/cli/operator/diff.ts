import { once } from "node:events";
import { count, printable } from "../../../base/display.js";
import { listFirstFew, shortId, shortPath } from "../../../record/describe/phrases.js";
import type { EntryChange } from "../../../sandbox/snapshot/entries.js";
import { toText } from "../../../sandbox/workspace/raw-paths.js";
import { PathSelection } from "../../../sandbox/workspace/selection.js";
import { isGitInternal } from "../../../warden/confined/recorder.js";
import { GitPatch } from "../../../warden/operator/git-patch.js";
import { withAgent } from "../../../warden/operator/open-agent.js";
import { changeVerb, escapeControls, formatFileMode, formatPatch } from "../../../warden/operator/patch.js";
import { findSnapshot, makeRoom } from "../../../warden/operator/snapshot.js";
import { print, printJson, printNote } from "../terminal/output.js";
import { withProgress } from "../terminal/progress.js";

type SnapshotEntry = EntryChange["before"];

export async function diff(
  paths: readonly string[],
  flags: {
    agent?: string;
    run?: string;
    stat?: boolean;
    json?: boolean;
  },
): Promise<void> {
  const selection = new PathSelection(paths);
  const snapshot = await withProgress(
    true,
    () =>
      withAgent(flags.agent, (agent) => {
        makeRoom(agent);
        return findSnapshot(agent, flags.run, printNote);
      }),
    "comparing",
  );
  const { run, workspace, outcome } = snapshot;
  const selected = selection.filter(outcome.changes, `run ${shortId(run)}`, outcome.uncovered?.paths);
  const uncovered = (outcome.uncovered?.paths ?? []).filter((path) => selection.overlaps(path)).map(toText);
  if (flags.json) {
    const brief = (entry: SnapshotEntry): object | null =>
      entry ? { kind: entry.kind, mode: formatFileMode(entry), size: entry.size, sha256: entry.hash } : null;
    const changes = selected.map((change) => ({
      path: toText(change.path),
      how: changeVerb(change),
      before: brief(change.before),
      after: brief(change.after),
    }));
    return printJson({ run, changes, uncovered });
  }

  const outsideGit = selected.filter(({ path }) => !isGitInternal(`${path}/`));
  const patch = process.stdout.isTTY ? undefined : new GitPatch(workspace, snapshot.objects);
  for (const change of outsideGit) {
    const name = shortPath(toText(change.path), workspace);
    if (flags.stat)
      print(
        `${changeVerb(change).padEnd(8)} ${name}${(change.after ?? change.before)?.kind === "folder" ? "/" : ""}`,
      );
    else {
      const lines =
        patch?.format(change, name) ?? formatPatch(change, printable(name), snapshot).map(escapeControls);
      process.stdout.write(`${lines.join("\n")}\n`);
    }
    if (process.stdout.writableNeedDrain) await once(process.stdout, "drain");
  }
  const git = outsideGit.length < selected.length ? ", and git's history, index or branches" : "";
  const there = selection.isEverything ? "" : " there";
  printNote(`Run ${shortId(run)} changed ${count(outsideGit.length, "path")}${there}${git}.`);
  if (uncovered.length > 0)
    printNote(
      `Something also changed in ${listFirstFew(uncovered.map((path) => shortPath(path, workspace)))}, which the snapshot leaves out. It cannot be shown or undone.`,
    );
  if (patch?.omitted.length)
    printNote(
      `\`git apply\` will skip ${listFirstFew(patch.omitted)}: outside the project, too large, or not stored.`,
    );
}
