// Finding and buying the files and rule packs that members have published.
import { LoricaError } from "../../base/errors.js";
import type { Asset, SocietyState } from "./machine/state.js";
import type { ActSigner } from "./replay.js";
import type { Society } from "./society.js";

/** Finds an asset by at least the first four digits of its hash. */
export function findAsset({ assets }: SocietyState, prefix: string): Asset {
  const [asset, other] = [...assets.values()].filter(
    (each) => prefix.length >= 4 && each.asset.startsWith(prefix.toLowerCase()),
  );
  if (asset && !other) return asset;
  const problem = other ? `"${prefix}" could mean several assets` : `there is no asset "${prefix}"`;
  throw new LoricaError("USAGE", problem, "`lorica society status` lists them");
}

/**
 * Streams an asset to `save`, and pays its royalty after the last byte but before the stream ends. If `save`
 * commits its copy only at the end of the stream, the buyer gets both the copy and the charge, or neither.
 * Resolves to the credits paid.
 */
export async function buyAsset(
  society: Society,
  buyer: ActSigner,
  { asset, owner, royalty }: Asset,
  save: (bytes: AsyncIterable<Uint8Array>) => Promise<unknown>,
): Promise<number> {
  society.replay.sign(buyer, { type: "use", asset }); // A dry run: it throws if the purchase would be refused.
  async function* readAndPay(): AsyncIterable<Uint8Array> {
    yield* society.assets.read(asset);
    await society.act(buyer, { type: "use", asset });
  }
  await save(readAndPay());
  return owner === buyer.id ? 0 : royalty;
}
