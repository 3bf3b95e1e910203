import { count, grouped } from "../../../base/words.js";
import { findFailure } from "../../../ledger/verify/assessment.js";
import type { Custodian } from "../../../memory/custodian.js";
import { type MemoryVerdict, verifyMemory, verifyMemoryAnchors } from "../../../memory/verify.js";
import { EXIT, print, printJson } from "../output.js";
import { withProgress } from "../progress.js";
import { sourceOf } from "../source.js";
import { type AnchorFlags, anchorTrustOf, trustOf } from "../trust.js";
import { type MemoryFlags, withCustodian } from "./open.js";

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
  } = await withCustodian(flags, (keyless) => verifyChainAndBlocks(keyless, flags));
  process.exitCode = failure ? EXIT.checkFailed : EXIT.fine;
  if (flags.json) printJson({ valid: !failure, blocks, forgotten, anchors: lines, error: failure ?? null });
  else if (failure) print(`FAIL: ${failure}`);
  else {
    const details = [
      "Each matches its CID, links to the previous block, and is sealed in a verified chain.",
      ...(forgotten > 0 ? [`Forgotten, each with a certificate: ${grouped(forgotten)}.`] : []),
      ...lines,
    ];
    print(`PASS: ${count(blocks, "block")} verified`, ...details.map((line) => `  ${line}`));
  }
}

async function verifyChainAndBlocks(keyless: Custodian, flags: Flags): Promise<Outcome> {
  const trust = await trustOf(flags, true);
  const { verifySource } = await import("../../../ledger/verify/verify.js");
  const chain = await withProgress(true, (onProgress) =>
    verifySource(sourceOf(undefined, flags), { level: "signatures", trust, checkpoints: [], onProgress }),
  );
  const broken = findFailure(chain);
  if (broken)
    return { failure: `the chain does not verify: at record ${broken.position}: ${broken.message}` };
  const verdict = await withProgress(true, () => verifyMemory(keyless, flags.cid), "checking the blocks");
  if (verdict.fault) return { ...verdict, failure: verdict.fault };
  const isRequired = (flags.tsaCa ?? flags.rpc) !== undefined;
  const anchors = await verifyMemoryAnchors(chain, verdict, anchorTrustOf(flags, true), isRequired);
  return { ...verdict, lines: [...anchors.lines], failure: anchors.failure?.message };
}
