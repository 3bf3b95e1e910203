import { existsSync, readdirSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { memoryFolder } from "../../base/home.js";
import { conformSecretFile } from "../../ledger/keys/secret-file.js";
import { MemoryStore } from "../store.js";
import { custodyIn } from "./custody.js";
import { keyFilesIn, type Owner } from "./owner.js";

/** Those that are there, also in a vault that is being restored or whose restore was cut short. */
export function vaultKeyFiles(home: string, agent: string): string[] {
  const folder = memoryFolder(home, agent);
  const parent = dirname(folder);
  return readdirSync(parent)
    .filter((name) => name.startsWith(basename(folder)))
    .flatMap((name) => keyFilesIn(join(parent, name)))
    .filter((path) => existsSync(path));
}

/** Seals or unseals a vault's key files as its home is. Resolves to what opens the vault, if there is one. */
export async function conformVaultKeys(home: string, agent: string): Promise<Owner["by"] | undefined> {
  const store = new MemoryStore(memoryFolder(home, agent));
  const conform = (): undefined => {
    for (const path of vaultKeyFiles(home, agent)) conformSecretFile(home, path);
  };
  try {
    if (!store.exists) return conform();
    return await store.database.write((sql) => {
      conform();
      return custodyIn(sql)?.owner.by;
    });
  } finally {
    store.close();
  }
}
