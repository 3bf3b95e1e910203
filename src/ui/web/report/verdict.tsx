// The banner of a report whose records all verify, with the field in which the reader confirms the signer's
// key.
import type { VNode } from "preact";
import { count } from "../../../base/display.js";
import type { OpenedReport } from "../../../record/proof/report-opening.js";
import { formatRecordRange } from "./components.js";

/** How the key that the reader pasted compares with the chain's keys. `other` means that it matches none. */
export type SignerStatus = "unconfirmed" | "malformed" | "confirmed" | "other";

const STATES = {
  unconfirmed: { tone: "warn", title: "Intact, but its signer is not confirmed" },
  malformed: { tone: "warn", title: "Intact, but its signer is not confirmed" },
  confirmed: { tone: "good", title: "Intact, and signed by the key that you gave" },
  other: { tone: "bad", title: "Not signed by the key that you gave" },
} as const;
const ADVICE = {
  unconfirmed: "Anyone can create a key. Get it from the agent’s owner, not from this page.",
  malformed: "A key has 64 hex digits. Its owner gets it from: lorica keys export-public",
  confirmed: "It is one of this chain’s keys.",
  other: "It is not one of this chain’s keys. Unless you pasted the wrong key, trust nothing below.",
} as const;

export function checkSigner({ keys }: OpenedReport, pinned: string): SignerStatus {
  const key = pinned.trim().toLowerCase();
  if (key === "") return "unconfirmed";
  if (!/^[0-9a-f]{64}$/.test(key)) return "malformed";
  return keys.some(({ ed25519 }) => ed25519 === key) ? "confirmed" : "other";
}

interface Props {
  readonly report: OpenedReport;
  readonly signer: SignerStatus;
  readonly pinned: string;
  onPin(key: string): void;
}

export function VerdictBanner({ report, signer, pinned, onPin }: Props): VNode {
  const { from, to } = report.header;
  const { tone, title } = STATES[signer];
  return (
    <section id="verdict" class={`verdict stack ${tone}`}>
      <h2 aria-live="polite">{title}</h2>
      <p>
        This browser checked {count(to - from, "record")} ({formatRecordRange(from, to - 1)}). None is
        missing, added, edited or out of order, and a signed checkpoint covers them.
      </p>
      <div class="pin on-screen">
        <label for="key">The agent’s public key</label>
        <input
          id="key"
          value={pinned}
          placeholder="Paste 64 hex digits"
          spellcheck={false}
          autocomplete="off"
          aria-describedby="key-advice"
          onInput={({ currentTarget }) => onPin(currentTarget.value)}
        />
        <p id="key-advice" class="small">
          {ADVICE[signer]}
        </p>
      </div>
      {(signer === "confirmed" || signer === "other") && (
        <p class="on-paper small">
          The key given: <code>{pinned.trim()}</code>. {ADVICE[signer]}
        </p>
      )}
      <p class="small">
        A page cannot prove its own honesty. To be sure, run:{" "}
        <code>lorica verify --report FILE --pubkey KEY</code>
      </p>
    </section>
  );
}
