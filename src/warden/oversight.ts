import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { errorCode, errorMessage, LoricaError } from "../base/errors.js";
import { agentFolder, memoryFolder } from "../base/home.js";
import { redactText } from "../base/secrets.js";
import { AgentLedger } from "../ledger/agent-ledger.js";
import { Rereader } from "../ledger/rereader.js";
import { SideStore } from "../ledger/side-store.js";
import { keepPolicy } from "../policy/constitution/store.js";
import { Tally } from "../policy/containment/rates.js";
import type { FindingKind, Level, Standing } from "../policy/containment/standing.js";
import { callName } from "../record/calls.js";
import { decode } from "../record/decode.js";
import type { Session } from "../record/envelope.js";
import { levelName } from "../record/events.js";
import type { Setting } from "../sandbox/boundary/model.js";
import type { Exposure } from "../sandbox/boundary/unconfined.js";
import { Access, placeOf } from "../sandbox/egress/access.js";
import { LeakScanner } from "../sandbox/egress/leaks.js";
import type { Process } from "../sandbox/launcher/processes.js";
import type { HeldCall } from "./gate/approvals.js";
import { Gate } from "./gate/gate.js";
import type { Gateway, OwnTool } from "./gate/mcp/gateway.js";
import type { Address } from "./gate/mcp/upstream.js";
import type { HookInterpreter } from "./hooks/desk.js";
import { type FindingSource, LevelKeeper } from "./level/tracker.js";
import { Notifier } from "./level/notifier.js";
import { finallyTerminated } from "./level/standing.js";
import type { MemoryAccess } from "./tools/memory-access.js";
import { RunWriter } from "./records.js";
import { expireRunFiles } from "./retention/expiry.js";
import type { Alarm } from "./watch/anomaly-detector.js";

export interface SessionSetting extends Setting {
  readonly interpretHook?: HookInterpreter | undefined;
}

const HAMMERING_DENIALS = 20;
const HAMMERING_MS = 60_000;
const REFUSED_TOOLS_MAX = 100;
const DETAIL_CHARACTERS_MAX = 500;
// About one part in a hundred of a core.
const REREAD_EVERY_MS = 500;
const REREAD_FOR_MS = 5;

export interface OversightParts {
  readonly setting: SessionSetting;
  /** The id of a run that several processes keep in turn. */
  readonly run?: string | undefined;
  readonly confined: boolean;
  readonly secrets: readonly string[];
  readonly decoySecret: string | undefined;
  readonly exposure: Exposure;
  readonly servers: {
    readonly secrets: readonly string[];
    addresses(oversight: Oversight): Record<string, Address>;
  };
  /** Hears what the user should know. */
  onNote(note: string): void;
}

/** Something that must follow the agent's level, and end if the record cannot be kept. */
export interface Ward {
  /** Resolves, once the level is in force, to what is running. */
  enforce(standing: Standing): Promise<readonly Process[]>;
  abort(error: string): void;
  flush?(): Promise<void>;
}

/** What one warden holds for an agent and its servers together: the chain, the level, the gate and the operator's ear. */
export class Oversight implements Alarm {
  /** Hears the host's id for the conversation, at each of its hooks. */
  onConversation: ((id: string) => void) | undefined;
  /** Hears the true name of a path that the run or a server changed, when the record gets a redacted one. */
  onRedactedChange: ((how: "changed" | "moved", path: string) => void) | undefined;
  readonly setting: SessionSetting;
  readonly session: Session;
  readonly secrets: readonly string[];
  readonly ledger: AgentLedger;
  readonly texts: SideStore;
  readonly writer: RunWriter;
  readonly gate: Gate;
  readonly leaks: LeakScanner;
  readonly wards = new Set<Ward>();
  /** How often each was refused, for the summary of a run. */
  readonly refusedTools = new Map<string, { tool: string; rule: string; times: number }>();
  readonly note: (text: string) => void;
  readonly #keeper: LevelKeeper;
  readonly #notifier: Notifier;
  readonly #denials = new Tally(HAMMERING_DENIALS, HAMMERING_MS);
  #gateway: Promise<Gateway> | undefined;
  #memory: Promise<MemoryAccess> | undefined;
  #memoryTools: Promise<OwnTool[]> | undefined;
  #enforcing: Promise<unknown> = Promise.resolve();
  #rereading: Promise<unknown> = Promise.resolve();
  #rereadTimer: NodeJS.Timeout | undefined;
  #announced: Level = 0;

