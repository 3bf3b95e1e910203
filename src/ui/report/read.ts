import { readFileSync, realpathSync, statSync } from "node:fs";
import { errorMessage, LoricaError } from "../../base/errors.js";
import { readPart } from "../../base/streams.js";
import { PRIMITIVES } from "../../ledger/keys/primitives.js";
import type { Verdict } from "../../record/proof/chain.js";
import type { Checkpoint } from "../../record/proof/checkpoint.js";
import { type Flaw, flawIf } from "../../record/proof/faults.js";
import { RangeVerifier } from "../../record/proof/range.js";
import { type OpenedReport, openReport } from "../../record/proof/report-opening.js";
import { DATA_START, isPageStart, ownPageStart, PAGE_END, REPORT_BYTES_MAX } from "./page.js";

const CRLF_BYTES_MAX = 1 << 20; // What saving it again may add.
/** A browser goes by the name, whatever the first byte is. Windows drops dots and spaces at its end. */
const PAGE_NAME =
  /\.(?:[demsx]?html?|[mx]ht|hta|svgz?|xml|xslt?|xbl|xul|rss|rdf|atom|eml|webarchive|pdf)[.\s]*$/i;

/** Without a `report`, not even its header could be believed. Whose keys signed it is the caller's to judge. */
export type ReportCheck =
  | { readonly report?: undefined; readonly flaw: Flaw }
  | {
      readonly report: OpenedReport;
      readonly verdict: Verdict;
      /** Set if the page could show something other than its data. */
      readonly flaw: Flaw | undefined;
      readonly isOwnCode: boolean;
    };

/**
 * Whether a browser would show it as a page, by its name, its target's name or its start. Such a file must never pass
 * as a bundle or a receipt, which may hold markup. A pipe is left unread, and an unreadable file is for others to report.
 */
export function isReportFile(path: string): boolean {
  if (PAGE_NAME.test(path)) return true;
  try {
    if (path === "-" || !statSync(path).isFile()) return false;
    return PAGE_NAME.test(realpathSync(path)) || readPart(path, 256).toString().trimStart().startsWith("<");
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
  const { start, data, end } = partsOf(path);
  const report = openReport(data, PRIMITIVES);
  if ("kind" in report) return { flaw: report };
  const verifier = new RangeVerifier(report, PRIMITIVES, checkpoints, operators);
  for (const [index, line] of report.lines.entries()) {
    if (!verifier.add(line)) break;
    onProgress(index + 1, (index + 1) / report.lines.length);
  }
  // With no `<` in the data and nothing but the frame around it, a browser can find no other data than this.
  const isFramed = isPageStart(start) && !data.includes("<") && end.trimEnd() === PAGE_END.trimEnd();
  let flaw: string | undefined;
  if (!isFramed) flaw = "its markup or code was changed";
  else if (PRIMITIVES.sha3(start) !== report.header.page) flaw = "its code is not the code that was signed";
  return {
    report,
    verdict: verifier.verdict(),
    flaw: flawIf("page", flaw && `${flaw}, so a browser may show something other than its records`),
    isOwnCode: start === ownPageStart(),
  };
}

function partsOf(path: string): Record<"start" | "data" | "end", string> {
  try {
    if (path === "-" || !statSync(path).isFile())
      throw new Error("a report must be a file, not a pipe or a folder");
    if (statSync(path).size > REPORT_BYTES_MAX + CRLF_BYTES_MAX)
      throw new Error("it is too large to be a report");
    // As a browser does, drop a byte-order mark and make every line end a line feed.
    const html = new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(path)).replace(/\r\n?/g, "\n");
    const found = html.indexOf(DATA_START);
    if (found < 0) throw new Error("it holds no report's data, so do not believe what a browser shows of it");
    const from = found + DATA_START.length;
    const closed = html.indexOf("</script", from);
    const to = closed < 0 ? html.length : closed;
    return { start: html.slice(0, from), data: html.slice(from, to), end: html.slice(to) };
  } catch (cause) {
    const hint = "give the file as `lorica report` wrote it, not a copy that a browser saved";
    throw new LoricaError("CHAIN_UNREADABLE", `cannot read ${path}: ${errorMessage(cause)}`, hint, { cause });
  }
}
