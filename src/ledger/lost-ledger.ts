// Tells a new agent from one whose ledger was deleted. Otherwise deleting the file would reset the agent's
// history and return it to containment level L0.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { LoricaError } from "../base/errors.js";
import { writeDurably } from "../base/files.js";
import { Identity } from "./keys/identity.js";
import { ledgerPath, Store } from "./store.js";

function postgresMarkerPath(agentFolder: string): string {
  return join(agentFolder, "chain-in-postgres");
}

/**
 * Marks an agent whose chain is in PostgreSQL. Its keys have signed records, but it correctly has no local
 * ledger.
 */
export function markChainInPostgres(agentFolder: string): void {
  if (!existsSync(postgresMarkerPath(agentFolder))) writeDurably(postgresMarkerPath(agentFolder), "");
}

/** For an agent that has no ledger file: returns an error if its keys show that it once had one. */
export function lostLedgerError(agentFolder: string): LoricaError | undefined {
  if (existsSync(postgresMarkerPath(agentFolder))) return undefined;
  if (!Identity.read(agentFolder).epochs.some(({ announced }) => announced)) return undefined;
  return new LoricaError(
    "LEDGER_ALTERED",
    `${ledgerPath(agentFolder)} is missing or empty, though the keys beside it have signed a chain`,
    "restore it from a backup, or start a new chain under another agent name",
  );
}

/** Opens the agent's store. Returns undefined if it never had one, and throws if it has lost it. */
export function openUnlessLost(agentFolder: string): Store | undefined {
  const store = Store.open(ledgerPath(agentFolder));
  const lost = store ? undefined : lostLedgerError(agentFolder);
  if (!lost) return store;
  // Another process may have created the ledger and its keys since the first look.
  const madeMeanwhile = Store.open(ledgerPath(agentFolder));
  if (madeMeanwhile) return madeMeanwhile;
  throw lost;
}
