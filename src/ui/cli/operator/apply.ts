import { count, shellWord } from "../../../base/display.js";
import { listFirstFew, shortId, shortPath } from "../../../record/describe/phrases.js";
import { PathSelection } from "../../../sandbox/workspace/selection.js";
import { applyDraft, discardDraft } from "../../../warden/drafts/apply.js";
import type { ApplyResult } from "../../../warden/drafts/apply-result.js";
import { describeRefUpdate } from "../../../warden/drafts/phrases.js";
import { withAgent } from "../../../warden/operator/open-agent.js";
import { EXIT, print, printJson, printNote } from "../terminal/output.js";
import { withProgress } from "../terminal/progress.js";

const LINES_MAX = 20;

interface ApplyFlags {
  readonly agent?: string;
  readonly run?: string;
  readonly branch?: string;
  readonly ignored?: boolean;
  readonly force?: boolean;
  readonly dryRun?: boolean;
  readonly json?: boolean;
}

export async function apply(paths: readonly string[], flags: ApplyFlags): Promise<void> {
  const selection = new PathSelection(paths);
  const result = await withProgress(
    true,
    () => withAgent(flags.agent, (agent) => applyDraft(agent, { ...flags, selection }, printNote)),
    flags.dryRun ? "comparing" : "applying",
  );
  if (result.conflicts.length + result.left.length > 0) process.exitCode = EXIT.checkFailed;
  if (flags.json) printJson(result);
  else print(...describe(result, flags));
}

export async function discard(flags: { agent?: string; run?: string; json?: boolean }): Promise<void> {
  const { draft, wasApplied } = await withAgent(flags.agent, (agent) => discardDraft(agent, flags.run));
  if (flags.json) printJson({ draft, was_applied: wasApplied });
  else
    print(
      `Discarded draft ${shortId(draft)}. ${wasApplied ? "What was applied stays." : "The project is unchanged."}`,
    );
}

function describe(result: ApplyResult, flags: ApplyFlags): string[] {
  const { workspace, conflicts, ignored, left, refs } = result;
  const id = shortId(result.draft);
  const name = (path: string): string => shortPath(path, workspace);
  const labelled = (label: string, lines: readonly string[]): string[] =>
    [
      ...lines.slice(0, LINES_MAX),
      ...(lines.length > LINES_MAX
        ? [`and ${count(lines.length - LINES_MAX, "other")}; --json lists them`]
        : []),
    ].map((line) => `  ${label.padEnd(8)} ${line}`);
  const files = (label: string, paths: readonly string[]): string[] =>
    labelled(label, paths.length > 0 ? [listFirstFew(paths.map(name))] : []);
  const withReasons = (label: string, items: ApplyResult["left"]): string[] =>
    labelled(
      label,
      items.map(({ path, reason }) => `${name(path)} (${reason})`),
    );
  const merged = new Set(result.merged);
  const landed = [
    ...files(
      "added",
      result.added.filter((path) => !merged.has(path)),
    ),
    ...files(
      "modified",
      result.modified.filter((path) => !merged.has(path)),
    ),
    ...files("merged", result.merged),
    ...files("removed", result.removed),
    ...labelled(
      "git",
      refs.flatMap((update) => describeRefUpdate(update, workspace) ?? []),
    ),
  ];
  const isPartial = conflicts.length + left.length > 0;
  const extent = landed.length === 0 ? "nothing of " : isPartial ? "part of " : "";
  const selects = ` --run ${id}${flags.agent ? ` --agent ${shellWord(flags.agent)}` : ""}`;
  const rest = [
    ...withReasons("conflict", conflicts),
    ...withReasons("left", left),
    ...withReasons("held", result.protected),
    ...(ignored.length > 0
      ? labelled("ignored", [`${listFirstFew(ignored.map(name))} (--ignored applies them too)`])
      : []),
    ...labelled("note", result.notes),
  ];
  if (landed.length + rest.length === 0)
    return [`The project already has everything that was asked for of draft ${id}.`];
  return [
    `${flags.dryRun ? "Would apply" : "Applied"} ${extent}draft ${id}${result.blocked ? ", because its commits land together or not at all" : ""}:`,
    ...landed,
    ...rest,
    ...(conflicts.length === 0
      ? []
      : [
          "Your version of each conflicting file is unchanged. Do one of these:",
          `  lorica apply --branch NAME${selects}    then merge that branch with git`,
          `  lorica apply --force${selects}          take the draft's version of those files`,
          `  lorica diff FILE${selects}              see the draft's change, make it yourself, and apply again`,
        ]),
    ...(left.length > 0
      ? [`Fix the cause and run lorica apply${selects} again, or revert with lorica undo${selects}.`]
      : []),
    ...(result.protected.length > 0
      ? [`A held file lands only if you name it: lorica apply FILE${selects}`]
      : []),
  ];
}
