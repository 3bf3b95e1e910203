import { count } from "../../../base/display.js";
import { listFirstFew, shortId, shortPath } from "../../../record/describe/phrases.js";
import { PathSelection } from "../../../sandbox/workspace/selection.js";
import { isGitInternal } from "../../../warden/confined/recorder.js";
import { undoApply } from "../../../warden/drafts/apply.js";
import { findDraftToUndo } from "../../../warden/drafts/find.js";
import { withAgent } from "../../../warden/operator/open-agent.js";
import { undoRun } from "../../../warden/operator/undo.js";
import { EXIT, print, printJson, printNote } from "../terminal/output.js";
import { withProgress } from "../terminal/progress.js";

const LEFT_SHOWN_MAX = 20;

export async function undo(
  paths: readonly string[],
  flags: {
    agent?: string;
    run?: string;
    dryRun?: boolean;
    all?: boolean;
    json?: boolean;
  },
): Promise<void> {
  const selection = new PathSelection(paths);
  await withAgent(flags.agent, async (agent) => {
    const draft = findDraftToUndo(agent, flags.run);
    const { run, workspace, isApply, restored, removed, left, others } = await withProgress(
      true,
      () =>
        draft
          ? undoApply(agent, draft, { ...flags, selection })
          : undoRun(agent, { ...flags, selection }, printNote),
      flags.dryRun ? "comparing" : "undoing",
    );
    if (left.length > 0) process.exitCode = EXIT.checkFailed;
    if (flags.json) return printJson({ run, restored, removed, left, others });

    const isInGit = (path: string): boolean => isGitInternal(`${path}/`);
    const line = (label: string, all: string[]): string[] => {
      const names = all.filter((path) => !isInGit(path)).map((path) => shortPath(path, workspace));
      return names.length > 0 ? [`  ${label.padEnd(8)} ${listFirstFew(names.sort())}`] : [];
    };
    const done = [
      ...line("restored", restored),
      ...line("removed", removed),
      ...([...restored, ...removed].some(isInGit) ? ["  restored git's branches and index"] : []),
      ...left
        .slice(0, LEFT_SHOWN_MAX)
        .map(({ path, reason }) => `  left     ${shortPath(path, workspace)} (${reason})`),
      ...(left.length > LEFT_SHOWN_MAX
        ? [`  left     ${count(left.length - LEFT_SHOWN_MAX, "other")}; --json lists them`]
        : []),
      ...line("kept", others).map((text) => `${text} (no write by the run was seen; --all undoes them too)`),
    ];
    const subject = `${isApply ? "the apply of draft" : "run"} ${shortId(run)}`;
    const part = selection.isEverything ? "" : "part of ";
    const extent = restored.length + removed.length === 0 ? "nothing of " : part;
    if (done.length === 0) print(`Everything ${part && "there "}is as it was before ${subject}.`);
    else print(`${flags.dryRun ? "Would undo" : "Undid"} ${extent}${subject}:`, ...done);
  });
}
