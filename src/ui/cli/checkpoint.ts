import { resolveAgent } from "../../base/home.js";
import { count, shellWord } from "../../base/words.js";
import { openLedger } from "../../ledger/open.js";
import { parseCheckpoint } from "../../record/proof/checkpoint.js";
import { tell } from "./output.js";
import { save, type Target } from "./save.js";

export async function checkpoint(flags: Target & { agent?: string }): Promise<void> {
  const agent = resolveAgent(flags.agent);
  const ledger = await openLedger({ agent });
  const note = await ledger.checkpoint().finally(() => ledger.close());
  await save(flags, note.trimEnd().split("\n"));
  tell(
    `Checkpoint of ${count(parseCheckpoint(note).size, "record")} of agent ${agent}. Keep it where this machine cannot change it.`,
    `To check the chain against it: lorica verify --checkpoint ${flags.out === "-" ? "FILE" : shellWord(flags.out)}`,
  );
}
