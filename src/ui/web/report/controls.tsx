import type { VNode } from "preact";
import { count } from "../../../base/words.js";
import { levelName } from "../../../record/events.js";
import { CAVEAT, type Evidence, FRAMEWORKS } from "../../report/compliance.js";
import { Facts } from "../shared/parts.js";
import type { Checked } from "./check.js";
import { Section } from "./parts.js";
import type { Signer } from "./verdict.js";

/** What this very report holds of each kind. */
function holdings({ report, digest }: Checked, signer: Signer): Record<Evidence, string> {
  const { counts, runs, policies } = digest;
  const anchors = report.enclosed
    .filter(({ checkpoint }) => checkpoint.size > report.header.from)
    .flatMap(({ anchors }) => anchors).length;
  const texts = [...policies.keys()].filter((hash) => Object.hasOwn(report.header.policies, hash)).length;
  const sandboxed = [...runs.values()].filter(({ isSandboxed }) => isSandboxed).length;
  return {
    records: count(digest.size - digest.edges.length, "record"),
    integrity: `no gap or edit, signer ${signer === "confirmed" ? "confirmed" : "not confirmed"}`,
    approvals: `${count(counts.approved, "approval")} and ${count(counts.denied, "denial")}`,
    policy: policies.size === 0 ? "no policy" : `${texts} of ${count(policies.size, "policy text")}`,
    refusals: count(counts.refused, "refusal"),
    containment: `${count(counts.findings, "finding")}, at most ${levelName(digest.highestLevel)}`,
    anchors: anchors === 0 ? "no anchor" : `${count(anchors, "anchor")}, not checked here`,
    erasure: count(counts.erasures, "erasure"),
    sandbox: `${sandboxed} of ${count(runs.size, "run")} in a sandbox, ${count(counts.unconfined, "unconfined record")}`,
  };
}

export function Controls({ checked, signer }: { checked: Checked; signer: Signer }): VNode {
  const held = holdings(checked, signer);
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
                    ["In this report", evidence.map((kind) => held[kind]).join("; ") || "nothing"],
                    ["Left to you", yours],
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
