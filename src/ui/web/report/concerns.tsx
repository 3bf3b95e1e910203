import type { VNode } from "preact";
import { count } from "../../../base/words.js";
import { shortId } from "../../../record/describe/phrases.js";
import { Badge, Text } from "../shared/parts.js";
import type { Checked } from "./check.js";
import { Paged, Section, span } from "./parts.js";
import type { Signer } from "./verdict.js";

const STRETCHES_NAMED = 8;

type Concern = readonly [kind: string, text: string];

/** Where the record is worth less than elsewhere. */
function concernsOf({ report, digest }: Checked): Concern[] {
  const { header, chainSize } = report;
  const { unconfined, counts } = digest;
  const concerns: Concern[] = [];
  if (unconfined.length > 0) {
    const named = unconfined.slice(0, STRETCHES_NAMED).map(([first, last]) => span(first, last));
    const more =
      unconfined.length > named.length ? `, and ${unconfined.length - named.length} more stretches` : "";
    concerns.push([
      "Unconfined",
      `No sandbox stood behind ${count(counts.unconfined, "record")}: ${named.join(", ")}${more}. That is only the word of whoever held the key.`,
    ]);
  }
  for (const run of digest.runs.values()) {
    const name = `Run ${shortId(run.id)} (${span(run.first, run.last)})`;
    if (run.onlyReports)
      concerns.push(["Report only", `${name} recorded its findings, and was not contained for them.`]);
    if (run.wasStopped) concerns.push(["Cut short", `${name} did not end by itself: ${run.ending}.`]);
    if (run.ending === undefined) {
      const mayEndLater =
        header.to < chainSize && !("run" in header.selection && header.selection.run === run.id);
      const or = mayEndLater
        ? "went on after this report’s end"
        : "was still running when this report was made";
      concerns.push(["Cut short", `${name} has no closing record here. It was cut short, or ${or}.`]);
    }
    for (const loss of run.losses ?? []) concerns.push(["Reads lost", `${name} lost ${loss}.`]);
  }
  if (counts.unread > 0)
    concerns.push([
      "Unread",
      `The summary may miss what is in ${count(counts.unread, "record")} that this page cannot read: malformed, or from a later Lorica.`,
    ]);
  return concerns;
}

export function Concerns({ checked, signer }: { checked: Checked; signer: Signer }): VNode {
  const concerns = concernsOf(checked);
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
