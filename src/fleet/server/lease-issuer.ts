import { setTimeout as sleep } from "node:timers/promises";
import { type FleetMember, memberId } from "../../policy/orders/names.js";
import { type Lease, type SignedLease, signLeases } from "../member/lease.js";
import type { OrderStore } from "./order-store.js";
import type { OverseerSecrets } from "./secrets.js";

const SIGN_EVERY_MS = 50;

/**
 * Issues leases. Requests are long polls that end when there is a new order, so a freeze reaches every warden
 * at once.
 */
export class LeaseIssuer {
  /** The number of requests that are waiting for a new order. */
  listening = 0;
  #batch: { leases: Lease[]; signed: Promise<SignedLease[]> } | undefined;
  #signedAt = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly orderStore: OrderStore,
    private readonly secrets: OverseerSecrets,
    readonly leaseMs: number,
  ) {}

  /**
   * Returns a signed lease. If no order is later than `known`, the serial of the warden's last lease, it
   * first waits for one.
   */
  async grant(
    warden: FleetMember,
    nonce: string,
    known: number | undefined,
    disconnected: AbortSignal,
  ): Promise<SignedLease> {
    const isUpToDate =
      known !== undefined && this.orderStore.entriesFor(warden).every(({ order }) => order.serial <= known);
    if (isUpToDate) await this.#waitForOrder(warden, disconnected);
    const orders = this.orderStore.entriesFor(warden).map(({ order }) => order);
    return this.#sign({
      version: 1,
      holder: memberId(warden),
      nonce,
      lasts_ms: this.leaseMs,
      serial: this.orderStore.serial,
      orders,
    });
  }

  /**
   * Waits for up to a third of a lease. Timeouts are aligned to a common tick, so that many leases share one
   * signature.
   */
  async #waitForOrder(warden: FleetMember, disconnected: AbortSignal): Promise<void> {
    const [longestMs, tickMs] = [this.leaseMs / 3, this.leaseMs / 30];
    const wakeUp = new AbortController();
    const stopListening = this.orderStore.onOrderFor(warden, () => wakeUp.abort());
    disconnected.addEventListener("abort", () => wakeUp.abort());
    this.listening++;
    await sleep(longestMs - ((performance.now() + longestMs) % tickMs), undefined, {
      signal: wakeUp.signal,
    }).catch(() => {});
    this.listening--;
    stopListening();
  }

  /** Adds the lease to the next batch, and resolves once that batch is signed. */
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
