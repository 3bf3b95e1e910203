import { existsSync } from "node:fs";
import { join } from "node:path";
import { LoricaError } from "../base/errors.js";
import { writeDurably } from "../base/files.js";
import { Identity } from "./keys/identity.js";
import { ledgerPath, Store } from "./store.js";

function elsewherePath(agentFolder: string): string {
  return join(agentFolder, "chain-in-postgres");
}

/** Such an agent has keys that have signed, and rightly no ledger beside them. */
export function noteChainElsewhere(agentFolder: string): void {
  if (!existsSync(elsewherePath(agentFolder))) writeDurably(elsewherePath(agentFolder), "");
}

/** For an agent that was found to have no ledger: the error, if it once had one. It must not pass for new, and at L0. */
export function lostLedger(agentFolder: string): LoricaError | undefined {
  if (existsSync(elsewherePath(agentFolder))) return undefined;
  if (!Identity.read(agentFolder).epochs.some(({ announced }) => announced)) return undefined;
  return new LoricaError(
    "LEDGER_ALTERED",
    `${ledgerPath(agentFolder)} is missing or empty, though the keys beside it have signed a chain`,
    "restore it from a backup, or start a new chain under another agent name",
  );
}

/** Undefined for an agent that never had a ledger. */
export function openUnlessLost(agentFolder: string): Store | undefined {
  const store = Store.open(ledgerPath(agentFolder));
  const lost = store ? undefined : lostLedger(agentFolder);
  if (!lost) return store;
  const madeMeanwhile = Store.open(ledgerPath(agentFolder));
  if (madeMeanwhile) return madeMeanwhile;
  throw lost;
}
