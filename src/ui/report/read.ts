// Verifies a report file for `lorica verify`, without running any of the code in it.
import { readFileSync, realpathSync, statSync } from "node:fs";
import { errorMessage, LoricaError } from "../../base/errors.js";
import { readFileRange } from "../../base/streams.js";
import { NODE_PRIMITIVES } from "../../ledger/keys/primitives.js";
import type { ChainVerdict } from "../../record/proof/chain.js";
import type { Checkpoint } from "../../record/proof/checkpoint.js";
import { type Flaw, flawIf } from "../../record/proof/faults.js";
import { RangeVerifier } from "../../record/proof/range.js";
import { type OpenedReport, openReport } from "../../record/proof/report-opening.js";
import { DATA_START, isPageStart, ownPageStart, PAGE_END, REPORT_BYTES_MAX } from "./page.js";

const CRLF_BYTES_MAX = 1 << 20; // Room for the CRLF line ends that saving the file again may add.
/** Names that a browser renders as a page, whatever the content. Windows ignores trailing dots and spaces. */
const PAGE_NAME =
  /\.(?:[demsx]?html?|[mx]ht|hta|svgz?|xml|xslt?|xbl|xul|rss|rdf|atom|eml|webarchive|pdf)[.\s]*$/i;

/**
 * The result of checking a report. `report` is missing if even its header failed verification. The caller
 * must still decide whether to trust the keys that signed it.
 */
type ReportCheck =
  | { readonly report?: undefined; readonly flaw: Flaw }
  | {
      readonly report: OpenedReport;
      readonly verdict: ChainVerdict;
      /** Set if the HTML was altered, so that a browser could show something other than the verified data. */
      readonly flaw: Flaw | undefined;
      /** True if the page's code is identical to this version's. */
      readonly isOwnCode: boolean;
    };

/**
 * True if a browser would render the file as a page, judging by its name, its symlink target's name or its
 * first character. Such a file must never verify as a bundle or a receipt: those may contain markup, so a
 * browser could show something other than what was verified. A pipe is not read, and the caller reports an
 * unreadable file.
 */
export function isReportFile(path: string): boolean {
  if (PAGE_NAME.test(path)) return true;
  try {
    if (path === "-" || !statSync(path).isFile()) return false;
    return (
      PAGE_NAME.test(realpathSync(path)) || readFileRange(path, 256).toString().trimStart().startsWith("<")
    );
  } catch {
    return false;
  }
}

export function checkReportFile(
  path: string,
  checkpoints: readonly Checkpoint[],
  operators: readonly string[] | undefined,
  onProgress: (records: number, share: number) => void,
): ReportCheck {
  const { start, data, end } = readReportParts(path);
  const report = openReport(data, NODE_PRIMITIVES);
  if ("kind" in report) return { flaw: report };
  const verifier = new RangeVerifier(report, NODE_PRIMITIVES, checkpoints, operators);
  for (const [index, line] of report.lines.entries()) {
    if (!verifier.add(line)) break;
    onProgress(index + 1, (index + 1) / report.lines.length);
  }
  // If the data has no `<` and only the template surrounds it, a browser must find the same data as we did.
  const matchesTemplate = isPageStart(start) && !data.includes("<") && end.trimEnd() === PAGE_END.trimEnd();
  let flaw: string | undefined;
  if (!matchesTemplate) flaw = "its markup or code was changed";
  else if (NODE_PRIMITIVES.sha3(start) !== report.header.page)
    flaw = "its code is not the code that was signed";
  return {
    report,
    verdict: verifier.verdict(),
    flaw: flawIf("page", flaw && `${flaw}, so a browser may show something other than its records`),
    isOwnCode: start === ownPageStart(),
  };
}

/** Splits a report into its data and the HTML before and after it. */
function readReportParts(path: string): Record<"start" | "data" | "end", string> {
  try {
    if (path === "-" || !statSync(path).isFile())
      throw new Error("a report must be a file, not a pipe or a folder");
    if (statSync(path).size > REPORT_BYTES_MAX + CRLF_BYTES_MAX)
      throw new Error("it is too large to be a report");
    // Decode as a browser does: drop a byte-order mark, and turn every line end into a line feed.
    const html = new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(path)).replace(/\r\n?/g, "\n");
    const found = html.indexOf(DATA_START);
    if (found < 0) throw new Error("it contains no report data, so do not trust what a browser shows for it");
    const from = found + DATA_START.length;
    const closed = html.indexOf("</script", from);
    const to = closed < 0 ? html.length : closed;
    return { start: html.slice(0, from), data: html.slice(from, to), end: html.slice(to) };
  } catch (cause) {
    const hint = "give the file as `lorica report` wrote it, not a copy that a browser saved";
    throw new LoricaError("CHAIN_UNREADABLE", `cannot read ${path}: ${errorMessage(cause)}`, hint, { cause });
  }
}
