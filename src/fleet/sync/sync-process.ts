// The fleet sync process. It runs three kinds of loop at once: a long poll for leases at each overseer,
// uploads of the agents' records, and certificate renewal.
import { utimesSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { messageWithHint } from "../../base/errors.js";
import { tryLock } from "../../ledger/sqlite.js";
import { fleetPath, isJoined, writeSyncState } from "../../policy/orders/fleet-files.js";
import type { Lease } from "../member/lease.js";
import { FleetLink } from "../member/link.js";
import { fetchConstitutions, fetchLease } from "./fetch-lease.js";
import { OrderRelay } from "./relay.js";
import { SyncScheduler } from "./scheduler.js";

const UPLOAD_EVERY_MS = 250;
const HEARTBEAT_EVERY_MS = 1000;
const RENEWAL_RETRY_MS = 30_000;
const RETRY_MS_MIN = 100;
const RETRY_MS_MAX = 2000;

export interface FleetSyncOptions {
  /** The process ends once no agent has run, and no upload has been pending, for this long. */
  readonly idleMs: number;
  readonly signal?: AbortSignal;
  onNote(note: string): void;
}

/**
 * Runs fleet sync for a machine, until it is idle or aborted. It outlives the agents' runs, so it can send
 * what was left when they ended. Returns false at once if another sync process is already running for this
 * home.
 */
export async function runFleetSync(home: string, options: FleetSyncOptions): Promise<boolean> {
  const release = tryLock(fleetPath(home, "liaison.lock"));
  if (!release) return false;
  try {
    await new FleetSync(new FleetLink(home, "warden"), options).run();
    return true;
  } finally {
    release();
  }
}

class FleetSync {
  readonly #stopped = new AbortController();
  readonly #scheduler: SyncScheduler;
  readonly #relay: OrderRelay;
  /** For each overseer's URL, why the last lease request failed, or undefined if it succeeded. */
  readonly #failures = new Map<string, string | undefined>();
  readonly #notes = new Map<string, string | undefined>();
  readonly #listening = new Set<string>();
  #published = "";
  #renewalFailedAt = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly link: FleetLink,
    private readonly options: FleetSyncOptions,
  ) {
    this.#scheduler = new SyncScheduler(link, (agent, error) => this.#note(`agent ${agent}`, error));
    this.#relay = new OrderRelay(link);
  }

  async run(): Promise<void> {
    const { home, client } = this.link;
    const { id } = client;
    const uploads = this.#repeat("records", async () => {
      await this.#scheduler.syncDueAgents();
      await this.#wait(UPLOAD_EVERY_MS);
    });
    const renewals = this.#repeat("renewal", () => this.#renew());
    try {
      // If the machine joins again under another name, this process ends and a new one takes over.
      while (isJoined(home) && this.link.client.id === id && !this.#isDone) {
        for (const url of this.link.membership.urls) if (!this.#listening.has(url)) void this.#listen(url);
        this.#publish();
        // Wardens take the file's modification time as this process's heartbeat.
        utimesSync(fleetPath(home, "liaison.json"), new Date(), new Date());
        await sleep(HEARTBEAT_EVERY_MS);
      }
    } finally {
      this.#stopped.abort();
      this.link.close();
      await Promise.all([uploads, renewals]);
      await this.#scheduler.close();
    }
  }

  get #isDone(): boolean {
    return (
      this.options.signal?.aborted === true ||
      performance.now() - this.#scheduler.busyAt > this.options.idleMs
    );
  }

  /**
   * Long-polls one overseer for leases. All overseers are polled at once, so that a dead one cannot delay an
   * order.
   */
  async #listen(url: string): Promise<void> {
    this.#listening.add(url);
    let known: Lease | undefined;
    let leaseKey = this.link.membership.keys.lease.ed25519;
    const step = async (): Promise<void> => {
      const before = known;
      known = undefined; // If this attempt fails, the next one asks for an immediate response.
      try {
        const lease = await fetchLease(this.link, url, before);
        const keyBefore = leaseKey;
        leaseKey = this.link.membership.keys.lease.ed25519;
        if (this.#failures.get(url) || leaseKey !== keyBefore) this.#scheduler.invalidateAll();
        if (lease.serial !== before?.serial) this.#scheduler.markAllPending();
        this.#relay.apply(lease).catch((error) => this.#note("orders", error));
        await fetchConstitutions(this.link, lease, url);
        known = lease;
        this.#failures.set(url, undefined);
      } catch (error) {
        this.#failures.set(url, messageWithHint(error));
        throw error;
      } finally {
        this.#publish();
      }
    };
    await this.#repeat(url, step, () => this.link.membership.urls.includes(url));
    this.#listening.delete(url);
  }

  async #renew(): Promise<void> {
    await this.#wait(HEARTBEAT_EVERY_MS);
    this.link.reload();
    if (performance.now() - this.#renewalFailedAt < RENEWAL_RETRY_MS) return;
    await this.link.renewIfDue().catch((error) => {
      this.#renewalFailedAt = performance.now();
      this.options.onNote(`the certificate was not renewed: ${messageWithHint(error)}`);
    });
  }

  /**
   * Repeats `step` until the process ends or `isWanted` returns false, with exponential backoff after a
   * failure.
   */
  async #repeat(what: string, step: () => Promise<void>, isWanted = (): boolean => true): Promise<void> {
    for (let retryMs = RETRY_MS_MIN; !this.#stopped.signal.aborted && isWanted(); ) {
      try {
        await step();
        this.#note(what, undefined);
        retryMs = RETRY_MS_MIN;
      } catch (error) {
        this.#note(what, error);
        // The jitter keeps a whole fleet from retrying at once.
        await this.#wait(retryMs * (0.5 + Math.random() / 2));
        retryMs = Math.min(2 * retryMs, RETRY_MS_MAX);
      }
    }
  }

  /** Writes the connection's state for wardens and the CLI to read, if it has changed. */
  #publish(): void {
    const { home, membership, client } = this.link;
    const failures = membership.urls.map((url) => this.#failures.get(url));
    const state = {
      pid: process.pid,
      isInTouch: membership.urls.some((url) => this.#failures.has(url) && !this.#failures.get(url)),
      trouble: failures.every(Boolean) ? failures[0] : undefined,
      keyExchange: client.keyExchange,
    };
    if (JSON.stringify(state) === this.#published || !isJoined(home)) return;
    writeSyncState(home, state);
    this.#published = JSON.stringify(state);
  }

  /** Logs each error once, and logs when it has cleared. */
  #note(what: string, error: unknown): void {
    const note = error === undefined ? undefined : messageWithHint(error);
    if (note !== this.#notes.get(what) && !this.#stopped.signal.aborted)
      this.options.onNote(note ?? `${what}: working again`);
    this.#notes.set(what, note);
  }

  #wait(ms: number): Promise<void> {
    return sleep(ms, undefined, { signal: this.#stopped.signal }).catch(() => {});
  }
}
