import { LoricaError } from "../base/errors.js";
import { AgentLedger, type AgentLedgerOptions } from "./agent-ledger.js";
import { type Ledger, StoredLedger } from "./ledger.js";

export interface LedgerOptions extends AgentLedgerOptions {
  /**
   * A `postgresql://` URL, to store the chain in that database. Its keys stay under `home`. Default: SQLite.
   */
  readonly url?: string | undefined;
  /**
   * With `url`, the tenant that owns the chain. Default: the database user's name or, for the tables' owner,
   * `default`.
   */
  readonly tenant?: string | undefined;
}

/** Opens an agent's chain. Nothing is created on disk until the first append. */
export async function openLedger(options: LedgerOptions = {}): Promise<Ledger> {
  const { url, tenant, postQuantum = false } = options;
  if (url !== undefined) {
    const { PostgresChain } = await import("./postgres/backend.js");
    return new StoredLedger(await PostgresChain.open(url, options), postQuantum);
  }
  if (tenant !== undefined) throw new LoricaError("USAGE", "a tenant needs a `url`: SQLite holds one chain");
  return new AgentLedger(options);
}
