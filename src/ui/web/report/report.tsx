// The layout of the report page in each of its states: checking, unreadable, failed at a record, and
// verified.
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { count, formatThousands } from "../../../base/display.js";
import { shortId } from "../../../record/describe/phrases.js";
import { Text, TextBlock } from "../shared/components.js";
import { Approvals } from "./approvals.js";
import type { CheckedReport } from "./check.js";
import { formatUtc, Section } from "./components.js";
import { Concerns } from "./concerns.js";
import { ComplianceControls } from "./controls.js";
import { Policies } from "./policies.js";
import { ProofSection } from "./proof.js";
import { RecordsSection } from "./records.js";
import { Summary } from "./summary.js";
import { checkSigner, VerdictBanner } from "./verdict.js";

const BAD_RECORD_CHARACTERS_MAX = 3000;
const CONTENTS = {
  summary: "Summary",
  approvals: "Approvals",
  policy: "Policy",
  records: "Records",
  proof: "Proof",
  controls: "Controls",
} as const;

export function Checking({ done, total }: { done: number; total: number }): VNode {
  return (
    <>
      <h1>Lorica report</h1>
      <section class="verdict stack" aria-busy="true">
        <h2>Checking the records…</h2>
        <progress aria-label="Records checked" value={done} max={Math.max(total, 1)} />
        <p>
          {total > 0 && `${formatThousands(done)} of ${formatThousands(total)}. `}Nothing is shown until it
          has been checked.
        </p>
      </section>
    </>
  );
}

export function Unreadable({ flaw }: { flaw: string }): VNode {
  return (
    <>
      <h1>Lorica report</h1>
      <Failure title="This report does not verify" message={flaw} />
    </>
  );
}

function Failure({ title, message }: { title: string; message: string }): VNode {
  return (
    <section id="verdict" class="verdict bad stack" role="alert">
      <h2>{title}</h2>
      <p>
        <Text>{message}</Text>.
      </p>
      <p>
        No summary is shown, because it could be misleading. Ask for a new copy, and check this one with{" "}
        <code>lorica verify --report FILE</code>.
      </p>
    </section>
  );
}

export function ReportPage({ checked }: { checked: CheckedReport }): VNode {
  const [pinned, setPinned] = useState("");
  const signer = checkSigner(checked.report, pinned);
  return (
    <>
      <Heading checked={checked} />
      {checked.fault ? (
        <FailedReport checked={checked} fault={checked.fault} />
      ) : (
        <>
          <VerdictBanner report={checked.report} signer={signer} pinned={pinned} onPin={setPinned} />
          <Concerns checked={checked} signer={signer} />
          <nav class="row on-screen" aria-label="Contents">
            {Object.entries(CONTENTS).map(([id, name]) => (
              <a key={id} href={`#${id}`}>
                {name}
              </a>
            ))}
          </nav>
          <Summary checked={checked} />
          <Approvals checked={checked} />
          <Policies checked={checked} />
          <RecordsSection checked={checked} />
          <ProofSection checked={checked} />
          <ComplianceControls checked={checked} signer={signer} />
        </>
      )}
      <p class="quiet small">
        This page uses no network. The licences of its libraries are included in its source.
      </p>
    </>
  );
}

function Heading({ checked }: { checked: CheckedReport }): VNode {
  const { agent, madeMs, selection } = checked.report.header;
  let subject = "The whole record";
  if ("run" in selection) subject = `Run ${shortId(selection.run)}`;
  else if (selection.sinceMs !== null)
    subject = `${formatUtc(selection.sinceMs)} to ${formatUtc(selection.untilMs ?? madeMs)}`;
  else if (selection.untilMs !== null) subject = `Up to ${formatUtc(selection.untilMs)}`;
  return (
    <header>
      <p class="eyebrow">Lorica report</p>
      <h1>
        <Text>{subject}</Text>
      </h1>
      <p class="quiet">
        Agent <Text>{agent}</Text>. Made {formatUtc(madeMs)}. All times are UTC.
      </p>
    </header>
  );
}

function FailedReport({
  checked,
  fault,
}: {
  checked: CheckedReport;
  fault: NonNullable<CheckedReport["fault"]>;
}): VNode {
  const { report, totals } = checked;
  const line = report.lines[totals.size];
  return (
    <>
      <Failure
        title={line ? `This report fails at record ${fault.position}` : "This report does not verify"}
        message={fault.message}
      />
      {line && (
        <Section id="bad-record" title={`The data found at record ${fault.position}`}>
          <p class="quiet">
            Do not trust it. {count(totals.size, "record")} passed before it, and those after it were not
            checked.
          </p>
          <TextBlock>
            {line.length > BAD_RECORD_CHARACTERS_MAX ? `${line.slice(0, BAD_RECORD_CHARACTERS_MAX)}…` : line}
          </TextBlock>
        </Section>
      )}
      {line && totals.size > 0 && <RecordsSection checked={checked} />}
    </>
  );
}
