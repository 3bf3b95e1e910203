// The compliance page, from the table of controls that reports use.
import { CAVEAT, FRAMEWORKS } from "../../dist/ui/report/compliance.js";

/** @type {Record<import("../../dist/ui/report/compliance.js").Evidence, string>} */
const PAGES = {
  records: "record.md",
  integrity: "../guides/ledger.md#verify",
  approvals: "../guides/gate.md#approvals",
  policy: "../guides/constitution.md",
  refusals: "../guides/gate.md#a-verdict",
  containment: "../concepts/containment.md",
  anchors: "../guides/anchors.md",
  erasure: "../guides/gate.md#kept-text",
  sandbox: "../guides/sandbox.md",
};

const sections = FRAMEWORKS.flatMap(({ name, source, controls }) => [
  `## ${name}`,
  "",
  source,
  "",
  "| Control | What Lorica shows | What remains yours | Evidence |",
  "|---|---|---|---|",
  ...controls.map(({ id, title, shows, yours, evidence }) => {
    const links = evidence.map((kind) => `[${kind}](${PAGES[kind]})`).join(", ");
    return `| **${id}** ${title} | ${shows} | ${yours} | ${links} |`;
  }),
  "",
]);

/** @returns {Promise<string>} */
export async function render() {
  const limits = "[The threat model](../concepts/threat-model.md) says what is not protected.";
  return ["# Compliance", "", CAVEAT, "", limits, "", ...sections].join("\n");
}
