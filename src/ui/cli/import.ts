import { LoricaError } from "../../base/errors.js";
import { resolveAgent } from "../../base/home.js";
import { count } from "../../base/words.js";
import { findFailure } from "../../ledger/verify/assessment.js";
import { EXIT, print, printJson } from "./output.js";
import { withProgress } from "./progress.js";
import { emptySource, namedSource, type SourceFlags } from "./source.js";
import { type TrustFlags, trustOf } from "./trust.js";
import { describeFailure } from "./verdict.js";
import { verdictAsJson } from "./verdict-json.js";

export async function importChain(
  file: string | undefined,
  flags: SourceFlags & TrustFlags & { readonly json?: boolean },
): Promise<void> {
  const source = namedSource(file, flags);
  if (!source) throw new LoricaError("USAGE", "give a file, --db or --pg to import from");
  const agent = resolveAgent(flags.agent);
  const trust = await trustOf(flags, false);
  const { importChain } = await import("../../ledger/verify/import.js");
  const verification = await withProgress(true, (onProgress) =>
    importChain(source, { agent }, { trust, onProgress }),
  );

  const failure = findFailure(verification);
  if (failure) process.exitCode = EXIT.checkFailed;
  else if (verification.total === 0) throw emptySource(source);
  if (flags.json) return printJson(verdictAsJson(verification, failure));
  if (failure) return print(...describeFailure(verification, failure), "Nothing was imported.");
  print(
    `Verified and imported ${count(verification.total, "record")}. Agent ${agent} continues the chain with its own key.`,
  );
}
