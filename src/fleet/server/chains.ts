// Looks up a chain for a request, and enforces which chains the caller may use.
import { LoricaError } from "../../base/errors.js";
import { chainNamed, type StoredChain } from "../../ledger/postgres/chains.js";
import type { Caller, OverseerServices } from "./route.js";

/** Returns a chain of the caller's tenant. Another tenant's chain is reported as not found. */
export async function requireChain(
  { tenant }: Caller,
  name: string,
  { database }: OverseerServices,
): Promise<StoredChain> {
  const chain = await chainNamed(database.query, tenant, name);
  if (chain) return chain;
  throw new LoricaError(
    "NOT_FOUND",
    `there is no agent ${name}`,
    "an agent is named WARDEN.AGENT; lorica fleet status lists them",
  );
}

/** Throws unless the chain's name starts with the calling warden's name. */
export function requireOwnName({ name }: Caller, chain: string): void {
  if (!chain.startsWith(`${name}.`))
    throw new LoricaError("ROLE_REFUSED", `warden ${name} can send only chains named ${name}.AGENT`);
}

/** Returns a chain that the calling warden has registered. */
export async function requireOwnChain(
  caller: Caller,
  name: string,
  { database }: OverseerServices,
): Promise<StoredChain> {
  requireOwnName(caller, name);
  const chain = await chainNamed(database.query, caller.tenant, name);
  if (chain?.warden === caller.name) return chain;
  throw new LoricaError("NOT_FOUND", `this warden has not registered a chain named ${name}`);
}
