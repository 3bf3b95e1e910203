// Read-only access to the chain that an agent has on this machine. Each function throws if there is none.
import { existsSync } from "node:fs";
import { LoricaError } from "../base/errors.js";
import { agentFolder, resolveHome } from "../base/home.js";
import type { JsonObject } from "../record/capsule/canonical.js";
import { parseJson } from "../record/capsule/parse.js";
import { noChainError } from "./chain.js";
import { type Epoch, readEpochs } from "./epochs.js";
import { findRecord, type Reference } from "./find.js";
import { openLedger } from "./open.js";
import type { ChainSource } from "./sources/source.js";
import { ledgerPath } from "./store.js";

/** The key that the agent signs with now. */
export async function readActiveEpoch(agent: string): Promise<Epoch> {
  const active = (await readEpochs({ agent })).at(-1);
  if (!active) throw noChainError(agent);
  return active;
}

export function ownChainSource(agent: string): ChainSource {
  const database = ledgerPath(agentFolder(resolveHome(), agent));
  if (!existsSync(database)) throw noChainError(agent);
  return { database };
}

/** Like `findRecord`, but uses the ledger's indexes instead of scanning a chain that may be long. */
export async function findOwnRecord(agent: string, reference: Reference): Promise<JsonObject> {
  const source = ownChainSource(agent);
  const { id, sequence, hash_value } = reference;
  if ((id ?? sequence ?? hash_value) == null) return findRecord(source, reference);
  const ledger = await openLedger({ agent });
  try {
    const query = { id: id ?? undefined, sequence: sequence ?? undefined, hash: hash_value ?? undefined };
    for await (const { json } of ledger.read({ ...query, newestFirst: true, limit: 1 }))
      return parseJson(json) as JsonObject;
  } finally {
    await ledger.close();
  }
  throw new LoricaError(
    "RECORD_UNKNOWN",
    `agent ${agent} has no such record`,
    "`lorica log --json` lists its records",
  );
}
