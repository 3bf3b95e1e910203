import { randomUUID } from "node:crypto";
import { keepPolicy, noteWritable } from "../constitution/index.js";
import { errorMessage } from "../errors.js";
import { agentFolder } from "../home.js";
import { AgentLedger } from "../ledger/index.js";
import { Limiter, moveCachesAway, Sandbox } from "../sandbox/index.js";
import type { Quarantined } from "../workspace/index.js";
import { type Boundary, drawBoundary, type Setting } from "./boundary.js";
import { Digest } from "./digest.js";
import { markRun, unmarkRun } from "./marks.js";
import { Recorder } from "./recorder.js";
import { type Closing, quarantineRecords, type RunIdentity } from "./records.js";
import { recordedCommand, redactChanges, redactNames } from "./redaction.js";
import { type Ending, forwardSignals, supervise } from "./supervise.js";

export interface RunRequest extends Setting {
  readonly command: readonly string[];
  /** Hears what the user should know, before the command starts or after it has ended. */
  onNote(note: string): void;
}

export interface RunReport {
  readonly id: string;
  readonly closing: Closing;
  readonly durationMs: number;
  readonly digest: Digest;
  readonly quarantined: readonly Quarantined[];
  readonly withheld: readonly string[];
}

/** One supervised run. Throws if the command never started, or if its record could not be kept. */
export async function runConfined(request: RunRequest): Promise<RunReport> {
  const { home, agent, workspace, constitution, command } = request;
  const boundary = drawBoundary(request);
  for (const note of boundary.notes) request.onNote(note);

  const limiter = new Limiter(constitution.limits);
  const ledger = new AgentLedger({ home, agent });
  let sandbox: Sandbox | undefined;
  let stopForwarding: (() => void) | undefined;
  try {
    sandbox = await Sandbox.build({
      command,
      environment: boundary.environment,
      directory: workspace,
      mounts: boundary.view.mounts(),
      guarded: boundary.view.guarded,
      cgroups: limiter.cgroups,
      processes: constitution.limits.processes,
    });
    stopForwarding = forwardSignals(sandbox);
    return await new Run(request, boundary, sandbox, limiter, ledger).carryOut();
  } finally {
    await sandbox?.destroy();
    limiter.release();
    await ledger.close();
    stopForwarding?.();
  }
}

class Run {
  readonly #identity: RunIdentity;
  readonly #recorder: Recorder;
  readonly #digest = new Digest();

  constructor(
    private readonly request: RunRequest,
    private readonly boundary: Boundary,
    private readonly sandbox: Sandbox,
    private readonly limiter: Limiter,
    private readonly ledger: AgentLedger,
  ) {
    this.#identity = { id: randomUUID(), policy: keepPolicy(request.home, request.constitution) };
    this.#recorder = new Recorder(ledger, this.#identity, () => sandbox.kill()); // No record, no run.
  }

  async carryOut(): Promise<RunReport> {
    const { sandbox, limiter, boundary } = this;
    const ending = await supervise({
      sandbox,
      limiter,
      boundary,
      network: this.request.constitution.network,
      open: () => this.#open(),
      record: {
        room: () => this.#recorder.room(),
        add: (happening) => {
          const redacted = redactNames(happening, boundary.secrets);
          this.#digest.noteHappening(redacted);
          this.#recorder.add(redacted);
        },
      },
    });
    return this.#close(ending);
  }

  async #open(): Promise<void> {
    const { home, agent, workspace, command } = this.request;
    const { view, survey, secrets, withheld } = this.boundary;
    noteWritable(home, view.writable);
    const sandbox = { landlock: this.sandbox.landlockVersion, ...this.limiter.methods };
    markRun(home, { agent, run: this.#identity, sweep: survey.order });
    await this.#recorder.seal(
      {
        kind: "open",
        command: recordedCommand(command, secrets),
        workspace,
        writable: view.writable,
        withheld,
        sandbox,
      },
      { source: "operator", status: "pending", summary: "run opened" },
    );
  }

  async #close(ending: Ending): Promise<RunReport> {
    const durationMs = this.#recorder.elapsedMs;
    // The last events must not wait for a long sweep, nor may a failing ledger keep it from happening.
    const flushed = this.#recorder.flush();
    await flushed.catch(() => {});
    moveCachesAway(agentFolder(this.request.home, this.request.agent));
    const { quarantined, changes } = this.boundary.survey.conclude();
    await flushed;

    for (const record of quarantineRecords(this.#identity, quarantined)) await this.ledger.append(record);
    const changed = await this.#recorder.sealChanges(
      redactChanges(changes, this.boundary.secrets),
      (change) => this.#digest.noteChange(change),
    );
    const closing: Closing = { kind: "close", ...ending, changed };
    const summary = ending.limit
      ? `run ended at its ${ending.limit} limit`
      : `run closed with exit code ${ending.code}`;
    await this.#recorder.seal(closing, {
      source: "kernel",
      status: ending.code === 0 ? "success" : "failure",
      summary,
      durationMs,
    });
    unmarkRun(this.request.home, this.#identity.id);
    await this.ledger
      .checkpointTo("keep")
      .catch((error) => this.request.onNote(`no checkpoint was made: ${errorMessage(error)}`));
    return {
      id: this.#identity.id,
      closing,
      durationMs,
      digest: this.#digest,
      quarantined,
      withheld: this.boundary.withheld,
    };
  }
}
