import {
  loadCommands,
  renderPage,
  type StoredMemory,
  unknownMemory,
  type Vault,
} from "../../memory/index.js";
import { tell } from "../output.js";
import { counted, goesToFile, withProgress } from "../progress.js";
import { OWNER_ONLY, save, saveFile } from "../save.js";
import { tellIfUnknown } from "../unknown-agent.js";
import { type MemoryFlags, withCustodian, withVault } from "./open.js";

interface Flags extends MemoryFlags {
  readonly cid?: string;
  readonly out: string;
}

export async function exportMemories({ car, ...flags }: Flags & { readonly car?: string }): Promise<void> {
  if (car === undefined) return write(flags, asJsonArray);
  const { carOf } = await loadCommands();
  await withCustodian(flags, (custodian) =>
    withProgress(true, () => saveFile(car, carOf(custodian), OWNER_ONLY), "writing the blocks"),
  );
  tell(`Wrote ${car}. Its blocks are encrypted: a restore needs the key backup too.`);
}

export function view(flags: Flags): Promise<void> {
  return write(flags, renderPage);
}

async function write(
  flags: Flags,
  render: (memories: AsyncIterable<StoredMemory>) => AsyncIterable<string>,
): Promise<void> {
  tellIfUnknown(flags.agent);
  await withVault(flags, (vault) =>
    withProgress(goesToFile(flags.out), async (onProgress) =>
      save(flags.out, render(counted(await chosen(vault, flags.cid), onProgress)), OWNER_ONLY),
    ),
  );
  if (flags.out !== "-") tell(`Wrote ${flags.out}. It is not encrypted, and forgetting does not reach it.`);
}

async function chosen(vault: Vault, cid: string | undefined): Promise<AsyncIterable<StoredMemory>> {
  if (cid === undefined) return vault.list();
  const memory = await vault.get(cid);
  if (!memory) throw unknownMemory(cid);
  return (async function* (): AsyncIterable<StoredMemory> {
    yield memory;
  })();
}

/** A memory on each line, so that a large one never stands whole in memory. */
async function* asJsonArray(memories: AsyncIterable<StoredMemory>): AsyncIterable<string> {
  let held: string | undefined;
  for await (const memory of memories) {
    yield held === undefined ? "[" : `${held},`;
    held = JSON.stringify({ version: 1, ...memory });
  }
  yield* held === undefined ? ["[]"] : [held, "]"];
}
