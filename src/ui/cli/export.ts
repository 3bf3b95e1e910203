import { resolveAgent } from "../../base/home.js";
import { count, shellWord } from "../../base/words.js";
import type { Ledger } from "../../ledger/ledger.js";
import { openLedger } from "../../ledger/open.js";
import { activeEpoch, operatorKeyLines } from "./keys.js";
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
  const { ed25519, origin, sequence } = await activeEpoch(agent);
  const ledger = await openLedger({ agent });
  const written = { records: 0 };
  try {
    const lines = flags.bundle
      ? (await import("./bundle.js")).bundleLines(ledger, agent, written, flags.withText ?? false)
      : arrayLines(ledger, written);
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
    `Exported ${count(written.records, "record")} of agent ${agent} (${origin}).`,
    `Public key: ${ed25519}`,
    ...operatorKeyLines(),
    "Hand over the key separately from the file. To check the chain:",
    `  lorica ${check}`,
    ...(hasOneKey && !flags.bundle ? [`  capsule ${check}`] : []),
  );
}

/** A JSON array with a record on each line. */
async function* arrayLines(ledger: Ledger, written: { records: number }): AsyncIterable<string> {
  let previous = "[";
  for await (const { json } of ledger.read()) {
    yield written.records++ === 0 ? previous : `${previous},`;
    previous = json;
  }
  yield* [previous, "]"];
}
