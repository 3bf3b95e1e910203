import { LoricaError } from "../../../base/errors.js";
import { Custodian } from "../../../memory/custodian.js";
import { readCustody } from "../../../memory/custody/custody.js";
import { OwnerActions } from "../../../memory/owner-actions.js";
import type { Profiles } from "../../../memory/profile/profiles.js";
import { Vault } from "../../../memory/vault.js";
import { sealAct } from "../../../warden/operator/memory-acts.js";
import { whereOthersAre } from "../../../warden/operator/open-agent.js";
import { readPassphrase } from "../passphrase.js";
import { withProgress } from "../progress.js";

export const ownerActions = new OwnerActions(sealAct);

export interface MemoryFlags {
  readonly agent?: string | undefined;
  readonly json?: boolean;
}

export async function withVault<Result>(
  { agent }: MemoryFlags,
  use: (vault: Vault) => Promise<Result>,
): Promise<Result> {
  const passphrase = await askForVaultPassphrase(agent);
  return withProgress(true, async (onProgress) => {
    const vault = new Vault({ agent, passphrase }, onProgress);
    try {
      return await use(vault);
    } finally {
      await vault.close();
    }
  });
}

export async function withProfiles<Result>(
  flags: MemoryFlags,
  use: (profiles: Profiles, vault: Vault) => Promise<Result>,
): Promise<Result> {
  const { Profiles } = await import("../../../memory/profile/profiles.js");
  return withVault(flags, (vault) => use(new Profiles(vault.records), vault));
}

export async function askForVaultPassphrase(agent: string | undefined): Promise<string | undefined> {
  if (!process.stdin.isTTY) return undefined;
  return withAnyCustodian({ agent }, async (custodian) =>
    (await readCustody(custodian.store))?.owner.by === "passphrase"
      ? readPassphrase("LORICA_VAULT_PASSPHRASE", `Passphrase of ${custodian.agent}'s vault`)
      : undefined,
  );
}

/** For what needs no vault key. The agent must have a memory, or a mistyped name would seem to have worked. */
export function withCustodian<Result>(
  flags: MemoryFlags,
  use: (custodian: Custodian) => Promise<Result>,
): Promise<Result> {
  return withAnyCustodian(flags, async (custodian) => {
    if (await custodian.hasMemory()) return use(custodian);
    const hint = whereOthersAre(custodian.home, custodian.agent) ?? "`lorica memory add TEXT` makes one";
    throw new LoricaError("MEMORY_NONE", `agent ${custodian.agent} has no memories`, hint);
  });
}

export function requireMemory(flags: MemoryFlags): Promise<void> {
  return withCustodian(flags, async () => {});
}

/** Also of an agent that has no memory yet. */
export async function withAnyCustodian<Result>(
  { agent }: MemoryFlags,
  use: (custodian: Custodian) => Promise<Result>,
): Promise<Result> {
  const custodian = new Custodian({ agent });
  try {
    return await use(custodian);
  } finally {
    await custodian.close();
  }
}
