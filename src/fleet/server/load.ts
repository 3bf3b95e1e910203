import type { ErrorCode } from "../../base/error-codes.js";
import { LoricaError } from "../../base/errors.js";
import { grouped } from "../../base/words.js";
import type { Route } from "./route.js";

const REQUESTS_AT_ONCE_MAX = 16;
/** Smaller bodies, as of orders and leases, are never turned away for what others are sending. */
const SMALL_BYTES = 512 << 10;
const BYTES_MAX = { member: 32 << 20, tenant: 192 << 20, all: 512 << 20 };
/** A request counts as at least this much, so that one rate bounds both large bodies and many small ones. */
export const REQUEST_BYTES_MIN = 16 << 10;
const URGENT_REQUESTS_PER_SECOND = 100;
/** A member that was quiet may use this many seconds of its rate at once. */
const BURST_MS = 10_000;

/** A refusal that the same request may not meet later. */
export class RetryLater extends LoricaError {
  constructor(
    code: ErrorCode,
    message: string,
    hint: string,
    readonly seconds: number,
  ) {
    super(code, message, hint);
  }
}

export interface Demand {
  /** Whose allowance it counts against. */
  readonly account: string;
  readonly tenant: string;
  readonly route: Route;
  readonly bytes: number;
}

/**
 * Bounds each member's rate, and what is being received and worked on, so that no member and no tenant can crowd
 * out the others. Each urgent route has allowances of its own, so no other request can use up those of a lease or a freeze.
 */
export class Load {
  readonly #amounts = new Map<string, number>();
  /** By allowance, the time at which all that was let through so far will have been paid for. */
  readonly #paidAt = new Map<string, number>();

  constructor(
    private readonly bytesPerSecond: number,
    private readonly now = (): number => performance.now(),
  ) {}

  async bearing<Result>(
    { account, tenant, route, bytes }: Demand,
    work: () => Promise<Result>,
  ): Promise<Result> {
    const allowance = route.isUrgent ? `${account} ${route.method} ${route.path}` : account;
    const large = bytes > SMALL_BYTES ? bytes : 0;
    const claims = [
      [`requests ${allowance}`, 1, REQUESTS_AT_ONCE_MAX],
      [`member ${account}`, large, BYTES_MAX.member],
      [`tenant ${tenant}`, large, BYTES_MAX.tenant],
      ["all", large, BYTES_MAX.all],
    ] as const;
    if (claims.some(([key, amount, most]) => (this.#amounts.get(key) ?? 0) + amount > most))
      throw new RetryLater("OVERSEER_BUSY", "too much is being asked at once", "try again in a moment", 1);
    this.#spend(allowance, route, bytes);
    for (const [key, amount] of claims) this.#add(key, amount);
    try {
      return await work();
    } finally {
      for (const [key, amount] of claims) this.#add(key, -amount);
    }
  }

  /** Forgets those who have been quiet. */
  tidy(): void {
    for (const [allowance, paidAt] of this.#paidAt) if (paidAt < this.now()) this.#paidAt.delete(allowance);
  }

  /** A request may overdraw the allowance, so the largest batch gets through at any rate, and later ones wait for it. */
  #spend(allowance: string, { isUrgent }: Route, bytes: number): void {
    const now = this.now();
    const paidAt = Math.max(now, this.#paidAt.get(allowance) ?? now);
    const waitMs = paidAt - now - BURST_MS;
    if (waitMs > 0) {
      const seconds = Math.ceil(waitMs / 1000);
      const limit = isUrgent
        ? `${URGENT_REQUESTS_PER_SECOND} such requests`
        : `${grouped(this.bytesPerSecond)} bytes`;
      const remedy = isUrgent ? "" : ", or raise the limit with: lorica serve --member-rate";
      const message = `this member is over the overseer's limit of ${limit} a second`;
      throw new RetryLater("RATE_LIMITED", message, `try again in ${seconds} s${remedy}`, seconds);
    }
    const seconds = isUrgent
      ? 1 / URGENT_REQUESTS_PER_SECOND
      : Math.max(bytes, REQUEST_BYTES_MIN) / this.bytesPerSecond;
    this.#paidAt.set(allowance, paidAt + 1000 * seconds);
  }

  #add(key: string, amount: number): void {
    const sum = (this.#amounts.get(key) ?? 0) + amount;
    if (sum > 0) this.#amounts.set(key, sum);
    else this.#amounts.delete(key);
  }
}
