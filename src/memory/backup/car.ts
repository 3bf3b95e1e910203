// Exports and reads blocks as a CAR file, the archive format of IPFS.
import { errorMessage, LoricaError } from "../../base/errors.js";
import { computeCid } from "../block.js";
import { CarIndexedReader, CarWriter, CID } from "../ipld.js";
import type { KeylessVault } from "../keyless-vault.js";
import { readVaultSalt } from "../tables.js";
import { type BlockSource, makeTombstone } from "./replica.js";

/**
 * Streams a CAR file of every block, still encrypted, with a tombstone for each forgotten one. Its root is
 * the newest block.
 */
export async function* exportCar(keyless: KeylessVault): AsyncIterable<Uint8Array> {
  const { store } = keyless;
  const { count, head } = await keyless.reconcile();
  const salt = await store.database.read(readVaultSalt);
  const { writer, out } = CarWriter.create(head ? [CID.parse(head)] : []);
  const fill = async (): Promise<void> => {
    for (let position = 0; position < count; position++) {
      const { cid = "", bytes, isLive } = (await store.block(position)) ?? {};
      const blocks = [
        bytes ?? (await keyless.fetchEvicted(cid)),
        ...(isLive ? [] : [makeTombstone(salt, cid)]),
      ];
      for (const block of blocks) await writer.put({ cid: CID.parse(computeCid(block)), bytes: block });
    }
  };
  const filled = fill().finally(() => writer.close());
  // Avoids an unhandled rejection. The error is thrown below, after the output is consumed.
  filled.catch(() => {});
  yield* out;
  await filled;
}

export async function openCar(
  path: string,
): Promise<BlockSource & { readonly head: string | undefined; close(): Promise<void> }> {
  const reader = await CarIndexedReader.fromFile(path).catch((error) => {
    throw new LoricaError("CAR_INVALID", `cannot read ${path} as a CAR file: ${errorMessage(error)}`);
  });
  const [root] = await reader.getRoots();
  if (root) await reader.get(root); // Opens the file now. Concurrent first reads would each open it again.
  return {
    name: path,
    head: root?.toString(),
    async get(cid) {
      const block = await reader.get(CID.parse(cid));
      return block && Buffer.from(block.bytes);
    },
    close: () => reader.close(),
  };
}

/**
 * True if the file `earlier` is an older export of the same vault, so that `later` contains all of its
 * blocks.
 */
export async function continuesCar(earlier: string, later: string): Promise<boolean> {
  const earlierCar = await openCar(earlier).catch(() => undefined);
  if (!earlierCar) return false;
  await earlierCar.close();
  if (earlierCar.head === undefined) return false;
  const newer = await openCar(later);
  return (await newer.get(earlierCar.head).finally(() => newer.close())) !== undefined;
}
