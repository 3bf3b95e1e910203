import { errorMessage } from "../../base/errors.js";
import { agentFolder } from "../../base/home.js";
import { tracePath } from "../../base/paths.js";
import { isRedacted, redactText } from "../../base/secrets.js";
import { matchesAny } from "../../policy/constitution/patterns.js";
import { recordWritable } from "../../policy/constitution/store.js";
import { isImposed } from "../../policy/orders/governing.js";
import type { Quarantined, RunCloseFields } from "../../record/events.js";
import type { Boundary } from "../../sandbox/boundary/boundary.js";
import { renameCacheFolders } from "../../sandbox/boundary/caches.js";
import type { RunSpec } from "../../sandbox/boundary/model.js";
import { pathsChangedIn } from "../../sandbox/boundary/needs.js";
import { PrivateHome } from "../../sandbox/boundary/private-home.js";
import { cachesFolder } from "../../sandbox/boundary/tools.js";
import type { DraftOutcome } from "../../sandbox/draft/run.js";
import { GitGuard, listGuardTargets } from "../../sandbox/git/guard.js";
import { setSkipWorktree } from "../../sandbox/git/repository/tracked.js";
import { WrittenObjects } from "../../sandbox/git/written-objects.js";
import { EbpfObserver } from "../../sandbox/launcher/ebpf.js";
import { Sandbox } from "../../sandbox/launcher/launcher.js";
import { Limiter } from "../../sandbox/launcher/limits.js";
import { AgentSecretTracker } from "../../sandbox/masks/agent-secrets.js";
import { LiveMasks } from "../../sandbox/masks/live-masks.js";
import type { Change } from "../../sandbox/workspace/changes.js";
import { type CleanupResult, cleanUpAfter, removeCopies } from "../../sandbox/workspace/cleanup.js";
import { HeldFolders, relocate, relocateText, reverseMoves } from "../../sandbox/workspace/moves.js";
import { relocatePlan, relocateRun } from "../../sandbox/workspace/relocate-plan.js";
import { liveSweepPlans } from "../../sandbox/workspace/run-markers.js";
import type { AgentEndpointParts } from "../endpoints/sandbox-endpoints.js";
import { RetentionNote } from "../retention/notes.js";
import { buildQuarantineRecords, redactChanges, redactNames } from "../session/records.js";
import type { RunEnding, RunWriter } from "../session/run-writer.js";
import { RunDigest } from "./digest.js";
import { Recorder } from "./recorder.js";
import type { SnapshotRecorder } from "./snapshot.js";
import { Supervisor, type SupervisorServices } from "./supervisor.js";

/** How often the gate refused one tool under one rule. */
export interface RefusedTool {
  readonly tool: string;
  readonly rule: string;
  times: number;
}

/** What there is to tell the user about a confined run that has ended. */
export interface RunReport {
  readonly id: string;
  readonly closing: RunCloseFields;
  readonly durationMs: number;
  readonly digest: RunDigest;
  readonly refusedTools: ReadonlyMap<string, RefusedTool>;
  readonly quarantined: readonly Quarantined[];
  /** Set if the run worked on a draft. */
  readonly draft: DraftOutcome | undefined;
  /** Further messages for the user. */
  readonly notes: readonly string[];
  /** The environment variables that were withheld only because they look like secrets. */
  readonly withheld: readonly string[];
}

/** What a sandbox gets from its session. */
export interface SandboxParts extends SupervisorServices {
  /** For an MCP server, this is the server's own spec. */
  readonly spec: RunSpec;
  readonly command: readonly string[];
  readonly boundary: Boundary;
  readonly run: RunWriter;
  /** Gives the command pipes instead of the terminal. */
  readonly piped: boolean;
  /**
   * Set for the agent's own sandbox. An MCP server has no endpoints, and its end does not end the session.
   */
  readonly agent?: Pick<AgentEndpointParts, "services" | "interpretHook"> & {
    readonly refusedTools: RunReport["refusedTools"];
    /** Called once the opening record is sealed, before the command starts. */
    onOpened(): void;
    /** Seals whatever else must come before the closing record. */
    drain(): Promise<void>;
  };
  /** Receives the real name of a changed path that is recorded only in redacted form. */
  onRedactedChange(how: "changed" | "moved", path: string): void;
}

