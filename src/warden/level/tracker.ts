import { clockSetting, jumpSince } from "../../base/clock.js";
import type { AgentLedger } from "../../ledger/agent-ledger.js";
import type { ContainmentPolicy } from "../../policy/constitution/model.js";
import {
  afterFinding,
  afterTime,
  type Finding,
  isRepeatable,
  type Level,
  NORMAL,
  type Standing,
} from "../../policy/containment/standing.js";
import { summonLiaison } from "../../policy/orders/contact.js";
import { type Hold, holdOn, NO_HOLD } from "../../policy/orders/holds.js";
import type { SealedCapsule } from "../../record/capsule/model.js";
import { decode } from "../../record/decode.js";
import { CONTAINMENT_DOMAIN, type Session } from "../../record/envelope.js";
import type { Event } from "../../record/events.js";
import { byPresentClock, type StandingEvent, standingIn, standingRecord, underHold } from "./standing.js";

const LOOK_EVERY_MS = 100;
/** Findings of one kind that come closer together than this are one act. */
const EPISODE_MS = 1000;

export type FindingSource = "kernel" | "proxy" | "gateway";

export interface LevelListener {
  /** The level has changed, or an operator has given an order. */
  onLevel(standing: Standing): void;
  /** In a run that only reports: the level that a finding would have led to. */
  onReport(standing: Standing): void;
  keepFreeText<Kept extends Event>(event: Kept): Promise<Kept>;
  /** Seals the events that led to a finding, so that they stand before it in the chain. */
  sealEvidence(): Promise<unknown>;
  onFailure(error: unknown): void;
}

/** Keeps this process's idea of the agent's level in step with findings, time, operators, other wardens and the fleet. */
export class LevelKeeper {
  hold: Hold = NO_HOLD;
  #own: Standing = NORMAL;
  #reported: Standing = NORMAL;
  #sequence = -1;
  #unsealed = 0;
  #work: Promise<void> = Promise.resolve();
  #timer: NodeJS.Timeout | undefined;
  #holdTimer: NodeJS.Timeout | undefined;
  readonly #lastFoundAt = new Map<string, number>();

  constructor(
    private readonly ledger: AgentLedger,
    private readonly place: { readonly home: string; readonly agent: string },
    private readonly session: Session,
    private readonly terms: ContainmentPolicy,
    private readonly listener: LevelListener,
  ) {}

  get standing(): Standing {
    return underHold(this.#own, this.hold);
  }

  get level(): Level {
    return this.standing.level;
  }

  /** Reads the level that the agent starts at. Writes nothing. */
  async load(): Promise<void> {
    const record = await this.ledger.newest({ domain: CONTAINMENT_DOMAIN });
    this.#sequence = record?.sequence ?? -1;
    this.#own = afterTime(standingIn(record), Date.now(), this.terms);
    this.hold = holdOn(this.place.home, this.place.agent, this.terms.lease);
  }

  watch(): void {
    const look = (): void => {
      this.#enqueue(async () => {
        await this.#catchUp();
        this.#timer?.refresh();
      });
    };
    this.#timer = setTimeout(look, LOOK_EVERY_MS);
    this.#holdTimer = setInterval(() => this.#followFleet(), LOOK_EVERY_MS); // Apart, since it must not wait for a disk.
    // What time did while no warden ran is sealed now.
    if (this.#sequence >= 0) this.#enqueue(() => this.#sealTime());
  }

  /** The level rises at once, and is sealed afterwards: containing must not wait for a disk. */
  report(finding: Finding, source: FindingSource, command?: readonly string[]): void {
    const sinceLast = performance.now() - (this.#lastFoundAt.get(finding.kind) ?? Number.NEGATIVE_INFINITY);
    const isEnforced = this.terms.mode === "enforce";
    // Where nothing is imposed, nothing ends a stream of severe acts either.
    const repeats = isEnforced ? isRepeatable(finding.kind) : finding.kind !== "mass-change";
    if ((isEnforced && this.level === 5) || (repeats && sinceLast < EPISODE_MS)) return;
    this.#lastFoundAt.set(finding.kind, performance.now());
    const [foundMs, clock] = [Date.now(), clockSetting()];
    this.#enqueue(() => this.listener.sealEvidence());
    const after = (standing: Standing): Standing =>
      afterFinding(byPresentClock(standing), finding, foundMs + jumpSince(clock), this.terms);
    const kind = isEnforced ? "containment" : "containment.report";
    const kept = (standing: Standing): Promise<StandingEvent> =>
      this.listener.keepFreeText({ kind, standing, finding, ...(command && { freeText: { command } }) });

    if (!isEnforced) {
      const [before, standing] = [this.#reported, after(this.#reported)];
      this.#reported = standing;
      if (standing.level > before.level) this.listener.onReport(standing);
      this.#enqueue(async () =>
        this.ledger.append(standingRecord(this.session, await kept(standing), source)),
      );
      return;
    }
    this.#unsealed++;
    this.#enqueue(async () => {
      const event = await kept(this.#own);
      const sealed = await this.ledger.amend(CONTAINMENT_DOMAIN, (newest) =>
        standingRecord(this.session, { ...event, standing: after(standingIn(newest)) }, source),
      );
      this.#unsealed--;
      this.#adoptRecord(sealed);
    });
    this.#adopt(after(this.#own), false);
  }

  /** Resolves once every finding so far is durable. */
  settled(): Promise<void> {
    return this.#work;
  }

  async close(): Promise<void> {
    clearInterval(this.#holdTimer);
    clearTimeout(this.#timer);
    this.#timer = undefined;
    await this.#work;
  }

  async #catchUp(): Promise<void> {
    this.#adoptRecord(
      await this.ledger.newest({ domain: CONTAINMENT_DOMAIN, afterSequence: this.#sequence }),
    );
    this.#own = byPresentClock(this.#own);
    if (afterTime(this.#own, Date.now(), this.terms) !== this.#own) await this.#sealTime();
  }

  async #sealTime(): Promise<void> {
    const sealed = await this.ledger.amend(CONTAINMENT_DOMAIN, (newest) => {
      const before = standingIn(newest);
      const standing = afterTime(before, Date.now(), this.terms);
      return standing === before
        ? undefined
        : standingRecord(this.session, { kind: "containment", standing }, "kernel");
    });
    this.#adoptRecord(sealed);
  }

  #adoptRecord(record: SealedCapsule | undefined): void {
    // While a finding waits to be sealed, the chain is behind what this process knows.
    if (!record || record.sequence <= this.#sequence || this.#unsealed > 0) return;
    this.#sequence = record.sequence;
    this.#adopt(standingIn(record), decode(record).act !== undefined);
  }

  #adopt(standing: Standing, isNews: boolean): void {
    if (this.level === 5) return; // A release is for the next run.
    const before = this.level;
    this.#own = standing;
    if (isNews || this.level !== before) this.listener.onLevel(this.standing);
  }

  #followFleet(): void {
    const { home, agent } = this.place;
    summonLiaison(home);
    const before = this.level;
    if (before === 5) return;
    this.hold = holdOn(home, agent, this.terms.lease);
    const { level, cause } = this.standing;
    if (level !== before)
      this.listener.onLevel({ ...this.standing, cause: level === 0 ? this.hold.cause : cause });
  }

  #enqueue(step: () => Promise<unknown>): void {
    this.#work = this.#work.then(step).then(() => {}, this.listener.onFailure);
  }
}
