import { errorMessage } from "../../../base/errors.js";
import { parseExactIntegers } from "../../../base/exact-json.js";
import type { SealedCapsule } from "../../../record/capsule/model.js";
import type { Verdict } from "../../../record/proof/chain.js";
import { keyPrefix } from "../../../record/proof/examine.js";
import { newFlaw } from "../../../record/proof/faults.js";
import { RangeVerifier } from "../../../record/proof/range.js";
import { type OpenedReport, openReport } from "../../../record/proof/report-opening.js";
import { Digest } from "./digest.js";
import { PRIMITIVES, type Signed, verifyAhead } from "./primitives.js";

const SLICE_RECORDS = 256;
const BREATHE_EVERY_MS = 80;

export interface Checked {
  readonly report: OpenedReport;
  readonly fault: Verdict["fault"];
  readonly operators: Verdict["operators"];
  /** Of the records that passed, and no others. */
  readonly digest: Digest;
}

/** Checks the page's data in slices, so that the page stays alive. A string says why none of it can be believed. */
export async function checkPage(
  onProgress: (done: number, total: number) => void,
): Promise<Checked | string> {
  const [block, ...others] = document.querySelectorAll("#evidence");
  if (!block || others.length > 0) return newFlaw("page", "it must hold exactly one block of data").message;
  try {
    const report = openReport(block.textContent ?? "", PRIMITIVES);
    return "kind" in report ? report.message : await checkRecords(report, onProgress);
  } catch (error) {
    return `Unreadable: ${errorMessage(error)}`;
  }
}

async function checkRecords(
  report: OpenedReport,
  onProgress: (done: number, total: number) => void,
): Promise<Checked> {
  const { lines } = report;
  const verifier = new RangeVerifier(report, PRIMITIVES);
  const digest = new Digest(report);
  let breathedAt = performance.now();
  for (let at = 0; at < lines.length && digest.size === at; at += SLICE_RECORDS) {
    const slice = lines.slice(at, at + SLICE_RECORDS).map((line) => ({ line, record: recordIn(line) }));
    await verifyAhead(slice.flatMap(({ record }) => signedIn(report, record)));
    for (const { line, record } of slice) {
      const examined = verifier.add(line);
      if (!examined) break;
      digest.add(record, examined.confined === true);
      if (performance.now() - breathedAt < BREATHE_EVERY_MS) continue;
      onProgress(digest.size, lines.length);
      await nextTask();
      breathedAt = performance.now();
    }
  }
  const { fault, operators } = verifier.verdict();
  return { report, fault, operators, digest };
}

/** Whoever holds the key can seal any shape, so expect parts to be missing. */
export function recordIn(line: string): SealedCapsule {
  try {
    return parseExactIntegers(line) ?? {};
  } catch {
    return {} as SealedCapsule;
  }
}

function signedIn({ keys }: OpenedReport, { signature, hash, signed_by }: SealedCapsule): Signed[] {
  const inherited = keys[0]?.inherits?.ed25519.map(({ key }) => key) ?? [];
  if (typeof signature !== "string" || typeof hash !== "string" || typeof signed_by !== "string") return [];
  const publicKey = [...keys.map(({ ed25519 }) => ed25519), ...inherited].find((key) =>
    key.startsWith(keyPrefix(signed_by)),
  );
  return publicKey ? [{ signature, text: hash, publicKey }] : [];
}

/** Not a timer: a tab in the background gets only one of those a second. */
function nextTask(): Promise<unknown> {
  const { port1, port2 } = new MessageChannel();
  return new Promise((resolve) => {
    port1.onmessage = resolve;
    port2.postMessage(null);
  });
}
