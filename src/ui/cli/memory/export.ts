// `lorica memory export` and `view`.

import { renderMemoriesAsHtml, renderMemoriesAsJson } from "../../../memory/export.js";
import { unknownMemoryError } from "../../../memory/keyless-vault.js";
import type { StoredMemory } from "../../../memory/model.js";
import type { Vault } from "../../../memory/vault.js";
import { warnIfUnknownAgent } from "../arguments/agent.js";
import { type OutFlags, OWNER_ONLY, save, saveFile } from "../terminal/out-file.js";
import { printNote } from "../terminal/output.js";
import { isContinuation, isSamePage, type OverwriteCheck } from "../terminal/overwrite.js";
import { goesToFile, withProgress, withRecordCount } from "../terminal/progress.js";
import { type MemoryFlags, withKeylessVault, withVault } from "./open.js";

interface Flags extends MemoryFlags, OutFlags {
  readonly cid?: string;
}

export async function exportMemories({ car, ...flags }: Flags & { readonly car?: string }): Promise<void> {
  if (car === undefined) return write(flags, renderMemoriesAsJson, isContinuation);
  const { exportCar, continuesCar } = await import("../../../memory/backup/car.js");
  await withKeylessVault(flags, (keyless) =>
    withProgress(
      true,
      () =>
        saveFile({ ...flags, out: car }, exportCar(keyless), {
          mode: OWNER_ONLY,
          mayOverwrite: continuesCar,
        }),
      "writing the blocks",
    ),
  );
  printNote(`Wrote ${car}. Its blocks are encrypted: a restore needs the key backup too.`);
}

export function view(flags: Flags): Promise<void> {
  return write(flags, renderMemoriesAsHtml, isSamePage);
}

async function write(
  flags: Flags,
  render: (memories: AsyncIterable<StoredMemory>) => AsyncIterable<string>,
  renews: OverwriteCheck,
): Promise<void> {
  warnIfUnknownAgent(flags.agent);
  await withVault(flags, (vault) =>
    withProgress(goesToFile(flags.out), async (onProgress) =>
      save(flags, render(withRecordCount(await selectMemories(vault, flags.cid), onProgress)), {
        mode: OWNER_ONLY,
        mayOverwrite: renews,
      }),
    ),
  );
  if (flags.out !== "-")
    printNote(
      `Wrote ${flags.out}. It is not encrypted, and forgetting a memory does not remove it from this file.`,
    );
}

async function selectMemories(vault: Vault, cid: string | undefined): Promise<AsyncIterable<StoredMemory>> {
  if (cid === undefined) return vault.list();
  const memory = await vault.get(cid);
  if (!memory) throw unknownMemoryError(cid);
  return (async function* (): AsyncIterable<StoredMemory> {
    yield memory;
  })();
}
