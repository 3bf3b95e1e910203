// `lorica society publish`, `use` and `bid`.
import { statSync } from "node:fs";
import { offerFile } from "../../../agents/society/asset-store.js";
import { buyAsset, findAsset } from "../../../agents/society/assets.js";
import { LoricaError } from "../../../base/errors.js";
import { count } from "../../../base/words.js";
import { wholeNumberIn } from "../numbers.js";
import { saveFile, type Target } from "../save.js";
import { acting, report, type SocietyFlags } from "./open.js";

export function publish(path: string, flags: SocietyFlags & { royalty: string }): Promise<void> {
  const royalty = wholeNumberIn("--royalty", flags.royalty);
  return acting(flags, async (society, signer) => {
    const asset = await society.publish(signer, offerFile(path), { kind: "file", royalty });
    report(flags, { asset }, asset);
  });
}

export async function use(wanted: string, flags: SocietyFlags & Target): Promise<void> {
  if (flags.out === "-" || statSync(flags.out, { throwIfNoEntry: false })?.isFile() === false)
    throw new LoricaError("USAGE", "--out must be a plain file");
  return acting(flags, async (society, signer) => {
    const found = findAsset(society.state, wanted);
    const paid = await buyAsset(society, signer, found, (bytes) => saveFile(flags, bytes));
    report(flags, { asset: found.asset, paid }, `Wrote ${flags.out}, for ${count(paid, "credit")}.`);
  });
}

export function bid(wanted: string, credits: string, flags: SocietyFlags): Promise<void> {
  const amount = wholeNumberIn("the bid", credits);
  return acting(flags, async (society, signer) => {
    const record = await society.act(signer, {
      type: "bid",
      asset: findAsset(society.state, wanted).asset,
      amount,
    });
    report(flags, { record }, "That is the highest bid. The auction closes with this generation.");
  });
}
