import { count } from "../../../base/display.js";
import { LoricaError } from "../../../base/errors.js";
import { resolveAgent } from "../../../base/home.js";
import { findFailure } from "../../../ledger/verify/assessment.js";
import { emptySourceError, parseChainSource, type SourceFlags } from "../arguments/chain-source.js";
import { readTrustFlags, type TrustFlags } from "../arguments/trust.js";
import { EXIT, print, printJson } from "../terminal/output.js";
import { withProgress } from "../terminal/progress.js";
import { verdictAsJson } from "./verify-json.js";
import { describeVerifyFailure } from "./verify-text.js";

export async function importCommand(
  file: string | undefined,
  flags: SourceFlags & TrustFlags & { readonly json?: boolean },
): Promise<void> {
  const source = parseChainSource(file, flags);
  if (!source) throw new LoricaError("USAGE", "give a file, --db or --pg to import from");
  const agent = resolveAgent(flags.agent);
  const trust = await readTrustFlags(flags, false);
  const { importChain } = await import("../../../ledger/verify/import.js");
  const verification = await withProgress(true, (onProgress) =>
    importChain(source, { agent }, { trust, onProgress }),
  );

  const failure = findFailure(verification);
  if (failure) process.exitCode = EXIT.checkFailed;
  else if (verification.total === 0) throw emptySourceError(source);
  if (flags.json) return printJson(verdictAsJson(verification, failure));
  if (failure) return print(...describeVerifyFailure(verification, failure), "Nothing was imported.");
  print(
    `Verified and imported ${count(verification.total, "record")}. Agent ${agent} continues the chain with its own key.`,
  );
}
