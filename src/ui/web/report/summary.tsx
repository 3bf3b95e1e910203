import type { VNode } from "preact";
import { count, formatThousands } from "../../../base/display.js";
import { describeUsageTotals } from "../../../record/describe/cost.js";
import { listFirstFew, shortId, shortPath } from "../../../record/describe/phrases.js";
import { levelName } from "../../../record/events.js";
import { Facts, Text } from "../shared/components.js";
import type { CheckedReport } from "./check.js";
import { formatRecordRange, formatUtc, Paged, Section } from "./components.js";
import { recordAt } from "./records.js";
import type { ReportRun } from "./totals.js";

export function Summary({ checked }: { checked: CheckedReport }): VNode {
  const { totals, report } = checked;
  const { counts, changed, changedInGit, drafted, hosts, edges } = totals;
  const runs = [...totals.runs.values()];
  const workspace = runs[0]?.workspace ?? "";
  const named = (names: string[]): VNode | undefined =>
    names.length > 0 ? <Text>{listFirstFew(names)}</Text> : undefined;
  const figures = {
    "Programs started": counts.programs,
    [runs.some(({ draft }) => draft) ? "Files changed outside drafts" : "Files changed"]: changed.size,
    "Hosts reached": hosts.size,
    "Calls allowed": counts.calls,
    Refusals: counts.refused,
    Approvals: counts.approved,
  };
  const isEmpty = totals.size === edges.length;
  return (
    <Section id="summary" title="What happened">
      <p class="lead">{isEmpty ? "Nothing was recorded in this period." : summaryText(checked)}</p>
      {!isEmpty && (
        <dl class="figures">
          {Object.entries(figures).map(([name, value]) => (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{formatThousands(value)}</dd>
            </div>
          ))}
        </dl>
      )}
      {changed.size + changedInGit.size + drafted.size + hosts.size > 0 && (
        <Facts
          rows={[
            ["Files", named([...changed].map((path) => shortPath(path, workspace)))],
            ["Files in drafts", named([...drafted].map((path) => shortPath(path, workspace)))],
            ["Git’s files", named([...changedInGit].map((path) => shortPath(path, workspace)))],
            ["Hosts", named([...hosts])],
          ]}
        />
      )}
      {runs.length > 0 && (
        <Paged name="runs" items={runs} size={10}>
          {(run) => <RunLine key={run.id} checked={checked} run={run} />}
        </Paged>
      )}
      {counts.others > 0 && (
        <p class="quiet small">
          To avoid gaps in the chain, the report includes and counts {count(counts.others, "record")} from
          outside this {"run" in report.header.selection ? "run" : "period"}.
        </p>
      )}
      {edges.length > 0 && (
        <p class="quiet small">
          Outside the period, and included only to show where it ends: record {edges.join(" and record ")}.
        </p>
      )}
    </Section>
  );
}

function summaryText({ totals }: CheckedReport): string {
  const { counts, runs, changed, changedInGit, drafted, highestLevel, size, edges } = totals;
  const onDrafts = [...runs.values()].filter(({ draft }) => draft).length;
  const was = (amount: number, noun: string): string =>
    `${count(amount, noun)} ${amount === 1 ? "was" : "were"}`;
  return [
    runs.size === 0
      ? `${was(size - edges.length, "record")} written, outside any run.`
      : `In ${count(runs.size, "run")}, the agent was seen to start ${count(counts.programs, "program")} and change ${count(changed.size, "file")}${onDrafts > 0 ? " outside drafts" : ""}.`,
    onDrafts > 0 &&
      `${count(onDrafts, "run")} worked on a draft, a copy of the project, and changed ${count(drafted.size, "file")} there. Those changes reach the project only when the draft is applied.`,
    counts.applies > 0 && `A draft was applied, in whole or in part, ${count(counts.applies, "time")}.`,
    changed.size > 0 &&
      [...runs.values()].some(({ command }) => command === undefined) &&
      "If a run that began before this report worked on a draft, some of these files are the draft’s.",
    changedInGit.size > 0 && `${count(changedInGit.size, "file")} in git’s own folders changed as well.`,
    counts.refused === 0 ? "Nothing was refused." : `${was(counts.refused, "attempt")} refused.`,
    counts.approved + counts.denied > 0 &&
      `People approved ${count(counts.approved, "call")} and denied ${counts.denied || "none"}.`,
    counts.quarantined > 0 && `${was(counts.quarantined, "file")} found that git could have run.`,
    counts.findings > 0 && `The warden made ${count(counts.findings, "finding")}.`,
    highestLevel > 0 && `Containment reached ${levelName(highestLevel)}.`,
  ]
    .filter(Boolean)
    .join(" ");
}

function RunLine({ checked, run }: { checked: CheckedReport; run: ReportRun }): VNode {
  return (
    <li>
      <code>
        <Text>{run.command ?? "(it began before this report)"}</Text>
      </code>
      <p class="quiet small">
        Run <Text>{shortId(run.id)}</Text> · {formatUtc(recordAt(checked, run.first).trigger?.timestamp)} ·{" "}
        {formatRecordRange(run.first, run.last)} · <Text>{run.ending ?? "no closing record"}</Text>
        {run.used && run.used.tokens > 0 && (
          <>
            {" · "}
            <Text>{describeUsageTotals(run.used)}</Text>
          </>
        )}
      </p>
    </li>
  );
}
