// Works out the agent's current containment level. `LevelEnforcer` acts on it.

import type { Clock } from "../../base/clock.js";
import { clockJumpSince, clockSetting } from "../../base/clock-jumps.js";
import { SerialQueue } from "../../base/serial-queue.js";
import type { AgentLedger } from "../../ledger/agent-ledger.js";
import type { LedgerFollower } from "../../ledger/follower.js";
import type { ContainmentPolicy } from "../../policy/constitution/model.js";
import {
  afterFinding,
  afterTime,
  type ContainmentState,
  type Finding,
  INITIAL_CONTAINMENT_STATE,
  isRepeatable,
  type Level,
  nextChangeMs,
} from "../../policy/containment/levels.js";
import { fleetPath, membershipPath } from "../../policy/orders/fleet-files.js";
import { type Hold, NO_HOLD, readFleetHold } from "../../policy/orders/holds.js";
import { ensureSyncRunning } from "../../policy/orders/sync-launcher.js";
import type { SealedCapsule } from "../../record/capsule/model.js";
import { decode } from "../../record/decode.js";
import { CONTAINMENT_DOMAIN } from "../../record/envelope.js";
import type { RunSpec } from "../../sandbox/boundary/model.js";
import type { RunWriter } from "../session/run-writer.js";
import type { FindingSource } from "./model.js";
import {
  adjustForClockJump,
  applyHold,
  buildContainmentRecord,
  type ContainmentEvent,
  readContainmentState,
} from "./state.js";

/** Repeated findings of one kind within this time count as one. */
const EPISODE_MS = 1000;

export interface TrackerParts {
  readonly spec: Pick<RunSpec, "home" | "agent" | "constitution">;
  readonly ledger: Pick<AgentLedger, "newest" | "append" | "appendAfterNewest">;
  /** It must also watch `holdFiles`. */
  readonly follower: Pick<LedgerFollower, "subscribe" | "pollWithin" | "keepPollingQuickly">;
  readonly clock: Clock;
  readonly run: Pick<RunWriter, "identity" | "keepFreeText">;
}

interface TrackerCallbacks {
  /** The level has changed, or an operator has given an order, which may be for the current level. */
  onLevel(state: ContainmentState): void;
  /** In report-only mode, a finding would have raised the level to this. */
  onReportOnly(state: ContainmentState): void;
  /** Seals the events that led to a finding, so that they come before it in the chain. */
  sealEvidence(): Promise<unknown>;
  onFailure(error: unknown): void;
}

/** The files that determine whether a fleet holds this machine's agents. */
export function holdFiles(home: string): string[] {
  return [fleetPath(home, "lease.json"), membershipPath(home, "warden")];
}

/**
 * Keeps this process's copy of the level up to date with findings, timeouts, operators' orders, other wardens
 * of the same agent, and the fleet. The level in force is the higher of the agent's own and the fleet's hold.
 */
export class LevelTracker {
  hold: Hold = NO_HOLD;
  readonly #policy: ContainmentPolicy;
  #own: ContainmentState = INITIAL_CONTAINMENT_STATE;
  /** In report-only mode, the state that the findings would have led to. */
  #hypothetical: ContainmentState = INITIAL_CONTAINMENT_STATE;
  /** The sequence number of the newest containment record that has been applied. */
  #sequence = -1;
  #unsealedFindings = 0;
  #isReadQueued = false;
  readonly #queue = new SerialQueue();
  readonly #lastFoundMs = new Map<string, number>();

  constructor(
    private readonly parts: TrackerParts,
    private readonly callbacks: TrackerCallbacks,
  ) {
    this.#policy = parts.spec.constitution.containment;
  }

