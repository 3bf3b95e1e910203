// Keeps a vault's key files sealed to the TPM, or unsealed, to match the rest of the home.
import { existsSync, readdirSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { memoryFolder } from "../../base/home.js";
import { applySealingToFile } from "../../ledger/keys/secret-file.js";
import { MemoryStore } from "../store.js";
import { selectCustody } from "./custody.js";
import { keyFilePaths, type OwnerKeySource } from "./owner-key.js";

/** Lists an agent's existing vault key files, including those of a running or interrupted restore. */
export function vaultKeyFiles(home: string, agent: string): string[] {
  const folder = memoryFolder(home, agent);
  const parent = dirname(folder);
  return readdirSync(parent)
    .filter((name) => name.startsWith(basename(folder)))
    .flatMap((name) => keyFilePaths(join(parent, name)))
    .filter((path) => existsSync(path));
}

/**
 * Seals or unseals a vault's key files to match its home. Resolves to how the vault is unlocked, if it
 * exists.
 */
export async function conformVaultKeys(
  home: string,
  agent: string,
): Promise<OwnerKeySource["by"] | undefined> {
  const store = new MemoryStore(memoryFolder(home, agent));
  const conform = (): undefined => {
    for (const path of vaultKeyFiles(home, agent)) applySealingToFile(home, path);
  };
  try {
    if (!store.exists) return conform();
    return await store.database.write((sql) => {
      conform();
      return selectCustody(sql)?.owner.by;
    });
  } finally {
    store.close();
  }
}
