// `lorica verify` for an HTML report.
import { count } from "../../../base/display.js";
import type { VerifyRequirements } from "../../../ledger/verify/assessment.js";
import {
  assessReport,
  type FailedReport,
  type PassedReport,
} from "../../../ledger/verify/report-assessment.js";
import type { OpenedReport } from "../../../record/proof/report-opening.js";
import { checkReportFile } from "../../report/read.js";
import { EXIT, print, printJson } from "../terminal/output.js";
import { withProgress } from "../terminal/progress.js";
import { errorsAsJson, findingsAsJson } from "./verify-json.js";
import {
  describeConfinement,
  describeEvidence,
  describeOperators,
  describePosition,
  describeSigners,
  describeUnchecked,
  hintForOlderFile,
  hintForUnknownOperator,
} from "./verify-text.js";

export async function verifyReport(
  file: string,
  requirements: VerifyRequirements,
  flags: { readonly json?: boolean; readonly quiet?: boolean },
): Promise<void> {
  const { checkpoints, trust } = requirements;
  const check = await withProgress(!flags.quiet, async (onProgress) =>
    checkReportFile(file, checkpoints, trust.operators, onProgress),
  );
  const result = await assessReport(check, requirements);
  const { failure, passed } = result;
  const total = check.report?.lines.length ?? 0;
  const isOwnCode = check.report !== undefined && check.isOwnCode;
  const lines = [
    ...(result.failure ? describeFailedReport(result, total) : describePassedReport(result, isOwnCode)),
    ...hintForOlderFile(failure, checkpoints),
    ...hintForUnknownOperator(failure, trust),
  ];
  process.exitCode = failure ? EXIT.checkFailed : EXIT.fine;
  const position = (check.report?.header.from ?? 0) + passed;
  if (flags.json)
    printJson({
      valid: !failure,
      level: "signatures",
      capsules_verified: passed,
      total_capsules: total,
      errors: errorsAsJson(result.failure && { ...result.failure, position, id: result.record?.id ?? null }),
      page: check.flaw || !check.report ? "unconfirmed" : isOwnCode ? "own" : "other",
      ...(!result.failure && reportFindingsAsJson(result)),
      text: lines.map((line) => line.trim()),
    });
  else if (!flags.quiet) print(...lines);
}

function reportFindingsAsJson({ assessment, report }: PassedReport): object {
  const { from, to, selection } = report.header;
  return { ...findingsAsJson(assessment), range: { from, to, selection, chain_size: report.chainSize } };
}

function describeFailedReport({ failure, passed, record, pageFlaw }: FailedReport, total: number): string[] {
  return [
    `FAIL${record ? describePosition(record) : ""}: ${failure.message}`,
    ...(record ? [`  ${describeUnchecked(total, passed)}`] : []),
    ...(pageFlaw ? [`  ${pageFlaw.message}`] : []),
    ...(failure.kind === "unconfirmed"
      ? [
          "  Links, hashes and signatures hold, but they also would if someone had made it all up.",
          "  Get the public key from the chain's owner, and pin it with --pubkey HEX.",
        ]
      : []),
  ];
}

function describePassedReport({ passed, report, assessment }: PassedReport, isOwnCode: boolean): string[] {
  const { verification, trust, completeUpTo } = assessment;
  const details = [
    ...describeRange(report, completeUpTo),
    ...describeSigners(verification, trust),
    ...describeEvidence(assessment),
    ...describeOperators(verification, trust),
    ...describeConfinement(verification),
    isOwnCode
      ? "The page's code is this Lorica's own, and nothing was added to it."
      : "The page's code is NOT this Lorica's own. The same key signed it, but you have to trust the signer about what it shows.",
  ];
  return [`PASS: a report of ${count(passed, "record")} verified`, ...details.map((line) => `  ${line}`)];
}

function describeRange({ header, chainSize }: OpenedReport, completeUpTo: number): string[] {
  const { from, to, selection } = header;
  const time = (ms: number | null, open: string): string => (ms === null ? open : new Date(ms).toJSON());
  const subject =
    "run" in selection
      ? `run ${selection.run}`
      : `the time from ${time(selection.sinceMs, "the chain's start")} to ${time(selection.untilMs ?? header.madeMs, "")}`;
  return [
    `It covers ${subject}.`,
    `Records ${from} to ${to - 1} have no gap, each is as it was signed, and a checkpoint of ${count(chainSize, "record")} covers them.`,
    completeUpTo === 0
      ? "Without a checkpoint kept elsewhere (--checkpoint FILE), a holder of the key could have rewritten them."
      : `It agrees with your checkpoint of ${count(completeUpTo, "record")}, which covers ${completeUpTo >= to ? "all" : completeUpTo > from ? "some" : "none"} of them.`,
  ];
}
