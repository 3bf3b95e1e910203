// All that the page says of the records is counted here, from records that have passed.
import type { SealedCapsule } from "../../capsule/index.js";
import { type OpenedReport, sideOf } from "../../proof/index.js";
import { ending, losses, type Own, ownOf, tellRecord } from "../../story/index.js";

export interface Run {
  readonly id: string;
  readonly first: number;
  last: number;
  /** Undefined if it began before the report does. */
  command?: string;
  workspace?: string;
  isSandboxed: boolean;
  onlyReports: boolean;
  /** Undefined if the report has no closing record of it. */
  ending?: string;
  wasStopped?: boolean;
  losses?: string[];
}

/** Lists hold sequences, and the page reads a record again when it shows it. */
export class Digest {
  size = 0;
  readonly runs = new Map<string, Run>();
  readonly unconfined: [first: number, last: number][] = [];
  readonly policies = new Map<string, number>();
  readonly hosts = new Set<string>();
  readonly changed = new Set<string>();
  /** Apart, so that a commit's many files do not hide the others. */
  readonly changedInGit = new Set<string>();
  readonly refusals: number[] = [];
  /** Every act of an operator, answers among them. */
  readonly acts: number[] = [];
  readonly levels: number[] = [];
  /** The records around a period, which show where it ends and count for nothing else. */
  readonly edges: number[] = [];
  readonly unanswered = new Map<string, number>();
  readonly counts = {
    others: 0,
    unconfined: 0,
    programs: 0,
    calls: 0,
    refused: 0,
    approved: 0,
    denied: 0,
    findings: 0,
    erasures: 0,
    quarantined: 0,
    odd: 0,
  };
  highestLevel = 0;
  readonly #reportingPolicies: Set<string>;

  constructor(private readonly report: OpenedReport) {
    const reporting = Object.entries(report.header.policies).filter(([, text]) => onlyReports(text));
    this.#reportingPolicies = new Set(reporting.map(([hash]) => hash));
  }

  add(record: SealedCapsule, isConfined: boolean): void {
    const { selection, from, to } = this.report.header;
    const sequence = from + this.size++;
    const isAtEdge = sequence === from || sequence === to - 1;
    if ("run" in selection) {
      if (record.context?.session_id !== selection.run) this.counts.others++;
    } else if (sideOf(selection, record.trigger?.timestamp) !== "within") {
      if (isAtEdge) return void this.edges.push(sequence);
      this.counts.others++;
    }
    if (!isConfined) this.#noteUnconfined(sequence);
    try {
      this.#count(record, ownOf(record), sequence);
    } catch {
      this.counts.odd++;
    }
  }

  #noteUnconfined(sequence: number): void {
    this.counts.unconfined++;
    const stretch = this.unconfined.at(-1);
    if (stretch?.[1] === sequence - 1) stretch[1] = sequence;
    else this.unconfined.push([sequence, sequence]);
  }

  #count(record: SealedCapsule, own: Own, sequence: number): void {
    const { counts } = this;
    const { policy, act, call, level } = own;
    if (policy) this.policies.set(policy, (this.policies.get(policy) ?? 0) + 1);
    if (own.run || call) this.#countRun(record, own, sequence);
    if (record.outcome.status === "blocked") {
      this.refusals.push(sequence);
      if (own.run?.kind !== "activity") counts.refused++;
    }
    if (act) this.acts.push(sequence);
    if (act?.act === "approve") counts.approved++;
    if (act?.act === "deny") counts.denied++;
    if (act?.act === "erase" || record.domain === "lorica.memory.erasure") counts.erasures++;
    if (call?.kind === "intent") counts.calls++;
    if (call?.kind === "held") this.unanswered.set(record.id, sequence);
    if (act && record.parent_id) this.unanswered.delete(record.parent_id);
    if (level) this.levels.push(sequence);
    if (level?.finding) counts.findings++;
    if (level && record.domain === "lorica.containment") this.#reach(level.standing.level);
  }

  #countRun(record: SealedCapsule, { run: entry, confined, policy }: Own, sequence: number): void {
    const id = record.context.session_id;
    if (typeof id !== "string") return;
    const onlyReports = this.#reportingPolicies.has(policy ?? "");
    const run = this.runs.get(id) ?? {
      id,
      first: sequence,
      last: sequence,
      isSandboxed: confined,
      onlyReports,
    };
    this.runs.set(id, run);
    run.last = sequence;
    if (entry && "level" in entry) this.#reach(entry.level);
    if (entry?.kind === "open") {
      run.onlyReports ||= entry.mode === "report";
      run.command = tellRecord(record).text;
      if (typeof entry.workspace === "string") run.workspace = entry.workspace;
    } else if (entry?.kind === "close") {
      run.ending = ending(entry, record.execution.duration_ms);
      run.wasStopped = Boolean(entry.terminated ?? entry.limit ?? entry.error);
      run.losses = losses(entry);
    } else if (entry?.kind === "changes") {
      for (const { path } of entry.changes)
        (path.includes("/.git/") ? this.changedInGit : this.changed).add(String(path));
    } else if (entry?.kind === "quarantine") this.counts.quarantined += amount(entry.quarantined.length);
    else if (entry?.kind === "activity") {
      for (const event of entry.events) {
        if (event.refused) this.counts.refused += amount(event.times);
        else if (event.op === "exec") this.counts.programs += amount(event.times);
        else if (event.op === "connect" && !event.error) this.hosts.add(String(event.host));
      }
    }
  }

  #reach(level: unknown): void {
    if (Number.isInteger(level)) this.highestLevel = Math.min(Math.max(this.highestLevel, Number(level)), 5);
  }
}

function amount(value: unknown): number {
  return Number.isSafeInteger(value) && Number(value) >= 0 ? Number(value) : 1;
}

/** A run that began before the report shows its mode only in its policy. */
function onlyReports(policy: string): boolean {
  try {
    return JSON.parse(policy).policy.containment.mode === "report";
  } catch {
    return false;
  }
}
