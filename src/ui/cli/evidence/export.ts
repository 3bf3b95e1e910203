import { count, shellWord } from "../../../base/display.js";
import { errorMessage } from "../../../base/errors.js";
import { resolveAgent, resolveHome } from "../../../base/home.js";
import { openLedger } from "../../../ledger/open.js";
import { readActiveEpoch } from "../../../ledger/own-chain.js";
import { bundleLines, chainArrayLines } from "../../../ledger/verify/export.js";
import { readStoredPolicy } from "../../../policy/constitution/store.js";
import { type OutFlags, OWNER_ONLY, save } from "../terminal/out-file.js";
import { printNote } from "../terminal/output.js";
import { isContinuation } from "../terminal/overwrite.js";
import { goesToFile, withProgress, withRecordCount } from "../terminal/progress.js";
import { operatorKeyLines } from "./keys.js";

export async function exportChain(
  flags: OutFlags & {
    bundle?: boolean;
    withText?: boolean;
    agent?: string;
  },
): Promise<void> {
  const agent = resolveAgent(flags.agent);
  const { ed25519, origin, sequence } = await readActiveEpoch(agent);
  const ledger = await openLedger({ agent });
  let records = 0;
  const onRecord = (): number => records++;
  try {
    const lines = flags.bundle
      ? bundleLines(ledger, { agent, withText: flags.withText ?? false, readPolicy, onRecord })
      : chainArrayLines(ledger, onRecord);
    await withProgress(goesToFile(flags.out), (onProgress) =>
      save(flags, withRecordCount(lines, onProgress), {
        mode: flags.withText ? OWNER_ONLY : 0o666,
        mayOverwrite: isContinuation,
      }),
    );
  } finally {
    await ledger.close();
  }
  const check = `verify ${flags.out === "-" ? "FILE" : shellWord(flags.out)} --pubkey ${ed25519}`;
  const hasOneKey = sequence === 0;
  printNote(
    `Exported ${count(records, "record")} of agent ${agent} (${origin}).`,
    `Public key: ${ed25519}`,
    ...operatorKeyLines(),
    "Hand over the key separately from the file. To check the chain:",
    `  lorica ${check}`,
    ...(hasOneKey && !flags.bundle ? [`  capsule ${check}`] : []),
  );
}

function readPolicy(hash: string): string | undefined {
  try {
    return readStoredPolicy(resolveHome(), hash).text;
  } catch (error) {
    printNote(`lorica: the bundle lacks policy ${hash}: ${errorMessage(error)}`);
    return undefined;
  }
}