/**
 * One command in one sandbox, either the agent or one of its MCP servers: it builds the sandbox, runs it and
 * cleans up.
 */
export class SandboxedCommand {
  readonly boundary: Boundary;
  readonly #recorder: Recorder;
  readonly #guard: GitGuard;
  readonly #masks: LiveMasks;
  readonly #ownFiles: AgentSecretTracker;
  readonly #objects: WrittenObjects;
  readonly #folders: HeldFolders;
  readonly #digest = new RunDigest();
  #snapshot: SnapshotRecorder | undefined;
  #retention: RetentionNote | undefined;

  private constructor(
    private readonly parts: SandboxParts,
    private readonly limiter: Limiter,
    readonly sandbox: Sandbox,
    private readonly ebpf: EbpfObserver | undefined,
  ) {
    const { boundary, run, clock } = parts;
    this.boundary = boundary;
    const { area, repositories = [] } = boundary.survey.sweepPlan;
    this.#folders = new HeldFolders(
      area.roots,
      repositories.map(({ workTree }) => workTree),
    );
    this.#recorder = new Recorder(
      run,
      clock,
      () => sandbox.kill(), // Nothing may run unrecorded.
      (events) => {
        for (const [how, path] of events.flatMap(pathsChangedIn)) parts.onRedactedChange(how, path);
      },
    );
    this.#masks = new LiveMasks(sandbox.root, boundary.view, boundary.masks, boundary.git);
    this.#ownFiles = new AgentSecretTracker(boundary);
    this.#objects = new WrittenObjects(boundary.view, boundary.gitGuards.repositories);
    this.#guard = new GitGuard(
      sandbox.root,
      boundary.view,
      boundary.gitGuards,
      boundary.survey.sweepPlan,
      this.#masks,
    );
  }

  /**
   * Builds the sandbox without starting the command. The caller must call `release`, whatever happens next.
   */
  static async build(parts: SandboxParts): Promise<SandboxedCommand> {
    const { spec, boundary, run, agent, piped } = parts;
    const { limits, containment, record } = spec.constitution;
    const limiter = new Limiter(limits);
    let sandbox: Sandbox | undefined;
    try {
      sandbox = await Sandbox.build({
        command: spec.profile?.command ?? parts.command,
        environment: { ...boundary.environment, ...(agent && { LORICA_POLICY: run.identity.policy }) },
        directory: boundary.directory,
        mounts: boundary.view.mounts(),
        ...listGuardTargets(boundary.view, boundary.gitGuards, boundary.masks),
        guardsMounts: boundary.draft?.hasLayers ?? false,
        cgroups: limiter.cgroups,
        freezer: limiter.freezer,
        processes: limits.processes,
        freezeOnSevere: containment.mode === "enforce",
        lineage: containment.declared,
        piped,
      });
      const ebpf = record.reads ? await EbpfObserver.attach(sandbox, limiter.freezer) : undefined;
      return new SandboxedCommand(parts, limiter, sandbox, ebpf);
    } catch (error) {
      await sandbox?.destroy();
      limiter.release();
      boundary.release();
      removeCopies(boundary.survey.sweepPlan, liveSweepPlans(spec.home));
      throw error;
    }
  }

  /**
   * Seals the opening record, runs the command to its end, cleans up the workspace and seals the closing
   * record. Throws if the command never started, or if its records could not be written.
   */
  async run(snapshot?: SnapshotRecorder): Promise<RunReport> {
    this.#snapshot = snapshot;
    const { spec, boundary, run, ledger, levels, leaks, clock, note, agent } = this.parts;
    const supervisor = new Supervisor({
      spec,
      boundary,
      ledger,
      levels,
      leaks,
      clock,
      note,
      sandbox: this.sandbox,
      ebpf: this.ebpf,
      limiter: this.limiter,
      guard: this.#guard,
      masks: this.#masks,
      ownFiles: this.#ownFiles,
      objects: this.#objects,
      renewMark: () => this.#mark(),
      agent: agent && {
        services: agent.services,
        interpretHook: agent.interpretHook,
        run,
        onConversation: (id) => this.#retention?.addConversation(id),
      },
      record: {
        waitForCapacity: () => this.#recorder.waitForCapacity(),
        flush: () => this.#recorder.flush(),
        isBehind: () => this.#recorder.isBehind,
        add: (event) => {
          const redacted = redactNames(boundary.tools.markRegistry(event), boundary.secrets);
          if (pathsChangedIn(redacted).some(([, path]) => isRedacted(path)))
            for (const [how, path] of pathsChangedIn(event)) this.parts.onRedactedChange(how, path);
          this.#digest.noteEvent(redacted);
          this.#recorder.add(redacted, levels.level >= 1);
        },
      },
    });
    const open = async (): Promise<void> => {
      await this.#open();
      // The sandbox would go on writing there, but every protection that works by path would miss it.
      this.#folders.watch((loss) => {
        supervisor.abort(loss);
        this.#markQuietly();
      });
    };
    const ending = await supervisor.run(open).finally(() => this.#folders.stopWatching());
    snapshot?.noteEnd();
    const loss = this.#folders.describeLoss();
    return this.#close(loss && !ending.error ? { ...ending, error: loss } : ending);
  }

  /**
   * Destroys the sandbox. Resolves once the launcher has exited, so that the command can produce no more
   * output.
   */
  async release(): Promise<void> {
    await this.sandbox.destroy();
    this.ebpf?.release();
    this.limiter.release();
    this.#guard.release();
    this.#folders.release();
    this.boundary.release();
    // A run that was marked is cleaned up by `#close` or, after a failure, by the next session's recovery.
    if (!this.parts.run.wasMarked)
      removeCopies(this.boundary.survey.sweepPlan, liveSweepPlans(this.parts.spec.home));
  }

  #mark(): void {
    const sweep = relocatePlan(this.boundary.survey.sweepPlan, this.#folders.moves());
    this.parts.run.mark({ server: this.parts.spec.server?.name, sweep });
  }

  #markQuietly(): void {
    try {
      this.#mark();
    } catch {
      // The marker matters only if the warden dies before the clean-up, which follows at once.
    }
  }

  async #open(): Promise<void> {
    const { spec, command, run, agent, note } = this.parts;
    const { home, server, profile, constitution } = spec;
    const { view, survey, secrets, withheld, git, draft, masks } = this.boundary;
    const masked = [...view.masked, ...masks.drafted.map(({ path }) => path)];
    this.#digest.isImposed = isImposed(home, constitution);
    if (agent) PrivateHome.of(view)?.hold(this.sandbox.root);
    recordWritable(home, [...view.writable, ...view.drafted]);
    draft?.begin();
    this.#mark();
    if (agent && (profile || spec.snapshot)) this.#noteRetention();
    for (const file of setSkipWorktree(git, home, survey.sweepPlan.skipped ?? [], true))
      note(`git could not be told to ignore changes to ${file}, so it will show the file as modified`);
    await run.open({
      command,
      secrets,
      host: profile?.name,
      confinement: {
        checks: spec.checks,
        writable: view.writable,
        ...(this.ebpf && { readable: constitution.files.read.map((path) => tracePath(path).real) }),
        withheld,
        ...(masked.length > 0 && { masked }),
        ...(draft && { draft: { id: draft.id, roots: view.drafted } }),
        sandbox: {
          landlock: this.sandbox.landlockVersion,
          freezer: this.sandbox.freezer,
          ...this.limiter.methods,
          ...(this.ebpf && { ebpf: true }),
        },
        ...(this.#digest.isImposed && { imposed: true }),
        ...(server && { server: { name: server.name, of: run.sessionRunId } }),
      },
    });
    agent?.onOpened();
  }

  #noteRetention(): void {
    const { spec, run, note } = this.parts;
    const { home, agent, profile, constitution } = spec;
    const details = {
      id: run.identity.id,
      host: profile?.name,
      retentionMs: constitution.record.retentionMs,
    };
    this.#retention = new RetentionNote(agentFolder(home, agent), details, (error) =>
      note(`could not store the expiry time of this run's files: ${errorMessage(error)}`),
    );
  }

  #cleanUp(): CleanupResult & { readonly changes: Iterable<Change> } {
    const { home, agent } = this.parts.spec;
    const { id } = this.parts.run.identity;
    const { git, survey } = this.boundary;
    const { sweepPlan, before } = survey;
    const { changedPolicies } = this.#guard;
    const { untouched } = this.#guard.locked;
    const { isReachable } = this.boundary.gitGuards;
    const { renamed } = this.#masks;
    this.#ownFiles.finish();
    const moves = this.#folders.moves();
    const back = reverseMoves(moves);
    const cleaned = cleanUpAfter(
      relocateRun(
        { home, agent, id, git, sweepPlan, changedPolicies, untouched, isReachable, renamed },
        moves,
      ),
      (folder) => before.noteAfter(folder, relocate(folder.path, back), this.#snapshot?.isUnchanged(folder)),
    );
    const restored = new Set(cleaned.restored.map((path) => relocateText(path, back)));
    const notes =
      moves.length > 0 ? [`from the new place, pass --agent ${agent} to lorica log, diff and undo`] : [];
    return {
      ...cleaned,
      notes: [...cleaned.notes, ...notes],
      changes: before.changes(sweepPlan.area.roots, restored),
    };
  }

  async #close(ending: RunEnding): Promise<RunReport> {
    const { spec, boundary, run, ledger, agent } = this.parts;
    const durationMs = run.elapsedMs;
    this.#digest.discarded = PrivateHome.of(boundary.view)?.discard() ?? [];
    // Seal the last events first, because the clean-up can be slow. It must run even if the ledger or the
    // disk fails.
    const flushed = Promise.all([this.#recorder.flush(), agent?.drain()]);
    await flushed.catch(() => {});
    try {
      renameCacheFolders(cachesFolder(spec.home, spec.agent, spec.server?.name));
    } catch (error) {
      this.#cleanUp();
      throw error;
    }
    const { quarantined, changes, notes } = this.#cleanUp();
    await flushed;

    for (const path of quarantined.flatMap(({ path, movedTo = path }) => [path, movedTo]))
      if (redactText(path, boundary.secrets) !== path) this.parts.onRedactedChange("moved", path);
    for (const record of buildQuarantineRecords(run.identity, quarantined, boundary.secrets))
      await ledger.append(record);
    const draft = await boundary.draft?.finish(this.#objects);
    const all = redactChanges(concat(changes, draft?.changes ?? []), boundary.secrets);
    const changed = await this.#recorder.sealChanges(all, (change) => this.#digest.noteChange(change));
    for (const { workTree, made } of [
      ...(await this.#objects.findCommits(boundary.git)),
      ...(draft?.commits ?? []),
    ])
      await run.sealCommits(workTree, made, boundary.secrets);
    const closing = await run.close(ending, { changed, used: agent?.services.gate.used, durationMs });
    this.#retention?.end();
    run.unmark();
    return {
      id: run.identity.id,
      closing,
      durationMs,
      digest: this.#digest,
      refusedTools: agent?.refusedTools ?? new Map(),
      quarantined,
      draft: draft?.outcome,
      notes: [
        ...(draft?.notes ?? []),
        ...this.#guard.notes,
        ...this.#masks.notes,
        ...notes,
        ...this.#ownFiles.notes,
      ],
      withheld: boundary.withheld.filter((name) => !matchesAny(spec.constitution.environment.deny, name)),
    };
  }
}

function* concat<Item>(...parts: Iterable<Item>[]): Iterable<Item> {
  for (const part of parts) yield* part;
}
