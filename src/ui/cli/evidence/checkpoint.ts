import { count, shellWord } from "../../../base/display.js";
import { resolveAgent } from "../../../base/home.js";
import { openLedger } from "../../../ledger/open.js";
import { parseCheckpoint } from "../../../record/proof/checkpoint.js";
import { type OutFlags, save } from "../terminal/out-file.js";
import { printNote } from "../terminal/output.js";

export async function checkpoint(flags: OutFlags & { agent?: string }): Promise<void> {
  const agent = resolveAgent(flags.agent);
  const ledger = await openLedger({ agent });
  const note = await ledger.checkpoint().finally(() => ledger.close());
  await save(flags, note.trimEnd().split("\n"));
  printNote(
    `Checkpoint of ${count(parseCheckpoint(note).size, "record")} of agent ${agent}. Keep it where this machine cannot change it.`,
    `To check the chain against it: lorica verify --checkpoint ${flags.out === "-" ? "FILE" : shellWord(flags.out)}`,
  );
}
