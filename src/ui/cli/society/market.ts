// `lorica society publish`, `use` and `bid`.
import { statSync } from "node:fs";
import { fileUpload } from "../../../agents/society/asset-store.js";
import { buyAsset, findAsset } from "../../../agents/society/assets.js";
import { count } from "../../../base/display.js";
import { LoricaError } from "../../../base/errors.js";
import { parseWholeNumber } from "../arguments/numbers.js";
import { type OutFlags, saveFile } from "../terminal/out-file.js";
import { printOutcome, type SocietyFlags, withSigner } from "./open.js";

export function publish(path: string, flags: SocietyFlags & { royalty: string }): Promise<void> {
  const royalty = parseWholeNumber("--royalty", flags.royalty);
  return withSigner(flags, async (society, signer) => {
    const asset = await society.publish(signer, fileUpload(path), { kind: "file", royalty });
    printOutcome(flags, { asset }, asset);
  });
}

export async function use(wanted: string, flags: SocietyFlags & OutFlags): Promise<void> {
  if (flags.out === "-" || statSync(flags.out, { throwIfNoEntry: false })?.isFile() === false)
    throw new LoricaError("USAGE", "--out must be a plain file");
  return withSigner(flags, async (society, signer) => {
    const found = findAsset(society.state, wanted);
    const paid = await buyAsset(society, signer, found, (bytes) => saveFile(flags, bytes));
    printOutcome(flags, { asset: found.asset, paid }, `Wrote ${flags.out}, for ${count(paid, "credit")}.`);
  });
}

export function bid(wanted: string, credits: string, flags: SocietyFlags): Promise<void> {
  const amount = parseWholeNumber("the bid", credits);
  return withSigner(flags, async (society, signer) => {
    const record = await society.act(signer, {
      type: "bid",
      asset: findAsset(society.state, wanted).asset,
      amount,
    });
    printOutcome(flags, { record }, "That is the highest bid. The auction closes with this generation.");
  });
}
