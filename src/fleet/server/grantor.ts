import { setTimeout as sleep } from "node:timers/promises";
import { idOf, type Member } from "../../policy/orders/names.js";
import { type Lease, type SignedLease, signLeases } from "../member/lease.js";
import type { OrderBook } from "./order-book.js";
import type { Secrets } from "./secrets.js";

const SIGN_EVERY_MS = 50;

/** Grants leases. It holds a request back until there is news, so a freeze finds every warden listening. */
export class Grantor {
  /** How many requests wait for news. */
  listening = 0;
  #batch: { leases: Lease[]; signed: Promise<SignedLease[]> } | undefined;
  #signedAt = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly book: OrderBook,
    private readonly secrets: Secrets,
    readonly leaseMs: number,
  ) {}

  /** `known` is the serial of the warden's last lease. */
  async grant(
    warden: Member,
    nonce: string,
    known: number | undefined,
    hungUp: AbortSignal,
  ): Promise<SignedLease> {
    const isKnown =
      known !== undefined && this.book.entriesFor(warden).every(({ order }) => order.serial <= known);
    if (isKnown) await this.#awaitNews(warden, hungUp);
    const orders = this.book.entriesFor(warden).map(({ order }) => order);
    return this.#sign({
      version: 1,
      holder: idOf(warden),
      nonce,
      lasts_ms: this.leaseMs,
      serial: this.book.serial,
      orders,
    });
  }

  /** For up to a third of a lease. Waits end together, on a tick, so that they share a signature. */
  async #awaitNews(warden: Member, hungUp: AbortSignal): Promise<void> {
    const [longestMs, tickMs] = [this.leaseMs / 3, this.leaseMs / 30];
    const news = new AbortController();
    const stopListening = this.book.onOrderFor(warden, () => news.abort());
    hungUp.addEventListener("abort", () => news.abort());
    this.listening++;
    await sleep(longestMs - ((performance.now() + longestMs) % tickMs), undefined, {
      signal: news.signal,
    }).catch(() => {});
    this.listening--;
    stopListening();
  }

  async #sign(lease: Lease): Promise<SignedLease> {
    this.#batch ??= this.#nextBatch();
    const { leases, signed } = this.#batch;
    const index = leases.push(lease) - 1;
    return (await signed)[index] as SignedLease;
  }

  #nextBatch(): { leases: Lease[]; signed: Promise<SignedLease[]> } {
    const leases: Lease[] = [];
    const signed = sleep(Math.max(1, this.#signedAt + SIGN_EVERY_MS - performance.now())).then(() => {
      this.#batch = undefined;
      const all = signLeases(leases, this.secrets.leaseKey);
      this.#signedAt = performance.now();
      return all;
    });
    return { leases, signed };
  }
}
