// The summary that `lorica run` prints when its command has ended.

import { count } from "../../../base/display.js";
import { describeUsageTotals } from "../../../record/describe/cost.js";
import { howToAllow, policyName } from "../../../record/describe/grants.js";
import {
  describeMissedOpens,
  describeQuarantined,
  describeRefusedAttempt,
  describeRunEnd,
  listFirstFew,
  shortId,
  shortPath,
} from "../../../record/describe/phrases.js";
import type { Quarantined } from "../../../record/events.js";
import { levelName } from "../../../record/events.js";
import type { RunReport } from "../../../warden/confined/sandboxed-command.js";
import { whyNotStarted } from "../../../warden/operator/start-failure.js";

const LINES_MAX = 5;

/** True if the summary contains something that must be shown even with `--quiet`. */
export function isUrgent({ closing, digest, quarantined }: RunReport): boolean {
  return Boolean(
    closing.limit ||
      closing.error ||
      describeMissedOpens(closing).length > 0 ||
      closing.level > 0 ||
      digest.discarded.length > 0 ||
      digest.toReview.total > 0 ||
      quarantined.length > 0,
  );
}

/** `agentFlag` is appended to the suggested commands, so that they select the same agent. */
export function describeRunSummary(
  report: RunReport,
  program: string,
  workspace: string,
  agentFlag: string,
  hasSnapshot: boolean,
): string[] {
  const { closing, digest, withheld } = report;
  const governance = { isImposed: digest.isImposed };
  const id = shortId(report.id);
  const refusals = Array.from(
    digest.refusals.values(),
    ({ example, times, isVaried }) =>
      describeRefusedAttempt(example, workspace, governance) +
      (isVaried ? `, and ${times - 1} like it` : times > 1 ? ` ×${times}` : ""),
  );
  const calls = Array.from(
    report.refusedTools.values(),
    ({ tool, rule, times }) =>
      `${count(times, "call")} of ${tool} (${rule === "default" ? `not under tools.allow in ${policyName(governance)}` : rule})`,
  );
  const notStarted = whyNotStarted(program, closing, workspace, governance);
  return [
    `lorica: run ${id}: ${describeRunEnd(closing, report.durationMs, governance)}`,
    ...(notStarted ? [`  ${notStarted}`] : []),
    ...changeLines(report, workspace),
    ...reviewLines(digest, workspace),
    ...labelled("discarded", discardedLines(digest)),
    ...labelled("refused", [...calls, ...refusals]),
    ...labelled("lost", describeMissedOpens(closing)),
    ...quarantineLines(report.quarantined, workspace),
    // A withheld API key is the most likely reason for an agent's first run to fail.
    ...(closing.code !== 0 && withheld.length > 0
      ? labelled("withheld", [
          `${listFirstFew(withheld)} (pass one with ${digest.isImposed ? "environment.allow in the fleet's constitution" : "--allow-env NAME"})`,
        ])
      : []),
    ...(closing.code !== 0 && digest.probes.size > 0
      ? labelled("stopped", [`${listFirstFew([...digest.probes])} (system calls that the sandbox forbids)`])
      : []),
    ...(closing.used?.calls ? labelled("used", [describeUsageTotals(closing.used)]) : []),
    ...(closing.level > 0
      ? labelled("level", [`${levelName(closing.level)}; see lorica status${agentFlag}`])
      : []),
    ...labelled("log", [`lorica log --run ${id}${agentFlag}`]),
    ...draftLines(report, agentFlag),
    ...(hasSnapshot && !report.draft
      ? labelled("undo", [`lorica diff${agentFlag}, then lorica undo${agentFlag}`])
      : []),
  ];
}

function draftLines({ draft }: RunReport, agentFlag: string): string[] {
  if (!draft) return [];
  if (!draft.isKept) return labelled("draft", ["it had no changes, so it was not kept"]);
  const flags = ` --run ${shortId(draft.id)}${agentFlag}`;
  return labelled("draft", [
    `the project is unchanged; review with lorica diff${flags}`,
    `then lorica apply${flags}, or lorica discard${flags}`,
  ]);
}

function changeLines({ closing, digest }: RunReport, workspace: string): string[] {
  const lines = Object.entries(closing.changed).flatMap(([how, total]) => {
    const names = digest.changes
      .filter((change) => change.how === how)
      .map(({ path }) => shortPath(path, workspace));
    return total === 0
      ? []
      : labelled(how, [names.length > 0 ? listFirstFew(names, total) : count(total, "file")]);
  });
  if (digest.gitChanged) return [...lines, ...labelled("changed", ["git's history, index or branches"])];
  return lines.length > 0 ? lines : labelled("changed", ["nothing"]);
}

/** Lists files that the user should review, one on each line so that they stand out from other changes. */
function reviewLines({ toReview }: RunReport["digest"], workspace: string): string[] {
  const rest = toReview.total - toReview.paths.length;
  return [
    ...toReview.paths.map((path) => `${shortPath(path, workspace)} (your shell or editor may run it)`),
    ...(rest > 0 ? [`and ${count(rest, "other")}`] : []),
  ].flatMap((line) => labelled("review", [line]));
}

function discardedLines({ discarded, isImposed }: RunReport["digest"]): string[] {
  return discarded.map(({ path, files, hasMore, needs, missing }) => {
    const name =
      files === undefined ? path : `${path}/, with ${hasMore ? "at least " : ""}${count(files, "file")}`;
    const how = needs && howToAllow({ access: "write", values: [needs], missing }, { isImposed });
    return `${name} (the home folder is private to the run${how ? `; keep it next time with ${how}` : ""})`;
  });
}

export function quarantineLines(quarantined: readonly Quarantined[], workspace: string): string[] {
  const worstFirst = quarantined.toSorted((a, b) => Number(!a.error) - Number(!b.error));
  return labelled(
    "quarantined",
    worstFirst.map((item) => describeQuarantined(item, workspace)),
  );
}

function labelled(label: string, lines: readonly string[]): string[] {
  const rest = lines.length > LINES_MAX ? [`and ${count(lines.length - LINES_MAX, "other")}`] : [];
  return [...lines.slice(0, LINES_MAX), ...rest].map((line) => `  ${label.padEnd(8)} ${line}`);
}
