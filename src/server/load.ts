import { LoricaError } from "../errors.js";
import type { Member } from "../orders/index.js";

const REQUESTS_PER_MEMBER_MAX = 16;
/** Smaller bodies, as of orders and leases, are never turned away for what others are sending. */
const SMALL_BYTES = 512 << 10;
const BYTES_MAX = { member: 32 << 20, tenant: 192 << 20, all: 512 << 20 };

/** Bounds what is being received and worked on, so that no member and no tenant can crowd out the others. */
export class Load {
  readonly #amounts = new Map<string, number>();

  async bearing<Result>(
    { tenant, role, name }: Member,
    bytes: number,
    work: () => Promise<Result>,
  ): Promise<Result> {
    const member = `${tenant} ${role} ${name}`;
    const large = bytes > SMALL_BYTES ? bytes : 0;
    const claims = [
      [`requests ${member}`, 1, REQUESTS_PER_MEMBER_MAX],
      [`bytes ${member}`, large, BYTES_MAX.member],
      [`bytes ${tenant}`, large, BYTES_MAX.tenant],
      ["bytes", large, BYTES_MAX.all],
    ] as const;
    if (claims.some(([key, amount, most]) => (this.#amounts.get(key) ?? 0) + amount > most))
      throw new LoricaError("OVERSEER_BUSY", "too much is being asked at once");
    for (const [key, amount] of claims) this.#add(key, amount);
    try {
      return await work();
    } finally {
      for (const [key, amount] of claims) this.#add(key, -amount);
    }
  }

  #add(key: string, amount: number): void {
    const sum = (this.#amounts.get(key) ?? 0) + amount;
    if (sum > 0) this.#amounts.set(key, sum);
    else this.#amounts.delete(key);
  }
}
