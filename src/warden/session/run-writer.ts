// Writes one run to the ledger. Every opening and closing record, confined or not, is built here.

import { randomUUID } from "node:crypto";
import type { Clock } from "../../base/clock.js";
import { clockSetting } from "../../base/clock-jumps.js";
import { redactText } from "../../base/secrets.js";
import { SerialQueue } from "../../base/serial-queue.js";
import type { Ledger } from "../../ledger/ledger.js";
import type { SideStore } from "../../ledger/side-store.js";
import type { SealedCapsule } from "../../record/capsule/model.js";
import type { RunIdentity } from "../../record/envelope.js";
import type { Event, Fields, KindIn, Level, RunCloseFields } from "../../record/events.js";
import type { RunSpec } from "../../sandbox/boundary/model.js";
import type { CommitsMade } from "../../sandbox/git/repository/commits-made.js";
import { markRun, type RunMarker, unmarkRun } from "../../sandbox/workspace/run-markers.js";
import { buildRunRecord, commandFields, type RunRecordFields, redactCommandLine } from "./records.js";

/** The exit code of a run that Lorica refused or ended. */
export const ENDED_BY_LORICA = 125;

/** The newest commits are kept if a run makes more than this in one repository. */
const COMMITS_MAX = 5000;
const COMMITS_PER_RECORD = 250;

/** How a run ended. The closing record adds the totals. */
export type RunEnding = Pick<RunCloseFields, "code" | "limit" | "error" | "terminated" | "peaks" | "opens">;

interface RunParts {
  readonly identity: RunIdentity;
  readonly spec: RunSpec;
  readonly ledger: Ledger;
  readonly texts: SideStore;
  readonly clock: Clock;
  level(): Level;
}

interface OpeningDetails {
  readonly command: readonly string[];
  /** Values to redact from the command. */
  readonly secrets: readonly string[];
  readonly host: string | undefined;
  /** Set if the run has a sandbox. */
  readonly confinement?: Pick<
    Fields<"run/open">,
    "checks" | "writable" | "readable" | "withheld" | "masked" | "sandbox" | "imposed" | "server" | "draft"
  >;
}

interface ClosingDetails extends Partial<Pick<RunCloseFields, "changed" | "used">> {
  /** The default is the time since the run opened. */
  readonly durationMs?: number;
}

/**
 * Seals a run's records in the order of the calls. Each one waits until its free text is durable in the side
 * store.
 */
export class RunWriter {
  readonly identity: RunIdentity;
  readonly #queue = new SerialQueue();
  #openedMs: number;
  #markName: string | undefined;

  constructor(
    private readonly parts: RunParts,
    /** The id of the agent's run. It differs from `identity.id` only in the run of an MCP server. */
    readonly sessionRunId: string = parts.identity.id,
  ) {
    this.identity = parts.identity;
    this.#openedMs = parts.clock.monotonic();
  }

  /** The time since the run opened. */
  get elapsedMs(): number {
    return this.parts.clock.monotonic() - this.#openedMs;
  }

  /** Returns a writer for a new run of one of this agent's MCP servers. A server always has a sandbox. */
  forServer(): RunWriter {
    const identity = { ...this.identity, id: randomUUID(), confined: true };
    return new RunWriter({ ...this.parts, identity }, this.sessionRunId);
  }

  /**
   * Writes or replaces the file that shows this run as live. If the warden dies, the file stays behind, and
   * the next session cleans up as `sweep` describes.
   */
  mark(details: Pick<RunMarker, "server" | "name" | "sweep"> = {}): void {
    const { home, agent } = this.parts.spec;
    markRun(home, { agent, run: this.identity, ...details });
    this.#markName = details.name ?? this.identity.id;
  }

  /** True once `mark` has been called, even after `unmark`. */
  get wasMarked(): boolean {
    return this.#markName !== undefined;
  }

  unmark(): void {
    if (this.#markName) unmarkRun(this.parts.spec.home, this.#markName);
  }

  /** Seals the opening record. */
  open({ command, secrets, host, confinement }: OpeningDetails): Promise<SealedCapsule> {
    const { spec, clock, level } = this.parts;
    this.#openedMs = clock.monotonic(); // Preparations, such as a snapshot, do not count towards the duration.
    return this.seal(
      {
        kind: "run/open",
        ...commandFields(redactCommandLine(command, secrets)),
        host,
        workspace: spec.workspace,
        level: level(),
        mode: spec.constitution.containment.mode,
        ...(confinement ?? { writable: [], withheld: [], clock: clockSetting() }),
      },
      {
        source: "operator",
        status: "pending",
        summary: confinement ? "run opened" : "run opened, unconfined",
      },
    );
  }

  /** Continues a run that another process opened at the wall-clock time `openedMs`. */
  resume(openedMs: number): void {
    const { clock } = this.parts;
    this.#openedMs = clock.monotonic() - Math.max(0, clock.now() - openedMs);
  }

  /** Seals the commits that the run made in the repository at `workTree`, if there is anything to report. */
  async sealCommits(workTree: string, made: CommitsMade, secrets: readonly string[]): Promise<void> {
    const listed = made.commits.slice(-COMMITS_MAX);
    const omitted = made.commits.length - listed.length;
    if (listed.length === 0 && made.uncertain === 0 && !made.isIncomplete) return;
    const gaps = {
      ...(omitted > 0 && { omitted }),
      ...(made.uncertain > 0 && { uncertain: made.uncertain }),
      ...(made.isIncomplete && { incomplete: true as const }),
    };
    do {
      const commits = listed.splice(0, COMMITS_PER_RECORD);
      await this.seal(
        {
          kind: "run/commits",
          workTree: redactText(workTree, secrets),
          commits,
          ...(listed.length === 0 && gaps),
        },
        { source: "kernel", status: "success", summary: `commits made: ${commits.length}` },
      );
    } while (listed.length > 0);
  }

  /** Seals the closing record. */
  async close(ending: RunEnding, details: ClosingDetails): Promise<RunCloseFields> {
    const { changed = { added: 0, modified: 0, removed: 0 }, used, durationMs = this.elapsedMs } = details;
    const closing: RunCloseFields = { ...ending, changed, level: this.parts.level(), ...(used && { used }) };
    const { confined } = this.identity;
    await this.seal(
      { kind: "run/close", ...closing },
      {
        source: confined ? "kernel" : "gateway",
        status: ending.code === 0 ? "success" : "failure",
        summary: confined ? describeEnding(ending) : "run closed",
        durationMs,
      },
    );
    return closing;
  }

  async seal(event: Event<KindIn<"run">>, report: RunRecordFields): Promise<SealedCapsule> {
    const timed = { time: new Date(this.parts.clock.now()), ...report };
    const queued = this.#queue.run(async () => {
      const stored = await this.keepFreeText(event);
      // The append is not awaited here, so that records which are sealed together share one commit.
      return { sealed: this.parts.ledger.append(buildRunRecord(this.identity, stored, timed)) };
    });
    return (await queued).sealed;
  }

  /** Stores the event's free text in the side store. Resolves to the event in the form that may be sealed. */
  keepFreeText<Kept extends Event>(event: Kept): Promise<Kept> {
    const { texts, spec } = this.parts;
    return texts.keepFreeText(event, this.identity.id, spec.constitution.record.retentionMs);
  }
}

function describeEnding({ limit, terminated, code }: RunEnding): string {
  if (terminated) return `run terminated: ${terminated}`;
  return limit ? `run ended at its ${limit} limit` : `run closed with exit code ${code}`;
}
