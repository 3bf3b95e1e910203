// Computes every figure that the report page shows. Only records that have passed verification are counted.

import { type Decoded, decode, isKind } from "../../../record/decode.js";
import { describe } from "../../../record/describe/describe.js";
import { isInDraft, type RunDraft } from "../../../record/describe/drafts.js";
import { describeMissedOpens, describeRunEnd } from "../../../record/describe/phrases.js";
import { readEnvelope } from "../../../record/envelope.js";
import type { UsageTotals } from "../../../record/events.js";
import { positionInPeriod } from "../../../record/proof/report-header.js";
import type { OpenedReport } from "../../../record/proof/report-opening.js";

export interface ReportRun {
  readonly id: string;
  readonly first: number;
  last: number;
  /** Undefined if the run began before the report's first record. */
  command?: string;
  workspace?: string;
  draft?: RunDraft;
  isSandboxed: boolean;
  onlyReports: boolean;
  /** Undefined if the report does not include the run's closing record. */
  ending?: string;
  /** True if the run ended through termination, a limit or an error in Lorica. */
  wasStopped?: boolean;
  /** Descriptions of the file reads that the observer missed. */
  losses?: string[];
  /** What the run had used by its last record in the report. */
  used?: UsageTotals;
}

/** Decodes a record, together with its free text if the report includes that. */
export function decodeReportRecord({ header }: OpenedReport, record: unknown): Decoded {
  const { textHash } = readEnvelope(record);
  return decode(record, textHash && header.texts[textHash]?.text);
}

/**
 * Running totals for a report. The lists hold sequence numbers; the page parses a record again to show it.
 */
export class ReportTotals {
  /** The number of records added so far. */
  size = 0;
  readonly runs = new Map<string, ReportRun>();
  readonly unconfined: [first: number, last: number][] = [];
  /** How many records name each policy, by its hash. */
  readonly policies = new Map<string, number>();
  readonly hosts = new Set<string>();
  readonly changed = new Set<string>();
  /** Kept separately, so that the many files of a commit do not hide the other changes. */
  readonly changedInGit = new Set<string>();
  /** The files that were changed only in a draft, apart from git's own. They are not among `changed`. */
  readonly drafted = new Set<string>();
  readonly refusals: number[] = [];
  /** Every operator action, including approvals and denials. */
  readonly acts: number[] = [];
  readonly levels: number[] = [];
  /** The records just outside a period. They show that it is complete, and are not counted anywhere else. */
  readonly edges: number[] = [];
  /** The held calls that have no answer in this report, by record id. */
  readonly unanswered = new Map<string, number>();
  readonly counts = {
    /** Records from outside the selected run or period that lie within the report's range. */
    others: 0,
    unconfined: 0,
    programs: 0,
    calls: 0,
    refused: 0,
    approved: 0,
    denied: 0,
    findings: 0,
    erasures: 0,
    applies: 0,
    quarantined: 0,
    unread: 0,
  };
  highestLevel = 0;
  readonly #reportingPolicies: Set<string>;

  constructor(private readonly report: OpenedReport) {
    const reporting = Object.entries(report.header.policies).filter(([, text]) => isReportOnlyPolicy(text));
    this.#reportingPolicies = new Set(reporting.map(([hash]) => hash));
  }

  add(record: unknown, isConfined: boolean): void {
    const { selection, from, to } = this.report.header;
    const event = decodeReportRecord(this.report, record);
    const sequence = from + this.size++;
    const isAtEdge = sequence === from || sequence === to - 1;
    if ("run" in selection) {
      if (event.run !== selection.run) this.counts.others++;
    } else if (positionInPeriod(selection, event.record.trigger.timestamp) !== "within") {
      if (isAtEdge) return void this.edges.push(sequence);
      this.counts.others++;
    }
    if (!isConfined) this.#addUnconfined(sequence);
    this.#count(event, sequence);
  }

  #addUnconfined(sequence: number): void {
    this.counts.unconfined++;
    const range = this.unconfined.at(-1);
    if (range?.[1] === sequence - 1) range[1] = sequence;
    else this.unconfined.push([sequence, sequence]);
  }

  #count(event: Decoded, sequence: number): void {
    const { counts } = this;
    const { kind, policy, record } = event;
    const act = event.act?.statement.act;
    if (kind === "malformed" || kind === "newer") counts.unread++;
    if (policy) this.policies.set(policy, (this.policies.get(policy) ?? 0) + 1);
    if (kind.startsWith("run/") || kind.startsWith("gate/")) this.#countRun(event, sequence);
    if (record.outcome.status === "blocked") {
      this.refusals.push(sequence);
      if (kind !== "run/activity") counts.refused++;
    }
    if (act) this.acts.push(sequence);
    if (act === "approve") counts.approved++;
    if (act === "deny") counts.denied++;
    if (act === "applied") counts.applies++;
    if (act === "erase" || kind === "memory.erasure") counts.erasures++;
    if (kind === "gate/intent") counts.calls++;
    if (kind === "gate/held") this.unanswered.set(record.id, sequence);
    if ((act === "approve" || act === "deny") && record.parent_id) this.unanswered.delete(record.parent_id);
    if (kind === "containment" || kind === "containment.report") {
      this.levels.push(sequence);
      if (event.finding) counts.findings++;
      if (kind === "containment") this.#recordLevel(event.standing.level);
    }
  }

  #countRun(event: Decoded, sequence: number): void {
    const { run: id, confined, policy = "" } = event;
    if (id === undefined) return;
    const onlyReports = this.#reportingPolicies.has(policy);
    const run = this.runs.get(id) ?? {
      id,
      first: sequence,
      last: sequence,
      isSandboxed: confined,
      onlyReports,
    };
    this.runs.set(id, run);
    run.last = sequence;
    if (isKind(event, ["run/open", "run/level", "run/close"])) this.#recordLevel(event.level);
    if (isKind(event, ["gate/outcome", "run/close"]) && event.used) run.used = event.used;
    if (event.kind === "run/open") {
      run.onlyReports ||= event.mode === "report";
      run.command = describe(event).text;
      run.workspace = event.workspace;
      run.draft = event.draft;
    } else if (event.kind === "run/close") {
      run.ending = describeRunEnd(event, event.record.execution.duration_ms);
      run.wasStopped = Boolean(event.terminated ?? event.limit ?? event.error);
      run.losses = describeMissedOpens(event);
    } else if (event.kind === "run/changes") {
      for (const { path } of event.changes)
        if (isInDraft(path, run.draft)) {
          if (!path.includes("/.git/")) this.drafted.add(path);
        } else (path.includes("/.git/") ? this.changedInGit : this.changed).add(path);
    } else if (event.kind === "run/quarantine") this.counts.quarantined += event.quarantined.length;
    else if (event.kind === "run/activity") {
      for (const each of event.events) {
        if (each.refused) this.counts.refused += each.times ?? 1;
        else if (each.op === "exec") this.counts.programs += each.times ?? 1;
        else if (each.op === "connect" && !each.error) this.hosts.add(each.host);
      }
    }
  }

  #recordLevel(level: number): void {
    this.highestLevel = Math.max(this.highestLevel, level);
  }
}

/**
 * True if a policy is report-only. For a run that began before the report, only its policy shows the mode.
 */
function isReportOnlyPolicy(policy: string): boolean {
  try {
    return JSON.parse(policy).policy.containment.mode === "report";
  } catch {
    return false;
  }
}
