import type { Account, Oversight } from "../warden/index.js";

export interface Purse {
  readonly isOwn: boolean;
  balance(account: Account): Promise<number>;
}

export async function openPurse(_: Oversight): Promise<Purse> {
  return { isOwn: true, balance: async ({ credits }) => credits };
}
