// Connects the parts that a warden needs for one agent, and starts and stops them in the right order.
// No part receives the session itself, only the few things that it uses.
import { setImmediate as nextTurn } from "node:timers/promises";
import type { Clock } from "../../base/clock.js";
import { errorCode, errorMessage } from "../../base/errors.js";
import { agentFolder } from "../../base/home.js";
import type { AgentLedger } from "../../ledger/agent-ledger.js";
import { LedgerFollower } from "../../ledger/follower.js";
import { SideStore } from "../../ledger/side-store.js";
import { storePolicy } from "../../policy/constitution/store.js";
import { decode, requireAs } from "../../record/decode.js";
import type { RunCloseFields } from "../../record/events.js";
import type { Boundary } from "../../sandbox/boundary/boundary.js";
import type { RunSpec } from "../../sandbox/boundary/model.js";
import { createExposure } from "../../sandbox/boundary/trusted-programs.js";
import type { DraftRun } from "../../sandbox/draft/run.js";
import { LeakScanner } from "../../sandbox/egress/leaks.js";
import type { RefusedTool, SandboxedCommand, SandboxParts } from "../confined/sandboxed-command.js";
import { Gate } from "../gate/gate.js";
import type { CallFacts } from "../gate/records.js";
import { readGateState } from "../gate/resume.js";
import type { HookInterpreter } from "../hooks/model.js";
import { LevelEnforcer } from "../level/enforcer.js";
import type { FindingSink, LevelView } from "../level/model.js";
import { Notifier } from "../level/notifier.js";
import { holdFiles } from "../level/tracker.js";
import { expireRunFiles } from "../retention/expiry.js";
import type { McpServers } from "../tools/mcp-servers.js";
import { SessionTools } from "../tools/session-tools.js";
import { ChainMonitor } from "../watch/chain-monitor.js";
import type { AgentServices } from "./agent-services.js";
import { ENDED_BY_LORICA, type RunEnding, RunWriter } from "./run-writer.js";

const REFUSED_TOOLS_MAX = 100;

/** The signals that ask an unconfined session to end. */
export const ENDING_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

export interface SandboxOptions {
  /** Whether the caller will take a snapshot. Destroying files that it holds is then no mass change. */
  readonly snapshot: boolean;
  /** Lets the agent work on a draft instead of the project. The caller must `close` it. */
  readonly draft?: DraftRun | undefined;
  /** Gives the command pipes instead of the terminal. */
  readonly piped: boolean;
  /** Answers the hooks of a coding agent inside the sandbox. */
  readonly interpretHook?: HookInterpreter | undefined;
  readonly onRedactedChange: SandboxParts["onRedactedChange"];
}

interface SessionParts {
  readonly id: string;
  readonly spec: RunSpec;
  /** The session closes it. */
  readonly ledger: AgentLedger;
  readonly servers: McpServers;
  /** `boundary` and `sandbox` are set if the agent is confined. */
  readonly boundary: Boundary | undefined;
  readonly sandbox: SandboxOptions | undefined;
  readonly secrets: readonly string[];
  readonly clock: Clock;
  onNote(note: string): void;
}

/** One process's supervision of one agent and its MCP servers. Get one from `openSession`. */
export class Session {
  readonly services: AgentServices;
  readonly levels: LevelView & FindingSink;
  readonly run: RunWriter;
  /**
   * Resolves if Lorica itself ends the run: at L5, or when the ledger fails. An unconfined run's owner must
   * then call `end`.
   */
  readonly aborted: Promise<RunEnding>;
  /** The agent's sandbox, if it has one. */
  sandbox: SandboxedCommand | undefined;
  readonly #follower: LedgerFollower;
  readonly #notifier: Notifier;
  readonly #enforcer: LevelEnforcer;
  readonly #leaks: LeakScanner;
  readonly #tools: SessionTools;
  readonly #chainMonitor: ChainMonitor;
  readonly #refusedTools = new Map<string, RefusedTool>();
  #isSharedRunLive = false;
  #closed: Promise<void> | undefined;

