// Puts the agent's containment level into effect. `LevelTracker` decides what the level is.
import { errorMessage, LoricaError } from "../../base/errors.js";
import { redactText } from "../../base/secrets.js";
import { DistinctCounter } from "../../policy/containment/counters.js";
import type { ContainmentState, FindingKind, Level } from "../../policy/containment/levels.js";
import { levelName } from "../../record/events.js";
import type { RunWriter } from "../session/run-writer.js";
import type { FindingSource, LevelControl, LevelListener } from "./model.js";
import type { Notifier } from "./notifier.js";
import { permanentTerminationError } from "./state.js";
import { LevelTracker, type TrackerParts } from "./tracker.js";

const HAMMERING_DENIALS = 20;
const HAMMERING_MS = 60_000;
const DETAIL_CHARACTERS_MAX = 500;

interface EnforcerParts extends TrackerParts {
  readonly run: Pick<RunWriter, "identity" | "keepFreeText" | "seal">;
  readonly secrets: readonly string[];
  readonly notifier: Pick<Notifier, "send">;
  note(text: string): void;
}

/**
 * Passes each change of level to its listeners, seals a record once all of them have applied it, and tells
 * the operator.
 */
export class LevelEnforcer implements LevelControl {
  readonly #tracker: LevelTracker;
  readonly #listeners = new Set<LevelListener>();
  readonly #denials = new DistinctCounter(HAMMERING_DENIALS, HAMMERING_MS);
  #enforcing: Promise<unknown> = Promise.resolve();
  #announcedLevel: Level = 0;

  constructor(private readonly parts: EnforcerParts) {
    this.#tracker = new LevelTracker(parts, {
      sealEvidence: () => Promise.all(Array.from(this.#listeners, (listener) => listener.flush?.())),
      onLevel: (state) => this.#enforce(state),
      onReportOnly: ({ level, cause }) =>
        parts.note(`would be ${levelName(level)} (${cause}); this run only reports`),
      onFailure: (error) => this.abortUnrecorded(error),
    });
  }

  get standing(): ContainmentState {
    return this.#tracker.standing;
  }

  get level(): Level {
    return this.#tracker.level;
  }

  /** How to lift the fleet's hold, if that is what keeps the agent at its level. */
  get #fleetHint(): string | undefined {
    const { level, remedy } = this.#tracker.hold;
    return level > 0 && level === this.level ? remedy : undefined;
  }

  /** Reads the level at which the agent starts. Writes nothing. */
  async load(): Promise<void> {
    await this.#tracker.load();
    this.#announcedLevel = this.level;
  }

  /** Throws if the agent is frozen or terminated. At L1 to L3 it only tells the user. */
  requireStartAllowed(): void {
    const { level, cause, final } = this.standing;
    const release = `lorica release --agent ${this.parts.spec.agent}`;
    if (final) throw permanentTerminationError(this.standing);
    if (level >= 4)
      throw new LoricaError(
        "AGENT_CONTAINED",
        `this agent is at ${levelName(level)} (${cause})`,
        this.#fleetHint ?? `read \`lorica log\`, then: ${release}`,
      );
    if (level > 0)
      this.parts.note(
        `this agent starts at ${levelName(level)} (${cause}); ${this.#fleetHint ?? `to lift that: ${release}`}`,
      );
  }

  /** Starts applying orders, fleet holds and timeouts. It lasts until the follower is closed. */
  follow(): void {
    this.#tracker.follow();
  }

  addListener(listener: LevelListener): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  report(kind: FindingKind, detail: string, source: FindingSource, command?: readonly string[]): void {
    const redacted = redactText(detail, this.parts.secrets).slice(0, DETAIL_CHARACTERS_MAX);
    this.#tracker.report({ kind, detail: redacted }, source, command);
  }

  noteDenial(): void {
    // A fleet's hold can come from an outage, so the refusals that it causes do not count against the agent.
    if (this.level >= 2 && this.#fleetHint) return;
    if (this.#denials.add(Symbol(), this.parts.clock.monotonic()))
      this.report("hammering", `${HAMMERING_DENIALS} refused calls or messages within a minute`, "gateway");
  }

  /** Stops the agent and its servers. `error` goes into their closing records. */
  abort(error: string): void {
    for (const listener of this.#listeners) listener.abort(error);
  }

  /** Stops the agent because a record could not be written. Nothing may run unrecorded. */
  abortUnrecorded(error: unknown): void {
    this.abort(`the record could not be kept: ${errorMessage(error)}`);
  }

  /** Resolves once every finding and change of level so far is sealed. */
  async settled(): Promise<void> {
    await this.#tracker.settled();
    await this.#enforcing;
  }

  #enforce(state: ContainmentState): void {
    const { level, cause } = state;
    const inForce = Promise.all(Array.from(this.#listeners, (listener) => listener.enforce(state)));
    // `lorica contain` waits for this record, so it must not be sealed until the level is really in force.
    this.#enforcing = Promise.all([inForce, this.#tracker.settled(), this.#enforcing])
      .then(([processes]) =>
        this.parts.run.seal(
          { kind: "run/level", level, cause, freeText: { processes: processes.flat() } },
          { source: "kernel", status: "success", summary: `${levelName(level)} is in force` },
        ),
      )
      .catch((error) => this.abortUnrecorded(error));
    if (level !== this.#announcedLevel) this.#announce(state);
  }

  #announce({ level, cause }: ContainmentState): void {
    const { spec, notifier, note } = this.parts;
    const { agent } = spec;
    this.#announcedLevel = level;
    const hint =
      this.#fleetHint ??
      `from another terminal: lorica release --agent ${agent}, or lorica contain 5 --agent ${agent}`;
    note(`${levelName(level)} (${cause})${level === 3 || level === 4 ? `; ${hint}` : ""}`);
    notifier.send({ event: "level", text: `Agent ${agent} is at ${levelName(level)}`, level, cause });
  }
}
