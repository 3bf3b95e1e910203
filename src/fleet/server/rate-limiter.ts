import { formatThousands } from "../../base/display.js";
import type { ErrorCode } from "../../base/error-codes.js";
import { LoricaError } from "../../base/errors.js";

const REQUESTS_AT_ONCE_MAX = 16;
/**
 * A body up to this size, such as an order or a lease request, is never refused because of what others are
 * sending.
 */
const SMALL_BYTES = 512 << 10;
const BYTES_MAX = { member: 32 << 20, tenant: 192 << 20, all: 512 << 20 };
/**
 * The minimum size that a request is charged as, so that one rate limits both large bodies and many small
 * ones.
 */
export const REQUEST_BYTES_MIN = 16 << 10;
const URGENT_REQUESTS_PER_SECOND = 100;
/** A member that has been idle may send this much time's worth of its rate in one burst. */
const BURST_MS = 10_000;

/** A temporary refusal. The same request may succeed after `seconds`. */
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

/** The properties of a route that decide how its requests are limited. */
interface LimitedRoute {
  readonly method: string;
  readonly path: string;
  readonly isUrgent?: true;
}

/** A request, as the rate limiter sees it. */
export interface RequestCost {
  /** The account that the request is charged to. */
  readonly account: string;
  readonly tenant: string;
  readonly route: LimitedRoute;
  readonly bytes: number;
}

/**
 * Limits each member's request rate, and the requests and bytes in progress, so that no member or tenant can
 * starve the others. Each urgent route has its own allowance, so other requests cannot block a lease or a
 * freeze.
 */
export class RateLimiter {
  readonly #inProgress = new Map<string, number>();
  /** For each allowance, the time by which its rate will have covered all the requests admitted so far. */
  readonly #paidAt = new Map<string, number>();

  constructor(
    private readonly bytesPerSecond: number,
    private readonly now = (): number => performance.now(),
  ) {}

  /** Runs `work` if the request is within every limit, and otherwise throws `RetryLater`. */
  async admit<Result>(
    { account, tenant, route, bytes }: RequestCost,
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
    if (claims.some(([key, amount, max]) => (this.#inProgress.get(key) ?? 0) + amount > max))
      throw new RetryLater(
        "OVERSEER_BUSY",
        "the overseer has too many requests in progress",
        "try again in a moment",
        1,
      );
    this.#spend(allowance, route, bytes);
    for (const [key, amount] of claims) this.#add(key, amount);
    try {
      return await work();
    } finally {
      for (const [key, amount] of claims) this.#add(key, -amount);
    }
  }

  /** Frees the entries of idle accounts. */
  forgetIdle(): void {
    for (const [allowance, paidAt] of this.#paidAt) if (paidAt < this.now()) this.#paidAt.delete(allowance);
  }

  /**
   * Charges a request to its allowance. A request may overdraw it, so even the largest batch is admitted
   * however low the rate is, and later requests wait instead.
   */
  #spend(allowance: string, { isUrgent }: LimitedRoute, bytes: number): void {
    const now = this.now();
    const paidAt = Math.max(now, this.#paidAt.get(allowance) ?? now);
    const waitMs = paidAt - now - BURST_MS;
    if (waitMs > 0) {
      const seconds = Math.ceil(waitMs / 1000);
      const limit = isUrgent
        ? `${URGENT_REQUESTS_PER_SECOND} such requests`
        : `${formatThousands(this.bytesPerSecond)} bytes`;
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
    const sum = (this.#inProgress.get(key) ?? 0) + amount;
    if (sum > 0) this.#inProgress.set(key, sum);
    else this.#inProgress.delete(key);
  }
}
