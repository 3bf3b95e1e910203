import { LoricaError } from "../../base/errors.js";
import { chainNamed, type StoredChain } from "../../ledger/postgres/chains.js";
import type { Caller, Parts } from "./route.js";

/** Another tenant's chain is one that does not exist. */
export async function requireChain(
  { tenant }: Caller,
  name: string,
  { database }: Parts,
): Promise<StoredChain> {
  const chain = await chainNamed(database.query, tenant, name);
  if (chain) return chain;
  throw new LoricaError(
    "NOT_FOUND",
    `there is no agent ${name}`,
    "an agent is named WARDEN.AGENT; lorica fleet status lists them",
  );
}

export function requireOwnName({ name }: Caller, chain: string): void {
  if (!chain.startsWith(`${name}.`))
    throw new LoricaError("ROLE_REFUSED", `warden ${name} can send only chains named ${name}.AGENT`);
}

export async function requireOwnChain(
  caller: Caller,
  name: string,
  { database }: Parts,
): Promise<StoredChain> {
  requireOwnName(caller, name);
  const chain = await chainNamed(database.query, caller.tenant, name);
  if (chain?.warden === caller.name) return chain;
  throw new LoricaError("NOT_FOUND", `this warden has not named a chain ${name}`);
}
