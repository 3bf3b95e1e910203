import { levelName } from "../levels.js";
import * as phrase from "../story/index.js";
import type { RunReport } from "../warden/index.js";
import { count } from "../words.js";
import type { Quarantined } from "../workspace/index.js";
import { whyNotStarted } from "./start-failure.js";

const LINES_MAX = 5;

/** Whether the summary holds something that even `--quiet` must show. */
export function isUrgent({ closing, quarantined }: RunReport): boolean {
  return Boolean(
    closing.limit ||
      closing.error ||
      phrase.losses(closing).length > 0 ||
      closing.level > 0 ||
      quarantined.length > 0,
  );
}

/** What `lorica run` prints when the command has ended. */
export function summary(
  report: RunReport,
  program: string,
  workspace: string,
  agentFlag: string,
  hasSnapshot: boolean,
): string[] {
  const { closing, digest, withheld } = report;
  const id = phrase.shortId(report.id);
  const refusals = Array.from(
    digest.refusals.values(),
    ({ example, times, isVaried }) =>
      phrase.refusal(example, workspace) +
      (isVaried ? `, and ${times - 1} like it` : times > 1 ? ` ×${times}` : ""),
  );
  const calls = Array.from(
    report.refusedTools.values(),
    ({ tool, rule, times }) =>
      `${count(times, "call")} of ${tool} (${rule === "default" ? "not under tools.allow in lorica.yaml" : rule})`,
  );
  const notStarted = whyNotStarted(program, closing, workspace);
  return [
    `lorica: run ${id}: ${phrase.ending(closing, report.durationMs)}`,
    ...(notStarted ? [`  ${notStarted}`] : []),
    ...changeLines(report, workspace),
    ...labelled("refused", [...calls, ...refusals]),
    ...labelled("lost", phrase.losses(closing)),
    ...quarantineLines(report.quarantined, workspace),
    // A missing key is the likeliest reason for an agent's first run to fail.
    ...(closing.code !== 0 && withheld.length > 0
      ? labelled("withheld", [`${phrase.some(withheld)} (pass one with --allow-env NAME)`])
      : []),
    ...(closing.used?.calls ? labelled("used", [phrase.usage(closing.used)]) : []),
    ...(closing.level > 0
      ? labelled("level", [`${levelName(closing.level)}; see lorica status${agentFlag}`])
      : []),
    ...labelled("story", [`lorica log --run ${id}${agentFlag}`]),
    ...(hasSnapshot ? labelled("undo", [`lorica diff${agentFlag}, then lorica undo${agentFlag}`]) : []),
  ];
}

function changeLines({ closing, digest }: RunReport, workspace: string): string[] {
  const lines = Object.entries(closing.changed).flatMap(([how, total]) => {
    const names = digest.changes
      .filter((change) => change.how === how)
      .map(({ path }) => phrase.shortPath(path, workspace));
    return total === 0
      ? []
      : labelled(how, [names.length > 0 ? phrase.some(names, total) : count(total, "file")]);
  });
  if (digest.gitChanged) return [...lines, ...labelled("changed", ["git's history, index or branches"])];
  return lines.length > 0 ? lines : labelled("changed", ["nothing"]);
}

export function quarantineLines(quarantined: readonly Quarantined[], workspace: string): string[] {
  const worstFirst = quarantined.toSorted((a, b) => Number(!a.error) - Number(!b.error));
  return labelled(
    "quarantined",
    worstFirst.map((item) => phrase.quarantined(item, workspace)),
  );
}

function labelled(label: string, lines: readonly string[]): string[] {
  const rest = lines.length > LINES_MAX ? [`and ${count(lines.length - LINES_MAX, "other")}`] : [];
  return [...lines.slice(0, LINES_MAX), ...rest].map((line) => `  ${label.padEnd(8)} ${line}`);
}
