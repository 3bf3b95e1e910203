import { count, formatThousands } from "../../../base/display.js";
import { findFailure } from "../../../ledger/verify/assessment.js";
import type { KeylessVault } from "../../../memory/keyless-vault.js";
import { type MemoryVerdict, verifyMemory, verifyMemoryAnchors } from "../../../memory/verify.js";
import { resolveChainSource } from "../arguments/chain-source.js";
import { type AnchorFlags, readAnchorTrustFlags, readTrustFlags } from "../arguments/trust.js";
import { EXIT, print, printJson } from "../terminal/output.js";
import { withProgress } from "../terminal/progress.js";
import { type MemoryFlags, withKeylessVault } from "./open.js";

interface Flags extends MemoryFlags, AnchorFlags {
  readonly cid?: string;
}

type Outcome = Partial<MemoryVerdict> & { readonly failure?: string; readonly lines?: string[] };

export async function verify(flags: Flags): Promise<void> {
  const {
    failure,
    lines = [],
    blocks = 0,
    forgotten = 0,
  } = await withKeylessVault(flags, (keyless) => verifyChainAndBlocks(keyless, flags));
  process.exitCode = failure ? EXIT.checkFailed : EXIT.fine;
  if (flags.json) printJson({ valid: !failure, blocks, forgotten, anchors: lines, error: failure ?? null });
  else if (failure) print(`FAIL: ${failure}`);
  else {
    const details = [
      "Each matches its CID, links to the previous block, and is sealed in a verified chain.",
      ...(forgotten > 0 ? [`Forgotten, each with a certificate: ${formatThousands(forgotten)}.`] : []),
      ...lines,
    ];
    print(`PASS: ${count(blocks, "block")} verified`, ...details.map((line) => `  ${line}`));
  }
}

async function verifyChainAndBlocks(keyless: KeylessVault, flags: Flags): Promise<Outcome> {
  const trust = await readTrustFlags(flags, true);
  const { verifySource } = await import("../../../ledger/verify/verify.js");
  const chain = await withProgress(true, (onProgress) =>
    verifySource(resolveChainSource(undefined, flags), {
      level: "signatures",
      trust,
      checkpoints: [],
      onProgress,
    }),
  );
  const broken = findFailure(chain);
  if (broken)
    return { failure: `the chain does not verify: at record ${broken.position}: ${broken.message}` };
  const verdict = await withProgress(true, () => verifyMemory(keyless, flags.cid), "checking the blocks");
  if (verdict.fault) return { ...verdict, failure: verdict.fault };
  const isRequired = (flags.tsaCa ?? flags.rpc) !== undefined;
  const anchors = await verifyMemoryAnchors(chain, verdict, readAnchorTrustFlags(flags, true), isRequired);
  return { ...verdict, lines: [...anchors.lines], failure: anchors.failure?.message };
}
