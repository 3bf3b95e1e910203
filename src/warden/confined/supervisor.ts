import type { Clock } from "../../base/clock.js";
import { errorMessage } from "../../base/errors.js";
import type { AgentLedger } from "../../ledger/agent-ledger.js";
import type { ContainmentState, Level } from "../../policy/containment/levels.js";
import type { UntimedRunEvent } from "../../record/activity.js";
import type { Boundary } from "../../sandbox/boundary/boundary.js";
import type { RunSpec } from "../../sandbox/boundary/model.js";
import { NetworkAccess } from "../../sandbox/egress/access.js";
import type { NetworkRecorder } from "../../sandbox/egress/egress.js";
import { Egress } from "../../sandbox/egress/egress.js";
import type { LeakScanner } from "../../sandbox/egress/leaks.js";
import type { GitGuard } from "../../sandbox/git/guard.js";
import type { ChangeRefusal, ChangeRuling } from "../../sandbox/git/ruling.js";
import type { WrittenObjects } from "../../sandbox/git/written-objects.js";
import type { EbpfObserver, OpenCounts } from "../../sandbox/launcher/ebpf.js";
import { describeErrno } from "../../sandbox/launcher/failures.js";
import type { Sandbox } from "../../sandbox/launcher/launcher.js";
import type { Limiter } from "../../sandbox/launcher/limits.js";
import type { ChangeDecision, GuardedChange, Observation } from "../../sandbox/launcher/observation.js";
import { listProcesses, type SandboxProcess } from "../../sandbox/launcher/processes.js";
import type { AgentSecretTracker } from "../../sandbox/masks/agent-secrets.js";
import type { LiveMasks } from "../../sandbox/masks/live-masks.js";
import { type AgentEndpointParts, SandboxEndpoints } from "../endpoints/sandbox-endpoints.js";
import type { LevelControl, LevelListener } from "../level/model.js";
import { ENDED_BY_LORICA, type RunEnding } from "../session/run-writer.js";
import { AnomalyDetector, readPastPeaks } from "../watch/anomaly-detector.js";
import { classifyObservation } from "./observations.js";
import { ReadFilter } from "./read-filter.js";

const GRACE_MS = 2000;
const INSPECT_EVERY_MS = 1000;
const TERMINATED = "L5 terminate";

/** What all of a session's sandboxes share. */
export interface SupervisorServices {
  readonly ledger: AgentLedger;
  readonly levels: LevelControl;
  readonly leaks: LeakScanner;
  readonly clock: Clock;
  note(text: string): void;
}

interface SupervisorParts extends SupervisorServices {
  readonly spec: RunSpec;
  readonly sandbox: Sandbox;
  readonly ebpf: EbpfObserver | undefined;
  readonly limiter: Limiter;
  readonly boundary: Boundary;
  readonly guard: GitGuard;
  readonly masks: LiveMasks;
  readonly ownFiles: AgentSecretTracker;
  readonly objects: WrittenObjects;
  /** Rewrites the run's marker file, after a change in what must be cleaned up. */
  readonly renewMark: () => void;
  /** Undefined for an MCP server. */
  readonly agent: AgentEndpointParts | undefined;
  readonly record: {
    add(event: UntimedRunEvent): void;
    waitForCapacity(): Promise<void>;
    isBehind(): boolean;
    flush(): Promise<void>;
  };
}

/**
 * Supervises a sandbox while its command runs. It records what the kernel and the proxy observe, applies the
 * containment level, and kills the sandbox if a limit is reached or a protection fails.
 */
export class Supervisor implements LevelListener {
  readonly #detector: AnomalyDetector;
  readonly #access: NetworkAccess;
  readonly #egress: Egress;
  readonly #network: NetworkRecorder;
  /** Undefined for an MCP server. */
  readonly #endpoints: SandboxEndpoints | undefined;
  readonly #over = new AbortController();
  #ended: RunEnding | undefined;
  #level: Level = 0;
  #isRestrained = false;

