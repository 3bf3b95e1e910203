import { utimesSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { messageWithHint } from "../../base/errors.js";
import { tryLock } from "../../ledger/sqlite.js";
import { fleetPath, isJoined, writeLiaisonState } from "../../policy/orders/folder.js";
import type { Lease } from "../member/lease.js";
import { Link } from "../member/link.js";
import { fetchConstitutions, fetchLease } from "./leases.js";
import { Relay } from "./relay.js";
import { Rounds } from "./rounds.js";

const ROUND_EVERY_MS = 250;
const PULSE_EVERY_MS = 1000;
const RENEWAL_RETRY_MS = 30_000;
const RETRY_MS_MIN = 100;
const RETRY_MS_MAX = 2000;

export interface LiaisonOptions {
  /** It ends once no agent has run, and nothing has been owed, for this long. */
  readonly idleMs: number;
  readonly signal?: AbortSignal;
  onNote(note: string): void;
}

/**
 * A machine's one connection to its fleet. It outlives the runs, so it catches up on what they could not send.
 * False if another is at work already.
 */
export async function runLiaison(home: string, options: LiaisonOptions): Promise<boolean> {
  const release = tryLock(fleetPath(home, "liaison.lock"));
  if (!release) return false;
  try {
    await new Liaison(new Link(home, "warden"), options).run();
    return true;
  } finally {
    release();
  }
}

class Liaison {
  readonly #over = new AbortController();
  readonly #rounds: Rounds;
  readonly #relay: Relay;
  /** By overseer: why it grants no lease, if it does not. */
  readonly #troubles = new Map<string, string | undefined>();
  readonly #notes = new Map<string, string | undefined>();
  readonly #listening = new Set<string>();
  #published = "";
  #renewalFailedAt = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly link: Link,
    private readonly options: LiaisonOptions,
  ) {
    this.#rounds = new Rounds(link, (agent, error) => this.#note(`agent ${agent}`, error));
    this.#relay = new Relay(link);
  }

  async run(): Promise<void> {
    const { home, client } = this.link;
    const { id } = client;
    const rounds = this.#repeat("records", async () => {
      await this.#rounds.make();
      await this.#wait(ROUND_EVERY_MS);
    });
    const renewals = this.#repeat("renewal", () => this.#renew());
    try {
      // Whoever joins anew under another name gets another liaison.
      while (isJoined(home) && this.link.client.id === id && !this.#isDone) {
        for (const url of this.link.membership.urls) if (!this.#listening.has(url)) void this.#listen(url);
        this.#publish();
        utimesSync(fleetPath(home, "liaison.json"), new Date(), new Date());
        await sleep(PULSE_EVERY_MS);
      }
    } finally {
      this.#over.abort();
      this.link.close();
      await Promise.all([rounds, renewals]);
      await this.#rounds.close();
    }
  }

  get #isDone(): boolean {
    return (
      this.options.signal?.aborted === true || performance.now() - this.#rounds.busyAt > this.options.idleMs
    );
  }

  /** To every overseer at once, so that one which has silently gone delays no order. */
  async #listen(url: string): Promise<void> {
    this.#listening.add(url);
    let known: Lease | undefined;
    let leaseKey = this.link.membership.keys.lease.ed25519;
    const step = async (): Promise<void> => {
      const before = known;
      known = undefined; // After a failure, ask for an answer at once.
      try {
        const lease = await fetchLease(this.link, url, before);
        const keyBefore = leaseKey;
        leaseKey = this.link.membership.keys.lease.ed25519;
        if (this.#troubles.get(url) || leaseKey !== keyBefore) this.#rounds.doubtAll();
        if (lease.serial !== before?.serial) this.#rounds.visitAll();
        this.#relay.carryOut(lease).catch((error) => this.#note("orders", error));
        await fetchConstitutions(this.link, lease, url);
        known = lease;
        this.#troubles.set(url, undefined);
      } catch (error) {
        this.#troubles.set(url, messageWithHint(error));
        throw error;
      } finally {
        this.#publish();
      }
    };
    await this.#repeat(url, step, () => this.link.membership.urls.includes(url));
    this.#listening.delete(url);
  }

  async #renew(): Promise<void> {
    await this.#wait(PULSE_EVERY_MS);
    this.link.reload();
    if (performance.now() - this.#renewalFailedAt < RENEWAL_RETRY_MS) return;
    await this.link.renewIfDue().catch((error) => {
      this.#renewalFailedAt = performance.now();
      this.options.onNote(`the certificate was not renewed: ${messageWithHint(error)}`);
    });
  }

  async #repeat(what: string, step: () => Promise<void>, isWanted = (): boolean => true): Promise<void> {
    for (let retryMs = RETRY_MS_MIN; !this.#over.signal.aborted && isWanted(); ) {
      try {
        await step();
        this.#note(what, undefined);
        retryMs = RETRY_MS_MIN;
      } catch (error) {
        this.#note(what, error);
        await this.#wait(retryMs * (0.5 + Math.random() / 2)); // A whole fleet must not come back in step.
        retryMs = Math.min(2 * retryMs, RETRY_MS_MAX);
      }
    }
  }

  #publish(): void {
    const { home, membership, client } = this.link;
    const troubles = membership.urls.map((url) => this.#troubles.get(url));
    const state = {
      pid: process.pid,
      isInTouch: membership.urls.some((url) => this.#troubles.has(url) && !this.#troubles.get(url)),
      trouble: troubles.every(Boolean) ? troubles[0] : undefined,
      keyExchange: client.keyExchange,
    };
    if (JSON.stringify(state) === this.#published || !isJoined(home)) return;
    writeLiaisonState(home, state);
    this.#published = JSON.stringify(state);
  }

  /** Tells of each trouble once, and of its end. */
  #note(what: string, error: unknown): void {
    const note = error === undefined ? undefined : messageWithHint(error);
    if (note !== this.#notes.get(what) && !this.#over.signal.aborted)
      this.options.onNote(note ?? `${what}: well again`);
    this.#notes.set(what, note);
  }

  #wait(ms: number): Promise<void> {
    return sleep(ms, undefined, { signal: this.#over.signal }).catch(() => {});
  }
}
