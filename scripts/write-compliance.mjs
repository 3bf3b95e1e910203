// Rewrites docs/reference/compliance.md, or the file that is named, from the built code. Run it after a change to the table.
import { writeFileSync } from "node:fs";

/** @type {typeof import("../src/ui/report/compliance.js")} */
const { CAVEAT, FRAMEWORKS } = await import(new URL("../dist/ui/report/compliance.js", import.meta.url).href);

/** @type {Record<import("../src/ui/report/compliance.js").Evidence, string>} */
const PAGES = {
  records: "record.md",
  integrity: "ledger.md#verify",
  approvals: "gate.md#approvals",
  policy: "constitution.md",
  refusals: "gate.md#a-verdict",
  containment: "containment.md",
  anchors: "anchors.md",
  erasure: "gate.md#kept-text",
  sandbox: "sandbox.md",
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

writeFileSync(
  process.argv[2] ?? new URL("../docs/reference/compliance.md", import.meta.url),
  [
    "<!-- Written by scripts/write-compliance.mjs from src/ui/report/compliance.ts. Edit the table there. -->",
    "",
    "# Compliance",
    "",
    CAVEAT,
    "",
    "[The threat model](threat-model.md) says what is not protected.",
    "",
    ...sections,
  ].join("\n"),
);
