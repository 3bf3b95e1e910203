// `lorica agent safety` and its subcommands. A safety pair is an example of text to withhold from the model,
// with a similar text that is harmless.

import { count } from "../../../base/display.js";
import { errorMessage, LoricaError } from "../../../base/errors.js";
import { readText } from "../../../base/text.js";
import { CIDS_PER_RECORD_MAX } from "../../../memory/keyless-vault.js";
import { checkPair, type SafetyPair } from "../../../memory/safety.js";
import { isJsonMapping } from "../../../policy/constitution/document.js";
import { createOperatorCertifier, recordVaultAction } from "../../../warden/operator/vault-actions.js";
import { type MemoryFlags, withKeylessVault, withVault } from "../memory/open.js";
import { EXIT, print, printJson, printNote } from "../terminal/output.js";

const FILE_BYTES_MAX = 8 << 20;

export interface PairFlags {
  readonly blocked?: string;
  readonly harmless?: string;
  readonly file?: string;
}

/**
 * Reads the pairs that the flags give: one from `--blocked` and `--harmless`, or a JSON or JSON Lines
 * `--file`.
 */
export async function readPairFlags({ blocked, harmless, file }: PairFlags): Promise<SafetyPair[]> {
  if (
    file === undefined ? blocked === undefined || harmless === undefined : (blocked ?? harmless) !== undefined
  )
    throw new LoricaError("USAGE", "give --blocked and --harmless, or --file");
  if (file === undefined) return [checkPair({ blocked, harmless })];
  const text = await readText(file, FILE_BYTES_MAX);
  const located = <Value>(where: string, read: () => Value): Value => {
    try {
      return read();
    } catch (error) {
      const hint =
        'write a JSON array, or a line for each pair, of {"blocked": ..., "harmless": ...}; nothing was added';
      throw new LoricaError("USAGE", `${file}${where}: ${errorMessage(error)}`, hint);
    }
  };
  const pairOf = (value: unknown): SafetyPair => checkPair(isJsonMapping(value) ? value : {});
  const pairs = text.trimStart().startsWith("[")
    ? located("", (): unknown[] => JSON.parse(text)).map((value, at) =>
        located(`, pair ${at + 1}`, () => pairOf(value)),
      )
    : text
        .split("\n")
        .flatMap((line, at) =>
          line.trim() ? located(`, line ${at + 1}`, () => pairOf(JSON.parse(line))) : [],
        );
  if (pairs.length === 0) throw new LoricaError("USAGE", `${file} holds no pair`);
  return pairs;
}

export async function add(flags: MemoryFlags & PairFlags): Promise<void> {
  const pairs = await readPairFlags(flags);
  const cids: string[] = [];
  await withVault(flags, async ({ safety, records }) => {
    for (const pair of pairs) cids.push(await safety.add(pair));
    for (let first = 0; first < cids.length; first += CIDS_PER_RECORD_MAX) {
      const added = cids.slice(first, first + CIDS_PER_RECORD_MAX);
      await recordVaultAction(records.keyless, "safety add", `safety pairs added: ${added.length}`, {
        cids: added,
      });
    }
  });
  if (flags.json) printJson({ cids });
  else print(...cids);
}

export async function list(flags: MemoryFlags): Promise<void> {
  const pairs = await withVault(flags, ({ safety }) => safety.list());
  if (flags.json) return printJson(pairs);
  if (pairs.length === 0) printNote("There are no safety pairs, so nothing is screened.");
  for (const { cid, blocked, harmless } of pairs)
    print(cid, `  blocked   ${blocked}`, `  harmless  ${harmless}`);
}

export async function remove(cids: string[], flags: MemoryFlags): Promise<void> {
  const removed = await withKeylessVault(flags, async (keylessVault) => {
    const known = await keylessVault.store.select({ kind: "pair" });
    const unknown = cids.find((wanted) => !known.some(({ cid }) => cid === wanted));
    if (unknown)
      throw new LoricaError(
        "USAGE",
        `this agent has no safety pair ${unknown}`,
        "`lorica agent safety` lists them",
      );
    return keylessVault.forget(cids, createOperatorCertifier(keylessVault, "safety remove"));
  });
  if (flags.json) printJson({ cids: removed });
  else print(`Removed ${count(removed.length, "pair")}.`);
}

export async function screen(words: string[], flags: MemoryFlags): Promise<void> {
  const text = words.length > 0 ? words.join(" ") : await readText("-", FILE_BYTES_MAX);
  const cause = await withVault(flags, ({ safety }) => safety.screen(text));
  if (cause) process.exitCode = EXIT.checkFailed;
  if (flags.json) printJson({ withheld: cause !== undefined, cause });
  else print(cause ? `withheld: ${cause}` : "passes");
}
