// Opens and closes an agent's vault around a command.
import { LoricaError } from "../../../base/errors.js";
import { readCustody } from "../../../memory/custody/custody.js";
import { KeylessVault } from "../../../memory/keyless-vault.js";
import { OwnerActions } from "../../../memory/owner-actions.js";
import type { Profiles } from "../../../memory/profile/profiles.js";
import { Vault } from "../../../memory/vault.js";
import { describeOtherAgents } from "../../../warden/operator/open-agent.js";
import { recordVaultAction } from "../../../warden/operator/vault-actions.js";
import { readPassphrase } from "../terminal/input.js";
import { withProgress } from "../terminal/progress.js";

export const ownerActions = new OwnerActions(recordVaultAction);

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
  return withAnyKeylessVault({ agent }, async (keyless) =>
    (await readCustody(keyless.store))?.owner.by === "passphrase"
      ? readPassphrase("LORICA_VAULT_PASSPHRASE", `Passphrase of ${keyless.agent}'s vault`)
      : undefined,
  );
}

/**
 * For commands that need no vault key. It throws if the agent has no memory, or a mistyped name would seem to
 * work.
 */
export function withKeylessVault<Result>(
  flags: MemoryFlags,
  use: (keyless: KeylessVault) => Promise<Result>,
): Promise<Result> {
  return withAnyKeylessVault(flags, async (keyless) => {
    if (await keyless.hasMemory()) return use(keyless);
    const hint = describeOtherAgents(keyless.home, keyless.agent) ?? "`lorica memory add TEXT` makes one";
    throw new LoricaError("MEMORY_NONE", `agent ${keyless.agent} has no memories`, hint);
  });
}

export function requireMemory(flags: MemoryFlags): Promise<void> {
  return withKeylessVault(flags, async () => {});
}

/** Like `withKeylessVault`, but also accepts an agent that has no memory yet. */
export async function withAnyKeylessVault<Result>(
  { agent }: MemoryFlags,
  use: (keyless: KeylessVault) => Promise<Result>,
): Promise<Result> {
  const keyless = new KeylessVault({ agent });
  try {
    return await use(keyless);
  } finally {
    await keyless.close();
  }
}
