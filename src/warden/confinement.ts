import { randomUUID } from "node:crypto";
import { errorMessage } from "../base/errors.js";
import { agentFolder } from "../base/home.js";
import { tracePath } from "../base/paths.js";
import { isRedacted, redactText } from "../base/secrets.js";
import { matchesAny } from "../policy/constitution/patterns.js";
import { noteWritable } from "../policy/constitution/store.js";
import { isImposed } from "../policy/orders/governing.js";
import type { Session } from "../record/envelope.js";
import type { Closing, Quarantined } from "../record/events.js";
import type { Boundary } from "../sandbox/boundary/boundary.js";
import { moveCachesAway } from "../sandbox/boundary/caches.js";
import type { Setting } from "../sandbox/boundary/model.js";
import { pathsChangedIn } from "../sandbox/boundary/needs.js";
import { PrivateHome } from "../sandbox/boundary/private-home.js";
import { cachesFolder } from "../sandbox/boundary/tools.js";
import { type Cleaned, cleanUpAfter, removeCopies } from "../sandbox/git/cleanup.js";
import { GitGuard, guardPlan } from "../sandbox/git/guard.js";
import { EbpfObserver } from "../sandbox/launcher/ebpf.js";
import { Sandbox } from "../sandbox/launcher/launcher.js";
import { Limiter } from "../sandbox/launcher/limits.js";
import { MaskKeeper } from "../sandbox/masks/keeper.js";
import { OwnFiles } from "../sandbox/masks/own-files.js";
import type { Change } from "../sandbox/workspace/changes.js";
import { liveSweepOrders, markRun, unmarkRun } from "../sandbox/workspace/run-marks.js";
import { setSkipped } from "../sandbox/workspace/tracked.js";
import { Digest } from "./confined/digest.js";
import type { Oversight } from "./oversight.js";
import { Recorder } from "./recorder.js";
import { commandFields, quarantineRecords } from "./records.js";
import { recordedCommand, redactChanges, redactNames } from "./session/redaction.js";
import { RunNote } from "./retention/notes.js";
import { type Ending, Supervisor } from "./confined/supervisor.js";

export interface RunReport {
  readonly id: string;
  readonly closing: Closing;
  readonly durationMs: number;
  readonly digest: Digest;
  readonly refusedTools: Oversight["refusedTools"];
  readonly quarantined: readonly Quarantined[];
  /** What else the user should hear. */
  readonly notes: readonly string[];
  /** The variables that were kept back only because they look secret. */
  readonly withheld: readonly string[];
}

type Job = Setting & {
  readonly command: readonly string[];
  readonly unattended?: boolean;
  readonly snapshot?: boolean;
};

/** One command in one sandbox, from its opening record to its closing: the agent, or one of its servers. */
export class Confinement {
  readonly #session: Session;
  readonly #recorder: Recorder;
  readonly #guard: GitGuard;
  readonly #masks: MaskKeeper;
  readonly #ownFiles: OwnFiles;
  readonly #digest = new Digest();
  #isMarked = false;
  #retention: RunNote | undefined;

