// The report's section on compliance controls.
import type { VNode } from "preact";
import { count } from "../../../base/display.js";
import { levelName } from "../../../record/events.js";
import { CAVEAT, type Evidence, FRAMEWORKS } from "../../report/compliance.js";
import { Facts } from "../shared/components.js";
import type { CheckedReport } from "./check.js";
import { Section } from "./components.js";
import type { SignerStatus } from "./verdict.js";

/** Summarizes how much evidence of each kind this report contains. */
function summarizeEvidence(
  { report, totals }: CheckedReport,
  signer: SignerStatus,
): Record<Evidence, string> {
  const { counts, runs, policies } = totals;
  const anchors = report.enclosed
    .filter(({ checkpoint }) => checkpoint.size > report.header.from)
    .flatMap(({ anchors }) => anchors).length;
  const texts = [...policies.keys()].filter((hash) => Object.hasOwn(report.header.policies, hash)).length;
  const sandboxed = [...runs.values()].filter(({ isSandboxed }) => isSandboxed).length;
  return {
    records: count(totals.size - totals.edges.length, "record"),
    integrity: `no gap or edit, signer ${signer === "confirmed" ? "confirmed" : "not confirmed"}`,
    approvals: `${count(counts.approved, "approval")} and ${count(counts.denied, "denial")}`,
    policy: policies.size === 0 ? "no policy" : `${texts} of ${count(policies.size, "policy text")}`,
    refusals: count(counts.refused, "refusal"),
    containment: `${count(counts.findings, "finding")}, at most ${levelName(totals.highestLevel)}`,
    anchors: anchors === 0 ? "no anchor" : `${count(anchors, "anchor")}, not checked here`,
    erasure: count(counts.erasures, "erasure"),
    sandbox: `${sandboxed} of ${count(runs.size, "run")} in a sandbox, ${count(counts.unconfined, "unconfined record")}`,
  };
}

export function ComplianceControls({
  checked,
  signer,
}: {
  checked: CheckedReport;
  signer: SignerStatus;
}): VNode {
  const available = summarizeEvidence(checked, signer);
  return (
    <Section id="controls" title="Evidence for compliance controls">
      <p class="notice small">{CAVEAT}</p>
      {FRAMEWORKS.map(({ name, source, controls }) => (
        <details key={name} class="framework">
          <summary>
            <h3>{name}</h3> <span class="quiet small">{count(controls.length, "control")}</span>
          </summary>
          <p class="quiet small">{source}</p>
          <ul class="list small">
            {controls.map(({ id, title, shows, yours, evidence }) => (
              <li key={id}>
                <h4>
                  {id}: {title}
                </h4>
                <Facts
                  rows={[
                    ["Lorica shows", shows],
                    ["In this report", evidence.map((kind) => available[kind]).join("; ") || "nothing"],
                    ["Your responsibility", yours],
                  ]}
                />
              </li>
            ))}
          </ul>
        </details>
      ))}
    </Section>
  );
}
