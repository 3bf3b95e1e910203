import { errorMessage, LoricaError } from "../../base/errors.js";
import { cidOf } from "../block.js";
import type { Custodian } from "../custodian.js";
import { CarIndexedReader, CarWriter, CID } from "../ipld.js";
import { saltIn } from "../tables.js";
import { type Source, tombstoneOf } from "./replica.js";

/** Every block, encrypted as it is, and a tombstone for each forgotten one. The root is the head. */
export async function* carOf(custodian: Custodian): AsyncIterable<Uint8Array> {
  const { store } = custodian;
  const { count, head } = await custodian.settle();
  const salt = await store.database.read(saltIn);
  const { writer, out } = CarWriter.create(head ? [CID.parse(head)] : []);
  const fill = async (): Promise<void> => {
    for (let position = 0; position < count; position++) {
      const { cid = "", bytes, isLive } = (await store.block(position)) ?? {};
      const blocks = [
        bytes ?? (await custodian.fetchEvicted(cid)),
        ...(isLive ? [] : [tombstoneOf(salt, cid)]),
      ];
      for (const block of blocks) await writer.put({ cid: CID.parse(cidOf(block)), bytes: block });
    }
  };
  const filled = fill().finally(() => writer.close());
  filled.catch(() => {}); // Thrown below, once the reader has come that far.
  yield* out;
  await filled;
}

export async function openCar(
  path: string,
): Promise<Source & { readonly head: string | undefined; close(): Promise<void> }> {
  const reader = await CarIndexedReader.fromFile(path).catch((error) => {
    throw new LoricaError("CAR_INVALID", `cannot read ${path} as a CAR file: ${errorMessage(error)}`);
  });
  const [root] = await reader.getRoots();
  if (root) await reader.get(root); // Opens the file once. Several first reads at a time would each do so.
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

/** Whether the file `earlier` is an export of the same vault as `later`, which then has every block of it. */
export async function continuesCar(earlier: string, later: string): Promise<boolean> {
  const old = await openCar(earlier).catch(() => undefined);
  if (!old) return false;
  await old.close();
  if (old.head === undefined) return false;
  const fresh = await openCar(later);
  return (await fresh.get(old.head).finally(() => fresh.close())) !== undefined;
}
