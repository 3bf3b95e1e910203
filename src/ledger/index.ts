import type { Level, TrustedKey, Verdict } from "../proof/index.js";
import type { ChainSource } from "./verify.js";

export { type Ledger, type LedgerEntry, type LedgerOptions, type LedgerQuery, openLedger } from "./ledger.js";
export { ledgerPath } from "./store.js";
export type { ChainSource };

/** Verifies a chain file or database, and changes neither. Its code loads on first use: writers never need it. */
export async function verifyChain(
  source: ChainSource,
  level: Level,
  keys: readonly TrustedKey[],
): Promise<Verdict> {
  const { verifySource } = await import("./verify.js");
  return verifySource(source, level, keys);
}
