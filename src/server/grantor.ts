import { setTimeout as sleep } from "node:timers/promises";
import { LoricaError } from "../errors.js";
import { type Lease, type SignedLease, signLeases } from "../fleet/index.js";
import type { SigningKey } from "../keys/index.js";
import { idOf, type Member } from "../orders/index.js";
import type { OrderBook } from "./order-book.js";

const SIGN_EVERY_MS = 50;
const REQUESTS_PER_WARDEN_MAX = 16;

/** Grants leases. It holds a request back until there is news, so a freeze finds every warden listening. */
export class Grantor {
  readonly #open = new Map<string, number>();
  #batch: { leases: Lease[]; signed: Promise<SignedLease[]> } | undefined;
  #signedAt = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly book: OrderBook,
    private readonly key: SigningKey,
    readonly leaseMs: number,
  ) {}

  get wardens(): number {
    return this.#open.size;
  }

  /** `known` is the serial of the warden's last lease. */
  async grant(
    warden: Member,
    nonce: string,
    known: number | undefined,
    hungUp: AbortSignal,
  ): Promise<SignedLease> {
    const holder = idOf(warden);
    const open = this.#open.get(holder) ?? 0;
    if (open >= REQUESTS_PER_WARDEN_MAX)
      throw new LoricaError("TOO_MANY_REQUESTS", `this warden has ${open} requests for a lease open`);
    this.#open.set(holder, open + 1);
    try {
      const isKnown =
        known !== undefined && this.book.entriesFor(warden).every(({ order }) => order.serial <= known);
      if (isKnown) await this.#awaitNews(warden, hungUp);
      const orders = this.book.entriesFor(warden).map(({ order }) => order);
      return await this.#sign({
        version: 1,
        holder,
        nonce,
        lasts_ms: this.leaseMs,
        serial: this.book.serial,
        orders,
      });
    } finally {
      const left = (this.#open.get(holder) ?? 1) - 1;
      if (left > 0) this.#open.set(holder, left);
      else this.#open.delete(holder);
    }
  }

  /** For up to a third of a lease. Waits end together, on a tick, so that they share a signature. */
  async #awaitNews(warden: Member, hungUp: AbortSignal): Promise<void> {
    const [longestMs, tickMs] = [this.leaseMs / 3, this.leaseMs / 30];
    const news = new AbortController();
    const stopListening = this.book.onOrderFor(warden, () => news.abort());
    hungUp.addEventListener("abort", () => news.abort());
    await sleep(longestMs - ((performance.now() + longestMs) % tickMs), undefined, {
      signal: news.signal,
    }).catch(() => {});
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
      const all = signLeases(leases, this.key);
      this.#signedAt = performance.now();
      return all;
    });
    return { leases, signed };
  }
}