  constructor(private readonly parts: SessionParts) {
    const { spec, ledger, servers, boundary, secrets, clock, onNote: note } = parts;
    const { home, agent, workspace, constitution } = spec;
    const exposure = createExposure(
      home,
      boundary ? [...boundary.view.writable, ...boundary.view.drafted] : [],
      constitution,
    );
    const notifier = new Notifier(constitution.approvals, exposure, { agent, run: parts.id }, note);
    const session = {
      id: parts.id,
      policy: storePolicy(home, constitution),
      confined: boundary !== undefined,
    };
    const texts = new SideStore(agentFolder(home, agent));
    const follower = new LedgerFollower(ledger, clock, holdFiles(home));
    const run = new RunWriter({
      identity: session,
      spec,
      ledger,
      texts,
      clock,
      level: () => enforcer.level,
    });

    const enforcer: LevelEnforcer = new LevelEnforcer({
      spec,
      ledger,
      follower,
      clock,
      run,
      secrets,
      notifier,
      note,
    });
    const leaks = new LeakScanner(boundary?.decoySecret, (where) =>
      enforcer.report("decoy-sent", `a decoy credential in ${where}`, "proxy"),
    );
    const level = () => enforcer.level;
    // In a draft, a path's links are the draft's, and not the project's.
    const locate = (path: string): string =>
      boundary?.view.isDrafted(path) && this.sandbox ? this.sandbox.sandbox.root + path : path;
    const gate = new Gate({
      locate,
      home,
      agent,
      workspace,
      constitution,
      session,
      ledger,
      follower,
      clock,
      texts,
      secrets,
      level,
      screen: (content) => {
        const reason = leaks.refusal(content, "a call");
        return reason ? { decision: "deny", rule: "decoy", reason } : undefined;
      },
      onHeld: (held, reason) => notifier.announceHeldCall(held, reason),
      onDenied: (call, rule) => this.#countDenial(call, rule),
      onFailure: (error) => enforcer.abortUnrecorded(error),
    });
    const tools = new SessionTools({
      spec,
      session,
      ledger,
      follower,
      gate,
      exposure,
      secrets,
      notifier,
      level,
      note,
      serverSecrets: servers.secrets,
      serverAddresses: () =>
        servers.addresses({
          secrets,
          clock,
          note,
          buildSandbox: (server) => this.#buildSandbox({ ...server, run: run.forServer(), piped: true }),
        }),
    });

    this.aborted = new Promise((end) => {
      enforcer.addListener({
        abort: (error) => end({ code: ENDED_BY_LORICA, error }),
        enforce: async ({ level, cause }) => {
          if (level >= 2) gate.revokeGrantsBelow(level);
          follower.wake(); // Held calls check the level when they wake.
          tools.restrict();
          if (level === 5) end({ code: ENDED_BY_LORICA, terminated: cause });
          return [];
        },
      });
    });
    this.services = {
      spec,
      session,
      secrets,
      ledger,
      texts,
      gate,
      locate,
      note,
      memory: () => tools.memory(),
      memoryTools: () => tools.memoryTools(),
      gateway: () => tools.gateway(),
      screen: (text) => tools.screen(text),
    };
    this.levels = enforcer;
    this.run = run;
    this.#follower = follower;
    this.#notifier = notifier;
    this.#enforcer = enforcer;
    this.#leaks = leaks;
    this.#tools = tools;
    this.#chainMonitor = new ChainMonitor(ledger, spec, (fault) => enforcer.abort(fault));
  }

