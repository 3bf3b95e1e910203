import { errorMessage } from "../../base/errors.js";
import { resolveAgent, resolveHome } from "../../base/home.js";
import { count, shellWord } from "../../base/words.js";
import { openLedger } from "../../ledger/open.js";
import { readActiveEpoch } from "../../ledger/own-chain.js";
import { bundleLines, chainArrayLines } from "../../ledger/verify/export.js";
import { readKeptPolicy } from "../../policy/constitution/store.js";
import { operatorKeyLines } from "./keys.js";
import { tell } from "./output.js";
import { counted, goesToFile, withProgress } from "./progress.js";
import { isContinuation } from "./renewal.js";
import { OWNER_ONLY, save, type Target } from "./save.js";

export async function exportChain(
  flags: Target & {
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
      save(flags, counted(lines, onProgress), {
        mode: flags.withText ? OWNER_ONLY : 0o666,
        renews: isContinuation,
      }),
    );
  } finally {
    await ledger.close();
  }
  const check = `verify ${flags.out === "-" ? "FILE" : shellWord(flags.out)} --pubkey ${ed25519}`;
  const hasOneKey = sequence === 0;
  tell(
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
    return readKeptPolicy(resolveHome(), hash).text;
  } catch (error) {
    tell(`lorica: the bundle lacks policy ${hash}: ${errorMessage(error)}`);
    return undefined;
  }
}