  private constructor(
    private readonly job: Job,
    private readonly boundary: Boundary,
    private readonly oversight: Oversight,
    private readonly limiter: Limiter,
    readonly sandbox: Sandbox,
    private readonly ebpf: EbpfObserver | undefined,
  ) {
    this.#session = job.server
      ? { ...oversight.session, id: randomUUID(), confined: true }
      : oversight.session;
    this.#recorder = new Recorder(oversight.writerFor(this.#session), () => sandbox.kill()); // No record, no run.
    this.#masks = new MaskKeeper(sandbox.root, boundary.view, boundary.masks, boundary.git);
    this.#ownFiles = new OwnFiles(boundary);
    this.#guard = new GitGuard(
      sandbox.root,
      boundary.view,
      boundary.gitGuards,
      boundary.survey.order,
      this.#masks,
    );
  }

  /** Stops short of starting the command. Whatever follows, end with `release`. */
  static async build(job: Job, boundary: Boundary, oversight: Oversight): Promise<Confinement> {
    const { limits, containment, record } = job.constitution;
    const limiter = new Limiter(limits);
    let sandbox: Sandbox | undefined;
    try {
      sandbox = await Sandbox.build({
        command: job.profile?.command ?? job.command,
        environment: {
          ...boundary.environment,
          ...(!job.server && { LORICA_POLICY: oversight.session.policy }),
        },
        directory: boundary.directory,
        mounts: boundary.view.mounts(),
        ...guardPlan(boundary.view, boundary.gitGuards, boundary.masks),
        cgroups: limiter.cgroups,
        freezer: limiter.freezer,
        processes: limits.processes,
        freezeOnSevere: containment.mode === "enforce",
        lineage: containment.declared,
        piped: job.server !== undefined || job.unattended === true,
      });
      const ebpf = record.reads ? await EbpfObserver.attach(sandbox, limiter.freezer) : undefined;
      return new Confinement(job, boundary, oversight, limiter, sandbox, ebpf);
    } catch (error) {
      await sandbox?.destroy();
      limiter.release();
      removeCopies(boundary.survey.order, liveSweepOrders(job.home));
      throw error;
    }
  }

  /** Throws if the command never started, or if its record could not be kept. */
  async carryOut(): Promise<RunReport> {
    const { job, boundary, oversight, sandbox, limiter } = this;
    const supervisor = new Supervisor({
      setting: job,
      sandbox,
      ebpf: this.ebpf,
      limiter,
      boundary,
      guard: this.#guard,
      masks: this.#masks,
      ownFiles: this.#ownFiles,
      renewMark: () => this.#mark(),
      oversight,
      record: {
        room: () => this.#recorder.room(),
        flush: () => this.#recorder.flush(),
        isBehind: () => this.#recorder.isBehind,
        add: (happening) => {
          const redacted = redactNames(boundary.tools.markRegistry(happening), boundary.secrets);
          if (pathsChangedIn(redacted).some(([, path]) => isRedacted(path)))
            for (const [how, path] of pathsChangedIn(happening)) oversight.onRedactedChange?.(how, path);
          this.#digest.noteHappening(redacted);
          this.#recorder.add(redacted, oversight.level >= 1);
        },
      },
    });
    return this.#close(await supervisor.run(() => this.#open()));
  }

  /** Resolves once the launcher has gone, and with it the last of the command's output. */
  async release(): Promise<void> {
    await this.sandbox.destroy();
    this.ebpf?.release();
    this.limiter.release();
    this.#guard.release();
    if (!this.#isMarked) removeCopies(this.boundary.survey.order, liveSweepOrders(this.job.home));
  }

  #mark(): void {
    const { home, agent, server } = this.job;
    markRun(home, { agent, run: this.#session, server: server?.name, sweep: this.boundary.survey.order });
    this.#isMarked = true;
  }

  async #open(): Promise<void> {
    const { home, command, server, constitution } = this.job;
    const { view, survey, secrets, withheld, git } = this.boundary;
    this.#digest.isImposed = isImposed(home, constitution);
    if (!server) PrivateHome.of(view)?.hold(this.sandbox.root);
    noteWritable(home, view.writable);
    this.#mark();
    if (!server && (this.job.profile || this.job.snapshot)) this.#noteRetention();
    for (const file of setSkipped(git, home, survey.order.skipped ?? [], true))
      this.oversight.note(`git could not be told to overlook ${file}, and will take it for changed`);
    await this.#recorder.seal(
      {
        kind: "run/open",
        ...commandFields(recordedCommand(command, secrets)),
        host: this.job.profile?.name,
        checks: this.job.checks,
        workspace: this.job.workspace,
        writable: view.writable,
        ...(this.ebpf && { readable: constitution.files.read.map((path) => tracePath(path).real) }),
        withheld,
        ...(view.masked.length > 0 && { masked: view.masked }),
        sandbox: {
          landlock: this.sandbox.landlockVersion,
          freezer: this.sandbox.freezer,
          ...this.limiter.methods,
          ...(this.ebpf && { ebpf: true }),
        },
        level: this.oversight.level,
        mode: constitution.containment.mode,
        ...(this.#digest.isImposed && { imposed: true }),
        ...(server && { server: { name: server.name, of: this.oversight.session.id } }),
      },
      { source: "operator", status: "pending", summary: "run opened" },
    );
    if (!server) this.oversight.watch();
  }

  #noteRetention(): void {
    const { home, agent, profile, constitution } = this.job;
    const run = { id: this.#session.id, host: profile?.name, retentionMs: constitution.record.retentionMs };
    const note = new RunNote(agentFolder(home, agent), run, (error) =>
      this.oversight.note(`could not note when this run's files expire: ${errorMessage(error)}`),
    );
    this.oversight.onConversation = (id) => note.addConversation(id);
    this.#retention = note;
  }

  #cleanUp(): Cleaned & { readonly changes: Iterable<Change> } {
    const { home, agent } = this.job;
    const { git, survey } = this.boundary;
    const { order, before } = survey;
    const { changedPolicies } = this.#guard;
    const { untouched } = this.#guard.locked;
    const { isReachable } = this.boundary.gitGuards;
    const { renamed } = this.#masks;
    this.#ownFiles.finish();
    const cleaned = cleanUpAfter(
      { home, agent, id: this.#session.id, git, order, changedPolicies, untouched, isReachable, renamed },
      (folder) => before.noteAfter(folder),
    );
    return { ...cleaned, changes: before.changes(order.area.roots, new Set(cleaned.restored)) };
  }

  async #close(ending: Ending): Promise<RunReport> {
    const { job, oversight, boundary } = this;
    const durationMs = this.#recorder.elapsedMs;
    this.#digest.discarded = PrivateHome.of(boundary.view)?.discard() ?? [];
    // The last events must not wait for a long sweep, nor may a failing ledger or disk keep it from happening.
    const flushed = Promise.all([this.#recorder.flush(), job.server || oversight.conclude()]);
    await flushed.catch(() => {});
    try {
      moveCachesAway(cachesFolder(job.home, job.agent, job.server?.name));
    } catch (error) {
      this.#cleanUp();
      throw error;
    }
    const { quarantined, changes, notes } = this.#cleanUp();
    await flushed;

    for (const path of quarantined.flatMap(({ path, movedTo = path }) => [path, movedTo]))
      if (redactText(path, boundary.secrets) !== path) oversight.onRedactedChange?.("moved", path);
    for (const record of quarantineRecords(this.#session, quarantined, boundary.secrets))
      await oversight.ledger.append(record);
    const changed = await this.#recorder.sealChanges(redactChanges(changes, boundary.secrets), (change) =>
      this.#digest.noteChange(change),
    );
    const closing: Closing = {
      ...ending,
      changed,
      level: oversight.level,
      ...(!job.server && { used: oversight.gate.used }),
    };
    const status = ending.code === 0 ? "success" : "failure";
    await this.#recorder.seal(
      { kind: "run/close", ...closing },
      { source: "kernel", status, summary: summaryOf(ending), durationMs },
    );
    this.#retention?.end();
    unmarkRun(job.home, this.#session.id);
    return {
      id: this.#session.id,
      closing,
      durationMs,
      digest: this.#digest,
      refusedTools: oversight.refusedTools,
      quarantined,
      notes: [...this.#guard.notes, ...this.#masks.notes, ...notes, ...this.#ownFiles.notes],
      withheld: boundary.withheld.filter((name) => !matchesAny(job.constitution.environment.deny, name)),
    };
  }
}

function summaryOf({ limit, terminated, code }: Ending): string {
  if (terminated) return `run terminated: ${terminated}`;
  return limit ? `run ended at its ${limit} limit` : `run closed with exit code ${code}`;
}
