// `lorica memory export` and `view`.
import { unknownMemory } from "../../../memory/custodian.js";
import { renderJson, renderPage } from "../../../memory/export.js";
import type { StoredMemory } from "../../../memory/model.js";
import type { Vault } from "../../../memory/vault.js";
import { tell } from "../output.js";
import { counted, goesToFile, withProgress } from "../progress.js";
import { isContinuation, isSamePage, type Renewal } from "../renewal.js";
import { OWNER_ONLY, save, saveFile, type Target } from "../save.js";
import { tellIfUnknown } from "../unknown-agent.js";
import { type MemoryFlags, withCustodian, withVault } from "./open.js";

interface Flags extends MemoryFlags, Target {
  readonly cid?: string;
}

export async function exportMemories({ car, ...flags }: Flags & { readonly car?: string }): Promise<void> {
  if (car === undefined) return write(flags, renderJson, isContinuation);
  const { carOf, continuesCar } = await import("../../../memory/backup/car.js");
  await withCustodian(flags, (keyless) =>
    withProgress(
      true,
      () => saveFile({ ...flags, out: car }, carOf(keyless), { mode: OWNER_ONLY, renews: continuesCar }),
      "writing the blocks",
    ),
  );
  tell(`Wrote ${car}. Its blocks are encrypted: a restore needs the key backup too.`);
}

export function view(flags: Flags): Promise<void> {
  return write(flags, renderPage, isSamePage);
}

async function write(
  flags: Flags,
  render: (memories: AsyncIterable<StoredMemory>) => AsyncIterable<string>,
  renews: Renewal,
): Promise<void> {
  tellIfUnknown(flags.agent);
  await withVault(flags, (vault) =>
    withProgress(goesToFile(flags.out), async (onProgress) =>
      save(flags, render(counted(await chosen(vault, flags.cid), onProgress)), { mode: OWNER_ONLY, renews }),
    ),
  );
  if (flags.out !== "-")
    tell(
      `Wrote ${flags.out}. It is not encrypted, and forgetting a memory does not remove it from this file.`,
    );
}

async function chosen(vault: Vault, cid: string | undefined): Promise<AsyncIterable<StoredMemory>> {
  if (cid === undefined) return vault.list();
  const memory = await vault.get(cid);
  if (!memory) throw unknownMemory(cid);
  return (async function* (): AsyncIterable<StoredMemory> {
    yield memory;
  })();
}
