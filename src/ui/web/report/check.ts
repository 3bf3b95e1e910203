// Verifies the report's embedded data in the browser, with the same verifier as `lorica verify`.
import { errorMessage } from "../../../base/errors.js";
import { parseExactIntegers } from "../../../base/exact-json.js";
import type { SealedCapsule } from "../../../record/capsule/model.js";
import type { ChainVerdict } from "../../../record/proof/chain.js";
import { keyPrefix } from "../../../record/proof/examine.js";
import { newFlaw } from "../../../record/proof/faults.js";
import { RangeVerifier } from "../../../record/proof/range.js";
import { type OpenedReport, openReport } from "../../../record/proof/report-opening.js";
import { BROWSER_PRIMITIVES, preverifySignatures, type SignedText } from "./primitives.js";
import { ReportTotals } from "./totals.js";

const SLICE_RECORDS = 256;
/** How often verification pauses so that the browser can update the page. */
const YIELD_EVERY_MS = 80;

export interface CheckedReport {
  readonly report: OpenedReport;
  readonly fault: ChainVerdict["fault"];
  readonly operators: ChainVerdict["operators"];
  /** Covers only the records that passed verification. */
  readonly totals: ReportTotals;
}

/**
 * Verifies the page's data in slices, so that the page stays responsive. Returns an error message if it is
 * unusable.
 */
export async function checkPage(
  onProgress: (done: number, total: number) => void,
): Promise<CheckedReport | string> {
  const [block, ...others] = document.querySelectorAll("#evidence");
  if (!block || others.length > 0) return newFlaw("page", "it must hold exactly one block of data").message;
  try {
    const report = openReport(block.textContent ?? "", BROWSER_PRIMITIVES);
    return "kind" in report ? report.message : await checkRecords(report, onProgress);
  } catch (error) {
    return `Unreadable: ${errorMessage(error)}`;
  }
}

async function checkRecords(
  report: OpenedReport,
  onProgress: (done: number, total: number) => void,
): Promise<CheckedReport> {
  const { lines } = report;
  const verifier = new RangeVerifier(report, BROWSER_PRIMITIVES);
  const totals = new ReportTotals(report);
  let yieldedAt = performance.now();
  for (let at = 0; at < lines.length && totals.size === at; at += SLICE_RECORDS) {
    const slice = lines
      .slice(at, at + SLICE_RECORDS)
      .map((line) => ({ line, record: parseRecordLine(line) }));
    await preverifySignatures(slice.flatMap(({ record }) => recordSignatures(report, record)));
    for (const { line, record } of slice) {
      const examined = verifier.add(line);
      if (!examined) break;
      totals.add(record, examined.confined === true);
      if (performance.now() - yieldedAt < YIELD_EVERY_MS) continue;
      onProgress(totals.size, lines.length);
      await nextTask();
      yieldedAt = performance.now();
    }
  }
  const { fault, operators } = verifier.verdict();
  return { report, fault, operators, totals };
}

/**
 * Parses a line without validating it. Whoever has the key can sign any JSON, so expect fields to be missing.
 */
export function parseRecordLine(line: string): SealedCapsule {
  try {
    return parseExactIntegers(line) ?? {};
  } catch {
    return {} as SealedCapsule;
  }
}

/**
 * Returns the record's Ed25519 signature with its likely key, for `preverifySignatures`, or nothing if either
 * is missing.
 */
function recordSignatures(
  { keys }: OpenedReport,
  { signature, hash, signed_by }: SealedCapsule,
): SignedText[] {
  const inherited = keys[0]?.inherits?.ed25519.map(({ key }) => key) ?? [];
  if (typeof signature !== "string" || typeof hash !== "string" || typeof signed_by !== "string") return [];
  const publicKey = [...keys.map(({ ed25519 }) => ed25519), ...inherited].find((key) =>
    key.startsWith(keyPrefix(signed_by)),
  );
  return publicKey ? [{ signature, text: hash, publicKey }] : [];
}

/**
 * Yields to the event loop. It does not use a timer, because a background tab runs only one timer a second.
 */
function nextTask(): Promise<unknown> {
  const { port1, port2 } = new MessageChannel();
  return new Promise((resolve) => {
    port1.onmessage = resolve;
    port2.postMessage(null);
  });
}