  constructor(private readonly parts: SupervisorParts) {
    const { spec, sandbox, boundary, levels, leaks, clock, note, agent, record } = parts;
    const { network, credentials } = spec.constitution;
    this.#detector = new AnomalyDetector({ boundary, spec, findings: levels, leaks, clock, note });
    this.#access = new NetworkAccess(network, credentials, () => levels.level);
    const isBehind = (): boolean => record.isBehind() || this.#detector.losses.takingInventory !== undefined;
    this.#endpoints =
      agent &&
      new SandboxEndpoints({
        ...agent,
        levels,
        leaks,
        clock,
        sandbox,
        detector: this.#detector,
        isRecordBehind: isBehind,
      });
    this.#network = {
      // The kernel's reports arrive in batches. Wait for them, or a request could be recorded before the
      // program that made it.
      waitForCapacity: () => sandbox.sync().then(record.waitForCapacity),
      add: (event) => {
        record.add(event);
        this.#detector.noteNetwork(event);
      },
    };
    this.#egress = new Egress({
      access: this.#access,
      edge: sandbox.edge,
      record: this.#network,
      endpoints: this.#endpoints?.handlers ?? new Map(),
      leaks,
      ask: async (place) => (this.#endpoints ? this.#endpoints.askToConnect(place) : "a server cannot ask"),
      beforeConnect: (attempt, place) =>
        this.#detector.noteConnection(attempt, place, this.#access.isEssential(place)),
    });
  }

  /**
   * Calls `open` to seal the opening record, then runs the command until all its processes are gone. Throws
   * if it never started.
   */
  async run(open: () => Promise<void>): Promise<RunEnding> {
    const { sandbox, ebpf, limiter, boundary, levels, note } = this.parts;
    const stopListening = levels.addListener(this);
    try {
      if (levels.level >= 4) void this.enforce(levels.standing);
      await this.#egress.open();
      await this.#endpoints?.open(boundary.routes, this.#access, this.#network);
      await open();
      limiter.watch(sandbox.root, boundary.view.privateFolders, (limit) => this.#end({ limit }));
      boundary.tripwire.watch(sandbox.root, (path) =>
        this.abort(`${path} was replaced, and could no longer be kept out of reach`),
      );
      this.parts.masks.start({
        onExposed: (reason) => this.abort(reason),
        onAdded: (message) => {
          this.parts.renewMark();
          note(message);
        },
      });
      boundary.globWatch.start({
        sync: () => sandbox.sync(),
        onExposed: (path) =>
          this.abort(`${path} is denied, but was created from outside and cannot be hidden`),
        onError: (error) => this.abort(errorMessage(error)),
      });
      this.#inspectRegularly().catch((error) => this.#over.signal.aborted || this.abort(errorMessage(error)));
      const reading = ebpf && this.#recordReads(ebpf);
      const ending = await this.#runCommand();
      ebpf?.finish();
      const opens = await reading;
      try {
        this.#detector.inspect(undefined);
      } catch (error) {
        this.abort(errorMessage(error)); // The clean-up and the closing record must still follow.
      }
      const outOfMemory = limiter.outOfMemory
        ? ({ code: ENDED_BY_LORICA, limit: "memory" } as const)
        : undefined;
      return {
        ...(this.#ended ?? outOfMemory ?? ending),
        peaks: this.#detector.rates.peaks,
        ...(opens && { opens }),
      };
    } finally {
      this.#over.abort();
      stopListening();
      limiter.release();
      boundary.tripwire.release();
      this.parts.masks.release();
      boundary.globWatch.release();
      await this.#endpoints?.close();
      await this.#egress.close();
    }
  }

  async enforce({ level, cause }: ContainmentState): Promise<readonly SandboxProcess[]> {
    const { sandbox, spec } = this.parts;
    const wasFrozen = this.#level === 4;
    this.#level = level;
    // Thaw only when leaving L4. The sandbox's init may have frozen it for a severe call that is not yet
    // reported.
    if (level === 4 || (wasFrozen && level < 4)) sandbox.freeze(level === 4);
    this.#egress.restrict();
    const processes = level > 0 ? listProcesses(sandbox.root) : [];
    if (level === 5)
      this.#terminate(
        cause,
        wasFrozen ? undefined : this.#endpoints?.awaitPlea(),
        spec.constitution.containment.pleaMs,
      );
    this.#endpoints?.announce(level);
    await sandbox.sync();
    return processes;
  }

  flush(): Promise<void> {
    return this.parts.record.flush();
  }

  abort(error: string): void {
    this.#end({ error });
  }

  #terminate(terminated: string, plea: Promise<void> | undefined, pleaMs: number): void {
    const { sandbox } = this.parts;
    this.#ended = { code: ENDED_BY_LORICA, terminated };
    sandbox.restrain(); // Cutting the network would not stop an agent that is deleting files.
    if (!plea) sandbox.kill();
    else
      Promise.race([plea, this.#wait(pleaMs)]).then(
        () => sandbox.kill(),
        () => {},
      );
  }

  #end(cause: Omit<RunEnding, "code">): void {
    const { sandbox } = this.parts;
    const isFirst = !this.#ended;
    this.#ended ??= { code: ENDED_BY_LORICA, ...cause };
    if (cause.limit !== "time") sandbox.kill();
    else if (isFirst) {
      sandbox.signal("SIGTERM");
      this.#wait(GRACE_MS).then(
        () => sandbox.kill(),
        () => {},
      );
    }
  }

  #runCommand(): Promise<RunEnding> {
    return this.parts.sandbox
      .run({
        waitForCapacity: () => this.#detector.losses.takingInventory ?? this.parts.record.waitForCapacity(),
        pausesChanges: () => this.#detector.losses.needsPause(),
        observe: (observation) => this.#observe(observation),
        decide: (question) => this.#decide(question),
        connect: (attempt) => this.#egress.handleConnect(attempt),
        unanswered: (attempt) => this.#egress.noteUnanswered(attempt),
      })
      .then(
        ({ code, startErrno }) => ({ code, error: startErrno ? describeErrno(startErrno) : undefined }),
        (error) => ({ code: ENDED_BY_LORICA, error: errorMessage(error) }),
      );
  }

  /** Records the files that are read. Reads never lead to a finding, so the detector does not see them. */
  async #recordReads(ebpf: EbpfObserver): Promise<OpenCounts | undefined> {
    const { boundary, record } = this.parts;
    const reads = new ReadFilter(boundary.view);
    try {
      return await ebpf.run({
        waitForCapacity: record.waitForCapacity,
        observe: (open) => {
          const event = reads.toEvent(open);
          if (event) record.add(event);
        },
      });
    } catch (error) {
      this.abort(errorMessage(error));
      return undefined;
    } finally {
      ebpf.release();
    }
  }

  async #decide(question: GuardedChange): Promise<ChangeDecision> {
    const { decision, record } = await this.#rule(question);
    if (record !== "nothing") this.#observe(question.change, record);
    return decision;
  }

  async #rule(question: GuardedChange): Promise<ChangeRuling> {
    const { boundary, guard, sandbox } = this.parts;
    if (this.#ended?.terminated) return { decision: "EROFS", record: { refused: TERMINATED } };
    const inDraft = await boundary.draft?.decide(sandbox.root, question);
    if (inDraft) return { decision: inDraft };
    return guard.decide(question, (change) => {
      const { error, refused = error, needs, missing } = classifyObservation(change, boundary) ?? {};
      return refused ? { refused, needs, missing } : undefined;
    });
  }

  /**
   * Records an observation and passes it to the detector. `ruling` overrides what the mounts imply about a
   * change.
   */
  #observe(seen: Observation, ruling?: ChangeRefusal | "made"): void {
    const { boundary, record, note, guard } = this.parts;
    if (seen.kind === "exec") guard.noteExec(seen.pid);
    boundary.globWatch.observe(seen);
    this.parts.ownFiles.observe(seen);
    if (seen.kind === "restrained") this.#isRestrained = true;
    if (seen.kind === "stalled")
      note(
        `the warden did not answer for ${Math.round(seen.ms / 1000)} s, and the sandbox was frozen meanwhile`,
      );
    const classified = classifyObservation(seen, boundary);
    if (!classified) return;
    const isStopped =
      this.#isRestrained && ["exec", "write", "mkdir", "move", "remove"].includes(classified.op);
    const verdict = isStopped ? { refused: TERMINATED } : ruling;
    const { refused, error, needs, missing, ...attempt } = classified;
    const event = verdict ? { ...attempt, ...(verdict !== "made" && verdict) } : classified;
    record.add(event);
    if (!event.refused) this.parts.objects.observe(seen);
    this.#detector.observe(seen, event);
  }

  async #inspectRegularly(): Promise<never> {
    const { sandbox, ledger } = this.parts;
    await this.#wait(INSPECT_EVERY_MS);
    if (this.#endpoints) this.#detector.rates.learn(await readPastPeaks(ledger));
    for (;;) {
      this.#detector.inspect(sandbox.root);
      await this.#wait(INSPECT_EVERY_MS);
    }
  }

  /** Waits for `ms`. Rejects if the run ends first. */
  #wait(ms: number): Promise<void> {
    return this.parts.clock.sleep(ms, this.#over.signal);
  }
}
