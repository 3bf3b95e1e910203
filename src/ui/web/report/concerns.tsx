// The report's "Read this first" section.
import type { VNode } from "preact";
import { count } from "../../../base/display.js";
import { shortId } from "../../../record/describe/phrases.js";
import { Badge, Text } from "../shared/components.js";
import type { CheckedReport } from "./check.js";
import { formatRecordRange, Paged, Section } from "./components.js";
import type { SignerStatus } from "./verdict.js";

const RANGES_LISTED = 8;

type Concern = readonly [kind: string, text: string];

/**
 * Lists the parts of the report that are weaker evidence: unconfined, not enforced, cut short or unreadable.
 */
function listConcerns({ report, totals }: CheckedReport): Concern[] {
  const { header, chainSize } = report;
  const { unconfined, counts } = totals;
  const concerns: Concern[] = [];
  if (unconfined.length > 0) {
    const named = unconfined.slice(0, RANGES_LISTED).map(([first, last]) => formatRecordRange(first, last));
    const more =
      unconfined.length > named.length ? `, and ${unconfined.length - named.length} more ranges` : "";
    concerns.push([
      "Unconfined",
      `Written outside the sandbox, and so self-reported: ${count(counts.unconfined, "record")} (${named.join(", ")}${more}).`,
    ]);
  }
  for (const run of totals.runs.values()) {
    const name = `Run ${shortId(run.id)} (${formatRecordRange(run.first, run.last)})`;
    if (run.onlyReports)
      concerns.push([
        "Report only",
        `${name} had its findings recorded, but they did not lead to containment.`,
      ]);
    if (run.wasStopped) concerns.push(["Cut short", `${name} did not end by itself: ${run.ending}.`]);
    if (run.ending === undefined) {
      const mayEndLater =
        header.to < chainSize && !("run" in header.selection && header.selection.run === run.id);
      const or = mayEndLater
        ? "continued after this report’s last record"
        : "was still running when this report was made";
      concerns.push(["Cut short", `${name} has no closing record here. It was cut short, or ${or}.`]);
    }
    for (const loss of run.losses ?? []) concerns.push(["Reads lost", `${name} lost ${loss}.`]);
  }
  if (counts.unread > 0)
    concerns.push([
      "Unread",
      `The summary may be incomplete: this page cannot read ${count(counts.unread, "record")}, malformed or from a newer version of Lorica.`,
    ]);
  return concerns;
}

export function Concerns({ checked, signer }: { checked: CheckedReport; signer: SignerStatus }): VNode {
  const concerns = listConcerns(checked);
  if (concerns.length === 0)
    return (
      <p class={signer === "confirmed" ? "notice good" : "notice"}>
        Nothing in this report was unconfined, report-only or cut short.
      </p>
    );
  return (
    <Section id="concerns" title="Read this first">
      <Paged name="concerns" items={concerns} size={20}>
        {([kind, text]) => (
          <li key={text} class="labelled">
            <Badge tone="warn">{kind}</Badge>
            <Text>{text}</Text>
          </li>
        )}
      </Paged>
    </Section>
  );
}
