import { addUnlessKnown, readMemories } from "../../memory/index.js";
import { grouped, print, printJson } from "../output.js";
import { withProgress } from "../progress.js";
import { type MemoryFlags, withVault } from "./open.js";
import { memories } from "./phrases.js";

export async function importFiles(paths: string[], flags: MemoryFlags): Promise<void> {
  const brought = await readMemories(paths);
  const { added, known } = await withVault(flags, (vault) =>
    withProgress(true, (onProgress) => addUnlessKnown(vault, brought, onProgress)),
  );
  if (flags.json) printJson({ added, known });
  else
    print(
      `Imported ${memories(added)}${known > 0 ? `, and passed over ${grouped(known)} that the vault had` : ""}.`,
    );
}
