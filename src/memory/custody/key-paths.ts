import { selectBackupSettings } from "../backup/outbox.js";
import { MemoryStore } from "../store.js";
import { readCustody } from "./custody.js";

/** Returns the paths of the wallet that unlocks a vault and of its key backup, which the sandbox must hide. */
export async function readKeyPaths(folder: string): Promise<string[]> {
  const store = new MemoryStore(folder);
  try {
    const owner = (await readCustody(store))?.owner;
    const backup = owner && (await store.database.read(selectBackupSettings));
    return [...(owner?.by === "wallet" ? [owner.path] : []), ...(backup ? [backup.path] : [])];
  } finally {
    store.close();
  }
}