  constructor(private readonly parts: OversightParts) {
    const { home, agent, constitution } = parts.setting;
    ({ setting: this.setting, secrets: this.secrets, onNote: this.note } = parts);
    this.#notifier = new Notifier(constitution.approvals, parts.exposure, this.note);
    this.session = {
      id: parts.run ?? randomUUID(),
      policy: keepPolicy(home, constitution),
      confined: parts.confined,
    };
    this.ledger = new AgentLedger({ home, agent });
    this.texts = new SideStore(agentFolder(home, agent));
    this.writer = this.writerFor(this.session);
    this.leaks = new LeakScanner(parts.decoySecret, (where) =>
      this.report("decoy-sent", `a decoy credential in ${where}`, "proxy"),
    );
    const onFailure = (error: unknown): void =>
      this.#abort(`the record could not be kept: ${errorMessage(error)}`);
    this.#keeper = new LevelKeeper(this.ledger, this.setting, this.session, constitution.containment, {
      keepFreeText: (event) => this.writer.keepFreeText(event),
      sealEvidence: () => Promise.all(Array.from(this.wards, (ward) => ward.flush?.())),
      onLevel: (standing) => this.#enforce(standing),
      onReport: ({ level, cause }) =>
        this.note(`would be ${levelName(level)} (${cause}); this run only reports`),
      onFailure,
    });
    this.gate = new Gate({
      ...this.setting,
      session: this.session,
      ledger: this.ledger,
      texts: this.texts,
      secrets: this.secrets,
      level: () => this.level,
      screen: (content) => {
        const reason = this.leaks.refusal(content, "a call");
        return reason ? { decision: "deny", rule: "decoy", reason } : undefined;
      },
      onHeld: (held, reason) => this.#tellOfHeld(held, reason),
      onDenied: ({ source, tool }, rule) => {
        if (source === "proxy" && tool === "lorica__connect") return; // The network's own record tells of it.
        const key = `${tool} ${rule}`;
        const known = this.refusedTools.get(key);
        if (known) known.times++;
        else if (this.refusedTools.size < REFUSED_TOOLS_MAX)
          this.refusedTools.set(key, { tool, rule, times: 1 });
        if (source !== "proxy") this.noteDenial(); // A model's client retries by itself, and that is ordinary.
      },
      onFailure,
    });
  }

  get standing(): Standing {
    return this.#keeper.standing;
  }

  get level(): Level {
    return this.#keeper.level;
  }

  /** Set if it is the fleet that holds the agent where it is. */
  get #fleetsCure(): string | undefined {
    const { level, cure } = this.#keeper.hold;
    return level > 0 && level === this.level ? cure : undefined;
  }

  /** Reads the agent's level, and erases the kept text, conversations and snapshots whose time is up. */
  async load(): Promise<void> {
    await this.#keeper.load();
    this.#announced = this.level;
    await this.texts.purgeExpired();
    const { home, agent, constitution } = this.setting;
    await expireRunFiles(home, agent, {
      retentionMs: constitution.record.retentionMs,
      lastSeenMs: async (session) => {
        const record = await this.ledger.newest({ session });
        return record && decode(record).timeMs;
      },
      warn: (message) => this.note(message),
    }).catch((error) =>
      this.note(`conversations or snapshots that have expired could not be removed: ${errorMessage(error)}`),
    );
  }

  /** Throws if the agent's level does not let it start. */
  async admit(): Promise<void> {
    await this.load();
    const { level, cause, final } = this.standing;
    const release = `lorica release --agent ${this.setting.agent}`;
    if (final) throw finallyTerminated(this.standing);
    if (level >= 4)
      throw new LoricaError(
        "AGENT_CONTAINED",
        `this agent is at ${levelName(level)} (${cause})`,
        this.#fleetsCure ?? `read \`lorica log\`, then: ${release}`,
      );
    if (level > 0)
      this.note(
        `this agent starts at ${levelName(level)} (${cause}); ${this.#fleetsCure ?? `to lift that: ${release}`}`,
      );
  }

  /** Call it once the opening record is sealed. */
  watch(): void {
    this.#keeper.watch();
    const rereader = new Rereader(this.ledger, this.setting);
    this.#rereadTimer = setTimeout(() => {
      this.#rereading = rereader
        .step(REREAD_FOR_MS)
        .catch((error) => (errorCode(error) === "LEDGER_STORAGE" ? undefined : errorMessage(error))) // Writing would fail too.
        .then((fault) =>
          fault ? this.#abort(`the chain no longer verifies: ${fault}`) : this.#rereadTimer?.refresh(),
        );
    }, REREAD_EVERY_MS);
  }

  /** For this run, or for one of its servers. */
  writerFor(run: Session): RunWriter {
    return new RunWriter(this.ledger, this.texts, run, this.setting.constitution.record.retentionMs);
  }

  report(kind: FindingKind, detail: string, source: FindingSource, command?: readonly string[]): void {
    this.#keeper.report(
      { kind, detail: redactText(detail, this.secrets).slice(0, DETAIL_CHARACTERS_MAX) },
      source,
      command,
    );
  }

  noteDenial(): void {
    if (this.level >= 2 && this.#fleetsCure) return; // Being held, perhaps by an outage, is no fault of the agent's.
    if (this.#denials.add(Symbol(), performance.now()))
      this.report("hammering", `${HAMMERING_DENIALS} refused calls or messages within a minute`, "gateway");
  }

  filePlea(text: string): Promise<unknown> {
    return this.writer.seal(
      { kind: "run/plea", freeText: { plea: redactText(text, this.secrets) } },
      { source: "claim", status: "success", summary: "the agent's plea" },
    );
  }

  /** Loaded when first needed. */
  memory(): Promise<MemoryAccess> {
    this.#memory ??= import("./tools/memory-access.js").then(
      ({ MemoryAccess }) => new MemoryAccess(this.setting, this.session, this.parts.exposure),
    );
    return this.#memory;
  }

  /** Why a model should not read a text, if it should not. */
  async screen(text: () => string): Promise<string | undefined> {
    const { home, agent } = this.setting;
    return existsSync(memoryFolder(home, agent)) ? (await this.memory()).screen(text) : undefined;
  }

  memoryTools(): Promise<OwnTool[]> {
    this.#memoryTools ??= Promise.all([import("./tools/memory-tools.js"), this.memory()]).then(
      ([{ memoryTools }, memory]) => memoryTools(memory),
    );
    return this.#memoryTools;
  }

  /** Started when first needed. */
  gateway(): Promise<Gateway> {
    const { constitution, agent } = this.setting;
    const access = new Access(constitution.network, {}, () => this.level);
    this.#gateway ??= Promise.all([import("./gate/mcp/gateway.js"), this.memoryTools()]).then(
      ([{ Gateway }, own]) =>
        new Gateway({
          gate: this.gate,
          ledger: this.ledger,
          session: this.session,
          own,
          servers: this.parts.servers.addresses(this),
          denied: constitution.tools.deny,
          guarded: [...constitution.tools.ask, ...constitution.tools.deny],
          secrets: this.parts.servers.secrets,
          screen: (text) => this.screen(text),
          isReachable: (server) => {
            const url = constitution.servers[server]?.url;
            return url ? !access.containment(placeOf(url)) : this.level < 3;
          },
          onHeld: (pins) => {
            const tools = pins.map(({ tool }) => tool);
            const text = `server ${pins[0]?.server} has new or changed tools, which are held; review with: lorica mcp accept --agent ${agent}`;
            this.#notify({ event: "tool-changed", text, tools });
          },
          onTrouble: (message) => this.note(redactText(message, this.secrets)),
        }),
    );
    return this.#gateway;
  }

  /** Ends the servers and the calls under way, and seals all that is still owed. */
  async conclude(): Promise<void> {
    clearTimeout(this.#rereadTimer);
    this.#rereadTimer = undefined;
    await (await this.#gateway)?.close();
    await this.gate.close();
    await (await this.#memory)?.close();
    await this.#keeper.close();
    await Promise.all([this.#enforcing, this.#rereading]);
  }

  /** The records are durable without one, so a failure is only told. */
  async checkpoint(): Promise<void> {
    await this.ledger
      .checkpointTo("keep")
      .catch((error) => this.note(`no checkpoint was made: ${errorMessage(error)}`));
  }

  async close(): Promise<void> {
    await this.conclude().catch(() => {}); // The run has reported it, if it got that far.
    await this.#notifier.close();
    this.texts.close();
    await this.ledger.close();
  }

  #enforce(standing: Standing): void {
    const { level, cause } = standing;
    const inForce = Promise.all(Array.from(this.wards, (ward) => ward.enforce(standing)));
    if (level >= 2) this.gate.revokeGrantsBelow(level);
    this.#gateway?.then(
      (gateway) => gateway.restrict(),
      () => {},
    );
    const report = {
      source: "kernel",
      status: "success",
      summary: `${levelName(level)} is in force`,
    } as const;
    this.#enforcing = Promise.all([inForce, this.#keeper.settled(), this.#enforcing])
      .then(([processes]) =>
        this.writer.seal(
          { kind: "run/level", level, cause, freeText: { processes: processes.flat() } },
          report,
        ),
      )
      .catch((error) => this.#abort(`the record could not be kept: ${errorMessage(error)}`));

    if (level === this.#announced) return;
    this.#announced = level;
    const { agent } = this.setting;
    const cure =
      this.#fleetsCure ??
      `from another terminal: lorica release --agent ${agent}, or lorica contain 5 --agent ${agent}`;
    const next = level === 3 || level === 4 ? `; ${cure}` : "";
    this.note(`${levelName(level)} (${cause})${next}`);
    this.#notifier.send({
      event: "level",
      text: `Agent ${agent} is at ${levelName(level)}`,
      agent,
      run: this.session.id,
      level,
      cause,
    });
  }

  #tellOfHeld(held: HeldCall, reason: string): void {
    const { record, tool, target, source, rule } = held;
    const id = record.id.slice(0, 8);
    // A name that the agent chose could be a link.
    const name = /^[\w-]+$/.test(callName(held)) ? tool : target ? "a connection" : "a call";
    const text = `${name} waits for approval: lorica approve ${id}, or lorica deny ${id}`;
    const expires = new Date(held.expiresMs).toISOString();
    this.#notify({ event: "approval", text, call: record.id, tool, target, source, rule, reason, expires });
  }

  #notify(notice: Parameters<Notifier["send"]>[0]): void {
    this.note(notice.text);
    this.#notifier.send({ ...notice, agent: this.setting.agent, run: this.session.id });
  }

  #abort(error: string): void {
    for (const ward of this.wards) ward.abort(error);
  }
}
