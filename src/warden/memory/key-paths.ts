import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { memoryFolder } from "../../home.js";
import type { Setting } from "../boundary.js";

/** Adds the vault's keys that lie outside LORICA_HOME: a moved key file, a wallet, the key backup. */
export async function withKeyPaths<Given extends Setting>(setting: Given): Promise<Given> {
  const moved = process.env.LORICA_VAULT_KEY;
  const folder = memoryFolder(setting.home, setting.agent);
  const named = existsSync(folder) ? await (await import("../../memory/index.js")).readKeyPaths(folder) : [];
  return { ...setting, keyPaths: [...(moved ? [resolve(moved)] : []), ...named] };
}
