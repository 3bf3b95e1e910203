// Opens and closes an agent's vault around a command.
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

/** Prompts for the passphrase if the vault has one and standard input is a terminal. */
export async function askForVaultPassphrase(agent: string | undefined): Promise<string | undefined> {
  if (!process.stdin.isTTY) return undefined;
  return withAnyCustodian({ agent }, async (keyless) =>
    (await readCustody(keyless.store))?.owner.by === "passphrase"
      ? readPassphrase("LORICA_VAULT_PASSPHRASE", `Passphrase of ${keyless.agent}'s vault`)
      : undefined,
  );
}

/**
 * For commands that need no vault key. It throws if the agent has no memory, or a mistyped name would seem to
 * work.
 */
export function withCustodian<Result>(
  flags: MemoryFlags,
  use: (keyless: Custodian) => Promise<Result>,
): Promise<Result> {
  return withAnyCustodian(flags, async (keyless) => {
    if (await keyless.hasMemory()) return use(keyless);
    const hint = whereOthersAre(keyless.home, keyless.agent) ?? "`lorica memory add TEXT` makes one";
    throw new LoricaError("MEMORY_NONE", `agent ${keyless.agent} has no memories`, hint);
  });
}

export function requireMemory(flags: MemoryFlags): Promise<void> {
  return withCustodian(flags, async () => {});
}

/** Like `withKeylessVault`, but also accepts an agent that has no memory yet. */
export async function withAnyCustodian<Result>(
  { agent }: MemoryFlags,
  use: (keyless: Custodian) => Promise<Result>,
): Promise<Result> {
  const keyless = new Custodian({ agent });
  try {
    return await use(keyless);
  } finally {
    await keyless.close();
  }
}
