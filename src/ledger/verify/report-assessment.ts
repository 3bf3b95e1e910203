// The overall result of verifying an HTML report, which holds a range of records instead of a whole chain.
import type { ChainVerdict } from "../../record/proof/chain.js";
import { type Fault, type Flaw, newFlaw } from "../../record/proof/faults.js";
import type { OpenedReport } from "../../record/proof/report-opening.js";
import { type Assessment, assessVerification, type VerifyRequirements } from "./assessment.js";

/** A report whose records and page have been checked. Without `report`, even its header was invalid. */
type CheckedReport =
  | { readonly report?: undefined; readonly flaw: Flaw }
  | { readonly report: OpenedReport; readonly verdict: ChainVerdict; readonly flaw: Flaw | undefined };

export interface FailedReport {
  readonly failure: Flaw;
  /** How many of the report's records passed. */
  readonly passed: number;
  /** Set if one particular record is at fault. */
  readonly record?: Fault | undefined;
  /** Set if the page was altered too, in addition to `failure`. */
  readonly pageFlaw?: Flaw | undefined;
}

export interface PassedReport {
  readonly failure?: undefined;
  readonly passed: number;
  readonly report: OpenedReport;
  readonly assessment: Assessment;
}

/** Decides whether a report passes. It checks the records, the page, the signer, then anchors and the witness. */
export async function assessReport(
  checked: CheckedReport,
  requirements: VerifyRequirements,
): Promise<FailedReport | PassedReport> {
  if (!checked.report) return { failure: checked.flaw, passed: 0 };
  const { report, verdict, flaw } = checked;
  const { fault, total } = verdict;
  if (fault) {
    const passed = fault.position - report.header.from;
    return { failure: fault, passed, record: passed === total ? undefined : fault, pageFlaw: flaw };
  }
  if (flaw) return { failure: flaw, passed: total };
  if (!report.keys.some(({ ed25519 }) => requirements.trust.reasons.has(ed25519))) {
    const fingerprint = report.keys.at(-1)?.ed25519.slice(0, 16);
    return {
      failure: newFlaw("unconfirmed", `no trusted key has the fingerprint ${fingerprint}`),
      passed: 0,
    };
  }

  const { policies, texts } = report.header;
  const assessment = await assessVerification(
    {
      ...verdict,
      enclosed: report.enclosed,
      enclosedPolicies: new Set(Object.keys(policies)),
      enclosedTexts: Object.keys(texts).length,
    },
    requirements,
  );
  const { failure } = assessment;
  return failure ? { failure, passed: total } : { passed: total, report, assessment };
}
