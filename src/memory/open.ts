import { bucketAt } from "./backup/bucket-url.js";
import type { MemoryOptions } from "./records.js";
import { type Memory, Vault } from "./vault.js";

export interface OpenOptions extends MemoryOptions {
  /**
   * An `s3://BUCKET/PREFIX` URL moves the encrypted blocks there, now and from now on. A block stays here only until
   * S3 has given it back whole, and keys and the index always do. Default: wherever they were last told to be.
   */
  readonly blocks?: string | undefined;
}

/** Opens an agent's memory. Without `blocks`, nothing is created on disk until the first add. */
export async function openMemory({ blocks, ...options }: OpenOptions = {}): Promise<Memory> {
  if (blocks === undefined) return new Vault(options);
  const bucket = bucketAt(blocks);
  const vault = new Vault(options);
  try {
    await (await import("./backup/replication.js")).keepOnlyAt(vault.records.custodian.store, bucket);
    await vault.records.custodian.passOn();
    return vault;
  } catch (error) {
    await vault.close();
    throw error;
  }
}
