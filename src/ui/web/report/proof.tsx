import type { VNode } from "preact";
import { count } from "../../../base/display.js";
import { isObject, type Json } from "../../../record/capsule/canonical.js";
import type { OpenedReport } from "../../../record/proof/report-opening.js";
import { Facts, Text } from "../shared/components.js";
import type { CheckedReport } from "./check.js";
import { Paged, Section } from "./components.js";

export function ProofSection({ checked: { report } }: { checked: CheckedReport }): VNode {
  const { header, keys, enclosed, chainSize } = report;
  return (
    <Section id="proof" title="Keys, checkpoints and anchors">
      <Facts
        rows={[
          ["Chain", <Text key="origin">{keys[0]?.origin}</Text>],
          ["Its length", `${count(chainSize, "record")} when this report was made`],
          ["Coverage", describeCoverage(report)],
        ]}
      />
      <h3>Keys</h3>
      <Paged name="keys" items={keys} size={10}>
        {({ epoch, ed25519, sequence, every_record }) => (
          <li key={epoch}>
            <code>{ed25519}</code>
            <p class="quiet small">
              {epoch === 0 ? "Announced" : "Took over"} at record {sequence}. Ed25519, with ML-DSA-65 on{" "}
              {every_record ? "every record" : "checkpoints"}.
            </p>
          </li>
        )}
      </Paged>
      <h3>Checkpoints</h3>
      <Paged name="checkpoints" items={enclosed} size={10}>
        {({ checkpoint: { size, root }, anchors }) => (
          <li key={size}>
            <code>{root}</code>
            <p class="quiet small">
              The first {count(size, "record")}:{" "}
              {size >= header.to ? "all" : size > header.from ? "some" : "none"} of this report.{" "}
              {anchors.length === 0
                ? "Not anchored."
                : `${anchors.map(anchorName).join(", ")}: not checked here.`}
            </p>
          </li>
        )}
      </Paged>
      <h3>What this page does not prove</h3>
      <ul class="limits">
        <li>Whose key signed it, unless you got that key from its owner.</li>
        <li>
          That a holder of the key did not rewrite the chain. Only a checkpoint kept elsewhere shows that:{" "}
          <code>lorica verify --report FILE --checkpoint NOTE</code>
        </li>
        <li>What the chain holds before and after these records, or whether it has grown since.</li>
        <li>
          When it happened. Times come from the machine’s own clock. An anchor gives an upper bound, and only{" "}
          <code>lorica verify</code> checks anchors, with <code>--tsa-ca</code> or <code>--rpc</code>.
        </li>
        <li>That this page’s own code is honest. Whoever can edit the file can make it say anything.</li>
      </ul>
    </Section>
  );
}

function describeCoverage({ header, chainSize }: OpenedReport): string {
  const { from, to, selection } = header;
  if (from === 0 && to === chainSize) return "The report holds the whole chain, up to its checkpoint.";
  return "run" in selection
    ? "The report begins with the run’s opening record. You rely on the signer that the run has no later records."
    : "The report reaches from a record before the period to one after it, or to the chain’s ends. You rely on the signer that no record outside this range has a time within the period.";
}

function anchorName(anchor: Json): string {
  const type = isObject(anchor) && anchor.type;
  return type === "rfc3161"
    ? "An RFC 3161 time stamp"
    : type === "solana"
      ? "A Solana or X1 memo"
      : "An unknown anchor";
}