  /** Starts a confined run as far as building its sandbox. Only `openSession` calls this. */
  async buildSandbox(command: readonly string[], boundary: Boundary): Promise<void> {
    const { spec, sandbox } = this.parts;
    const admitted = nextTurn().then(() => this.#admit()); // The ledger opens while the launcher works.
    const settled = admitted.catch(() => {}); // A failure is thrown below.
    this.sandbox = await this.#buildSandbox({
      spec,
      command,
      boundary,
      run: this.run,
      piped: sandbox?.piped ?? false,
      agent: {
        services: this.services,
        interpretHook: sandbox?.interpretHook,
        refusedTools: this.#refusedTools,
        onOpened: () => this.#follow(),
        drain: () => this.#drain(),
      },
    }).finally(() => settled);
    await admitted;
  }

  /** Starts an unconfined run. Only `openSession` calls this. */
  async startRun(command: readonly string[], host: string | undefined): Promise<void> {
    await this.#admit();
    this.run.mark();
    await this.run.open({ command, secrets: this.parts.secrets, host });
    this.#follow();
  }

  /**
   * Joins an unconfined run that several processes share, and opens it if this is the first. A contained
   * agent may join, because its results must still be recorded; the gate refuses its calls. Only
   * `openSession` calls this.
   */
  async joinRun(command: readonly string[], host: string | undefined): Promise<void> {
    const { id, spec, ledger, secrets } = this.parts;
    await this.#load();
    const record =
      (await ledger.newest({ id })) ??
      (await this.run.open({ command, secrets, host }).catch(async (error) => {
        const opening = errorCode(error) === "RECORD_DUPLICATE" && (await ledger.newest({ id }));
        if (!opening) throw error;
        return opening; // Another process opened the run first.
      }));
    const opening = requireAs(record, "run/open");
    this.run.resume(opening.timeMs);
    this.services.gate.resume(await readGateState(ledger, spec.home, opening, spec.constitution));
  }

  /** Marks a shared run as live until this session closes, so that operators can find it and contain it. */
  keepSharedRunLive(): void {
    if (this.#isSharedRunLive) return;
    this.#isSharedRunLive = true;
    this.run.mark({ name: `${this.run.identity.id}.${process.pid}` });
    this.#follow();
  }

  /**
   * Ends an unconfined run with its closing record and a checkpoint, and closes the session. A sandbox ends
   * its own run.
   */
  async end(ending: RunEnding): Promise<RunCloseFields> {
    try {
      await this.#drain();
      const closing = await this.run.close(ending, { used: this.services.gate.used });
      await this.checkpoint();
      this.run.unmark();
      return closing;
    } finally {
      await this.close();
    }
  }

  /** Makes a checkpoint. The records are durable without one, so a failure is only a note. */
  async checkpoint(): Promise<void> {
    await this.parts.ledger
      .checkpointTo("keep")
      .catch((error) => this.parts.onNote(`no checkpoint was made: ${errorMessage(error)}`));
  }

  /** Releases everything, without writing a closing record. It is safe to call more than once. */
  close(): Promise<void> {
    this.#closed ??= Promise.all([this.sandbox?.release(), this.#closeStores()]).then(() => {
      if (this.#isSharedRunLive) this.run.unmark();
    });
    return this.#closed;
  }

  async #closeStores(): Promise<void> {
    await this.#drain().catch(() => {}); // If the run reached its end, this failure was thrown there.
    await this.#notifier.close();
    this.services.texts.close();
    await this.parts.ledger.close();
  }

  /** Reads the agent's level, and erases the stored text, conversations and snapshots that have expired. */
  async #load(): Promise<void> {
    const { spec, ledger, onNote } = this.parts;
    await this.#enforcer.load();
    await this.services.texts.purgeExpired();
    await expireRunFiles(spec.home, spec.agent, {
      retentionMs: spec.constitution.record.retentionMs,
      lastSeenMs: async (session) => {
        const record = await ledger.newest({ session });
        return record && decode(record).timeMs;
      },
      warn: onNote,
    }).catch((error) =>
      onNote(`conversations or snapshots that have expired could not be removed: ${errorMessage(error)}`),
    );
  }

  async #admit(): Promise<void> {
    await this.#load();
    this.#enforcer.requireStartAllowed();
  }

  /**
   * Starts reacting to operators, the fleet and time. That may seal records, so the opening record must
   * exist.
   */
  #follow(): void {
    this.#enforcer.follow();
    this.#chainMonitor.start(this.#follower);
  }

  /**
   * Stops the servers and the calls in progress, and seals every record that must precede the closing one.
   */
  async #drain(): Promise<void> {
    const verified = this.#chainMonitor.stop();
    try {
      await this.#tools.closeGateway().finally(() => this.services.gate.close());
      await this.#tools.closeMemory();
    } finally {
      this.#follower.close();
    }
    await Promise.all([this.#enforcer.settled(), verified]);
  }

  /** Builds a sandbox for the agent or for one of its servers. All of them share the ledger and the level. */
  async #buildSandbox(
    own: Pick<SandboxParts, "spec" | "command" | "boundary" | "run" | "piped" | "agent">,
  ): Promise<SandboxedCommand> {
    const { ledger, clock, sandbox, onNote: note } = this.parts;
    const { SandboxedCommand } = await import("../confined/sandboxed-command.js");
    return SandboxedCommand.build({
      ...own,
      ledger,
      clock,
      note,
      levels: this.#enforcer,
      leaks: this.#leaks,
      onRedactedChange: sandbox?.onRedactedChange ?? (() => {}),
    });
  }

  #countDenial({ source, tool, target }: CallFacts, rule: string): void {
    if (source === "proxy" && tool === "lorica__connect") return; // It is already recorded as a refused connection.
    const key = `${tool} ${rule}`;
    const known = this.#refusedTools.get(key);
    if (known) known.times++;
    else if (this.#refusedTools.size < REFUSED_TOOLS_MAX)
      this.#refusedTools.set(key, { tool, rule, times: 1 });
    if (target === undefined) this.#enforcer.noteDenial(); // Model clients retry automatically, which is not hammering.
  }
}
