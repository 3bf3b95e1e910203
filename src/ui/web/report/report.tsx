import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { count, grouped } from "../../../base/words.js";
import { shortId } from "../../../record/describe/phrases.js";
import { Block, Text } from "../shared/parts.js";
import { Approvals } from "./approvals.js";
import type { Checked } from "./check.js";
import { Concerns } from "./concerns.js";
import { Controls } from "./controls.js";
import { moment, Section } from "./parts.js";
import { Policies } from "./policies.js";
import { Proof } from "./proof.js";
import { Records } from "./records.js";
import { Summary } from "./summary.js";
import { signerOf, Verdict } from "./verdict.js";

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
          {total > 0 && `${grouped(done)} of ${grouped(total)}. `}Nothing is shown until it has been checked.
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
        A summary of it could mislead, so there is none. Ask for a new copy, and check this one with{" "}
        <code>lorica verify --report FILE</code>.
      </p>
    </section>
  );
}

export function Report({ checked }: { checked: Checked }): VNode {
  const [pinned, setPinned] = useState("");
  const signer = signerOf(checked.report, pinned);
  return (
    <>
      <Heading checked={checked} />
      {checked.fault ? (
        <Faulty checked={checked} fault={checked.fault} />
      ) : (
        <>
          <Verdict report={checked.report} signer={signer} pinned={pinned} onPin={setPinned} />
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
          <Records checked={checked} />
          <Proof checked={checked} />
          <Controls checked={checked} signer={signer} />
        </>
      )}
      <p class="quiet small">
        This page uses no network. The licences of the libraries in it stand in its source.
      </p>
    </>
  );
}

function Heading({ checked }: { checked: Checked }): VNode {
  const { agent, madeMs, selection } = checked.report.header;
  let subject = "The whole record";
  if ("run" in selection) subject = `Run ${shortId(selection.run)}`;
  else if (selection.sinceMs !== null)
    subject = `${moment(selection.sinceMs)} to ${moment(selection.untilMs ?? madeMs)}`;
  else if (selection.untilMs !== null) subject = `Up to ${moment(selection.untilMs)}`;
  return (
    <header>
      <p class="eyebrow">Lorica report</p>
      <h1>
        <Text>{subject}</Text>
      </h1>
      <p class="quiet">
        Agent <Text>{agent}</Text>. Made {moment(madeMs)}. All times are UTC.
      </p>
    </header>
  );
}

function Faulty({ checked, fault }: { checked: Checked; fault: NonNullable<Checked["fault"]> }): VNode {
  const { report, digest } = checked;
  const line = report.lines[digest.size];
  return (
    <>
      <Failure
        title={line ? `This report fails at record ${fault.position}` : "This report does not verify"}
        message={fault.message}
      />
      {line && (
        <Section id="bad-record" title={`What stands in the place of record ${fault.position}`}>
          <p class="quiet">
            Do not believe it. {count(digest.size, "record")} passed before it, and those after it were not
            checked.
          </p>
          <Block>
            {line.length > BAD_RECORD_CHARACTERS_MAX ? `${line.slice(0, BAD_RECORD_CHARACTERS_MAX)}…` : line}
          </Block>
        </Section>
      )}
      {line && digest.size > 0 && <Records checked={checked} />}
    </>
  );
}