  get standing(): ContainmentState {
    return applyHold(this.#own, this.hold);
  }

  get level(): Level {
    return this.standing.level;
  }

  /** Reads the level at which the agent starts. Writes nothing. */
  async load(): Promise<void> {
    const { ledger, clock, spec } = this.parts;
    const record = await ledger.newest({ domain: CONTAINMENT_DOMAIN });
    this.#sequence = record?.sequence ?? -1;
    this.#own = afterTime(readContainmentState(record), clock.now(), this.#policy);
    this.hold = readFleetHold(spec.home, spec.agent, this.#policy.lease);
  }

  follow(): void {
    if (this.#policy.lease) this.parts.follower.keepPollingQuickly();
    this.parts.follower.subscribe((reason) => {
      if (reason !== "ledger") this.#readHold(); // Not queued, because a hold must not wait for the ledger's disk.
      if (reason === "files" || this.#isReadQueued) return;
      this.#isReadQueued = true;
      this.#enqueue(() => this.#readLedger());
    });
    // Seal the timeouts that passed while no warden was running.
    if (this.#sequence >= 0) this.#enqueue(() => this.#sealTimeouts());
  }

  /**
   * Raises the level at once and seals the finding afterwards, because containment must not wait for the
   * disk.
   */
  report(finding: Finding, source: FindingSource, command?: readonly string[]): void {
    const { ledger, clock, run } = this.parts;
    const sinceLastMs = clock.monotonic() - (this.#lastFoundMs.get(finding.kind) ?? Number.NEGATIVE_INFINITY);
    const isEnforced = this.#policy.mode === "enforce";
    // In report-only mode nothing stops a stream of severe calls, so those are merged too.
    const mergesRepeats = isEnforced ? isRepeatable(finding.kind) : finding.kind !== "mass-change";
    if ((isEnforced && this.level === 5) || (mergesRepeats && sinceLastMs < EPISODE_MS)) return;
    this.#lastFoundMs.set(finding.kind, clock.monotonic());
    const [foundMs, clockAtFinding] = [clock.now(), clockSetting()];
    this.#enqueue(() => this.callbacks.sealEvidence());
    const withFinding = (state: ContainmentState): ContainmentState =>
      afterFinding(
        adjustForClockJump(state),
        finding,
        foundMs + clockJumpSince(clockAtFinding),
        this.#policy,
      );
    const kind = isEnforced ? "containment" : "containment.report";
    const prepareEvent = (standing: ContainmentState): Promise<ContainmentEvent> =>
      run.keepFreeText({ kind, standing, finding, ...(command && { freeText: { command } }) });

    if (!isEnforced) {
      const [before, state] = [this.#hypothetical, withFinding(this.#hypothetical)];
      this.#hypothetical = state;
      if (state.level > before.level) this.callbacks.onReportOnly(state);
      this.#enqueue(async () =>
        ledger.append(buildContainmentRecord(run.identity, await prepareEvent(state), source)),
      );
      return;
    }
    this.#unsealedFindings++;
    this.#enqueue(async () => {
      const event = await prepareEvent(this.#own);
      // The finding is applied to the newest record under the write lock, so no other writer's change is
      // lost.
      const sealed = await ledger.appendAfterNewest(CONTAINMENT_DOMAIN, (newest) =>
        buildContainmentRecord(
          run.identity,
          { ...event, standing: withFinding(readContainmentState(newest)) },
          source,
        ),
      );
      this.#unsealedFindings--;
      this.#applyRecord(sealed);
    });
    this.#apply(withFinding(this.#own), false);
  }

  /** Resolves once every finding so far is durable. */
  settled(): Promise<void> {
    return this.#queue.drained();
  }

  async #readLedger(): Promise<void> {
    const { ledger, follower, clock } = this.parts;
    this.#isReadQueued = false;
    this.#applyRecord(await ledger.newest({ domain: CONTAINMENT_DOMAIN, afterSequence: this.#sequence }));
    this.#own = adjustForClockJump(this.#own);
    const nowMs = clock.now();
    if (afterTime(this.#own, nowMs, this.#policy) !== this.#own) await this.#sealTimeouts();
    else follower.pollWithin((nextChangeMs(this.#own, this.#policy) ?? Number.POSITIVE_INFINITY) - nowMs);
  }

  /**
   * Seals the change that time alone has caused: a level that has decayed, or a freeze that has become a
   * termination.
   */
  async #sealTimeouts(): Promise<void> {
    const { ledger, clock, run } = this.parts;
    const sealed = await ledger.appendAfterNewest(CONTAINMENT_DOMAIN, (newest) => {
      const before = readContainmentState(newest);
      const standing = afterTime(before, clock.now(), this.#policy);
      return standing === before
        ? undefined
        : buildContainmentRecord(run.identity, { kind: "containment", standing }, "kernel");
    });
    this.#applyRecord(sealed);
  }

  #applyRecord(record: SealedCapsule | undefined): void {
    // While a finding waits to be sealed, the chain is out of date, and applying it could lower the level.
    if (!record || record.sequence <= this.#sequence || this.#unsealedFindings > 0) return;
    this.#sequence = record.sequence;
    this.#apply(readContainmentState(record), decode(record).act !== undefined);
  }

  #apply(state: ContainmentState, isOrder: boolean): void {
    if (this.level === 5) return; // Termination is final for this run. A release affects only the next one.
    const before = this.level;
    this.#own = state;
    if (isOrder || this.level !== before) this.callbacks.onLevel(this.standing);
  }

  #readHold(): void {
    const { home, agent } = this.parts.spec;
    ensureSyncRunning(home);
    const before = this.level;
    if (before === 5) return;
    this.hold = readFleetHold(home, agent, this.#policy.lease);
    const { level, cause } = this.standing;
    if (level !== before)
      this.callbacks.onLevel({ ...this.standing, cause: level === 0 ? this.hold.cause : cause });
  }

  #enqueue(step: () => Promise<unknown>): void {
    this.#queue.run(step).catch(this.callbacks.onFailure);
  }
}
