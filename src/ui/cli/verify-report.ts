import { count } from "../../base/words.js";
import type { AnchorTrust } from "../../ledger/anchors/model.js";
import { judgeAnchors } from "../../ledger/anchors/verdict.js";
import type { Checkpoint } from "../../record/proof/checkpoint.js";
import type { Witness } from "../../record/proof/cosignature.js";
import { type Fault, type Flaw, newFlaw } from "../../record/proof/faults.js";
import type { OpenedReport } from "../../record/proof/report-opening.js";
import { checkReportFile, type ReportCheck } from "../report/read.js";
import { EXIT, print, printJson } from "./output.js";
import { withProgress } from "./progress.js";
import type { ExplainedTrust } from "./trust.js";
import {
  adviceOnAge,
  adviceOnOperators,
  describeConfinement,
  describeOperators,
  describeSigners,
} from "./verdict.js";
import { errorsAsJson, findingsAsJson } from "./verdict-json.js";
import { judgeWitness } from "./witness-verdict.js";

interface Demands {
  readonly trust: ExplainedTrust;
  readonly checkpoints: readonly Checkpoint[];
  readonly witness: Witness | undefined;
  readonly anchorTrust: AnchorTrust;
  readonly needsAnchor: boolean;
}

interface Judgement {
  readonly error?: Flaw;
  /** A record is named only if the fault is its own. */
  readonly record?: Fault;
  readonly findings?: object;
  readonly passed: number;
  readonly details: readonly string[];
}

export async function verifyReport(
  file: string,
  demands: Demands,
  flags: { readonly json?: boolean; readonly quiet?: boolean },
): Promise<void> {
  const check = await withProgress(!flags.quiet, async (onProgress) =>
    checkReportFile(file, demands.checkpoints, demands.trust.operators, onProgress),
  );
  const { error, record, passed, details, findings } = await judge(check, demands);
  process.exitCode = error ? EXIT.checkFailed : EXIT.fine;
  const place = record
    ? ` at record ${record.position}${record.id ? ` (${record.id.slice(0, 36)})` : ""}`
    : "";
  const lines = [
    error ? `FAIL${place}: ${error.message}` : `PASS: a report of ${count(passed, "record")} verified`,
    ...details.map((line) => `  ${line}`),
    ...adviceOnAge(error, demands.checkpoints),
    ...adviceOnOperators(error, demands.trust),
  ];
  const position = (check.report?.header.from ?? 0) + passed;
  if (flags.json)
    printJson({
      valid: !error,
      level: "signatures",
      capsules_verified: passed,
      total_capsules: check.report?.lines.length ?? 0,
      errors: errorsAsJson(error && { ...error, position, id: record?.id ?? null }),
      page: check.flaw || !check.report ? "unconfirmed" : check.isOwnCode ? "own" : "other",
      ...findings,
      text: lines.map((line) => line.trim()),
    });
  else if (!flags.quiet) print(...lines);
}

async function judge(check: ReportCheck, demands: Demands): Promise<Judgement> {
  if (!check.report) return { error: check.flaw, passed: 0, details: [] };
  const { report, verdict, flaw, isOwnCode } = check;
  const { trust, checkpoints, witness } = demands;
  const { fault, total } = verdict;
  if (fault) {
    const passed = fault.position - report.header.from;
    if (passed === total) return { error: fault, passed, details: flaw ? [flaw.message] : [] };
    const rest = `Of ${count(total, "record")}, ${passed} passed before it. Those after it were not checked.`;
    return {
      error: fault,
      record: fault,
      passed,
      details: flaw ? [rest, flaw.message] : [rest],
    };
  }
  if (flaw) return { error: flaw, passed: total, details: [] };
  if (!report.keys.some(({ ed25519 }) => trust.reasons.has(ed25519))) {
    const fingerprint = report.keys.at(-1)?.ed25519.slice(0, 16);
    const details = [
      "Links, hashes and signatures hold, but they also would if someone had made it all up.",
      "Get the public key from the chain's owner, and pin it with --pubkey HEX.",
    ];
    return {
      error: newFlaw("unconfirmed", `no trusted key has the fingerprint ${fingerprint}`),
      passed: 0,
      details,
    };
  }

  const verification = { ...verdict, enclosed: report.enclosed };
  const anchors = await judgeAnchors(verification, demands.anchorTrust, demands.needsAnchor);
  const witnessed = witness && judgeWitness(verification, checkpoints, witness);
  const error = anchors.failure ?? witnessed?.failure;
  if (error) return { error, passed: total, details: [] };
  const details = [
    ...describeRange(report, checkpoints),
    ...describeSigners(verdict, trust),
    ...(witnessed?.lines ?? []),
    ...anchors.lines,
    ...describeOperators(verdict, trust),
    ...describeConfinement(verdict),
    isOwnCode
      ? "The page's code is this Lorica's own, and nothing was added to it."
      : "The page's code is NOT this Lorica's own. The same key signed it, but what it shows is only the signer's word.",
  ];
  const { from, to, selection, policies, texts } = report.header;
  const enclosed = {
    enclosedPolicies: new Set(Object.keys(policies)),
    enclosedTexts: Object.keys(texts).length,
  };
  const findings = {
    ...findingsAsJson({ ...verification, ...enclosed }, { trust, checkpoints, anchors, witnessed }),
    range: { from, to, selection, chain_size: report.chainSize },
  };
  return { passed: total, details, findings };
}

function describeRange({ header, chainSize }: OpenedReport, outside: readonly Checkpoint[]): string[] {
  const { from, to, selection } = header;
  const time = (ms: number | null, open: string): string => (ms === null ? open : new Date(ms).toJSON());
  const subject =
    "run" in selection
      ? `run ${selection.run}`
      : `the time from ${time(selection.sinceMs, "the chain's start")} to ${time(selection.untilMs ?? header.madeMs, "")}`;
  const held = Math.max(0, ...outside.map(({ size }) => size));
  return [
    `It tells of ${subject}.`,
    `Records ${from} to ${to - 1} have no gap, each is as it was signed, and a checkpoint of ${count(chainSize, "record")} covers them.`,
    held === 0
      ? "Without a checkpoint kept elsewhere (--checkpoint FILE), a holder of the key could have rewritten them."
      : `It agrees with your checkpoint of ${count(held, "record")}, which covers ${held >= to ? "all" : held > from ? "some" : "none"} of them.`,
  ];
}
