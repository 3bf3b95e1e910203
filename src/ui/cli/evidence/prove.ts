import { shellWord } from "../../../base/display.js";
import { LoricaError } from "../../../base/errors.js";
import { resolveAgent } from "../../../base/home.js";
import { openLedger } from "../../../ledger/open.js";
import { readActiveEpoch } from "../../../ledger/own-chain.js";
import { makeReceipt } from "../../../ledger/verify/receipts.js";
import { parseCapsuleUri } from "../../../record/capsule/uri.js";
import { type OutFlags, save } from "../terminal/out-file.js";
import { printNote } from "../terminal/output.js";

export async function prove(uri: string, flags: OutFlags & { agent?: string }): Promise<void> {
  const { chain, fragment } = parseCapsuleUri(uri);
  if (fragment !== null) {
    throw new LoricaError(
      "USAGE",
      "a receipt discloses its whole record, not a part",
      `to go ahead, leave out #${fragment}`,
    );
  }
  const agent = resolveAgent(flags.agent ?? chain ?? undefined);
  const { ed25519 } = await readActiveEpoch(agent);
  const ledger = await openLedger({ agent });
  const entry = await ledger.resolve(uri).finally(() => ledger.close());
  if (!entry)
    throw new LoricaError(
      "RECORD_UNKNOWN",
      `agent ${agent} has no record ${uri}`,
      "`lorica log --json` lists its records",
    );

  const { sequence } = entry.record;
  const receipt = await makeReceipt({ agent }, sequence);
  await save(flags, JSON.stringify(receipt, null, 2).split("\n"));
  printNote(
    `Receipt for record ${sequence} of agent ${agent}. To check it:`,
    `  lorica verify ${flags.out === "-" ? "FILE" : shellWord(flags.out)} --pubkey ${ed25519}`,
  );
}
