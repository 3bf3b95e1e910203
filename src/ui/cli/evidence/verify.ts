import { LoricaError } from "../../../base/errors.js";
import { knownAgents, resolveAgent, resolveHome } from "../../../base/home.js";
import { noChainError } from "../../../ledger/chain.js";
import { NODE_PRIMITIVES } from "../../../ledger/keys/primitives.js";
import { assessChain, type VerifyRequirements } from "../../../ledger/verify/assessment.js";
import { NO_TRUST } from "../../../ledger/verify/trusted-keys.js";
import { parseWitnessKey } from "../../../record/proof/cosignature.js";
import type { VerifyLevel } from "../../../record/proof/examine.js";
import { isReportFile } from "../../report/read.js";
import {
  emptySourceError,
  parseChainSource,
  resolveChainSource,
  type SourceFlags,
} from "../arguments/chain-source.js";
import {
  type AnchorFlags,
  readAnchorTrustFlags,
  readCheckpoints,
  readTrustFlags,
  type TrustFlags,
} from "../arguments/trust.js";
import { EXIT, print, printJson } from "../terminal/output.js";
import { withProgress } from "../terminal/progress.js";
import { findingsAsJson, verdictAsJson } from "./verify-json.js";
import { verifyReport } from "./verify-report.js";
import {
  describePass,
  describeVerifyFailure,
  hintForOlderFile,
  hintForUnknownOperator,
} from "./verify-text.js";

interface VerifyFlags extends SourceFlags, TrustFlags, AnchorFlags {
  readonly report?: boolean;
  readonly structural?: boolean;
  readonly full?: boolean;
  readonly checkpoint?: readonly string[];
  readonly witness?: string;
  readonly json?: boolean;
  readonly quiet?: boolean;
}

export async function verify(file: string | undefined, flags: VerifyFlags): Promise<void> {
  if (flags.report && file === undefined) throw new LoricaError("USAGE", "--report needs a file");
  const isOwnChain = !parseChainSource(file, flags);
  if (
    isOwnChain &&
    (flags.pubkey ?? flags.pubkeyFile ?? flags.checkpoint) &&
    knownAgents(resolveHome()).length === 0
  )
    throw new LoricaError(
      "USAGE",
      "there is no chain on this machine",
      "name the file to check: lorica verify FILE",
    );
  const source = resolveChainSource(file, flags);
  const level = levelOf(flags);
  const requirements: VerifyRequirements = {
    trust: level === "signatures" ? await readTrustFlags(flags, isOwnChain) : NO_TRUST,
    checkpoints: await readCheckpoints(flags.checkpoint),
    witness: flags.witness === undefined ? undefined : parseWitnessKey(NODE_PRIMITIVES.sha256, flags.witness),
    anchorTrust: readAnchorTrustFlags(flags, isOwnChain),
    needsAnchor: (flags.tsaCa ?? flags.rpc) !== undefined,
  };
  if (file !== undefined && (flags.report || isReportFile(file))) {
    if (level !== "signatures")
      throw new LoricaError("USAGE", "a report is always checked with its signatures");
    return verifyReport(file, requirements, flags);
  }

  const assessment = await withProgress(!flags.quiet, (onProgress) =>
    assessChain(source, level, requirements, onProgress),
  );
  const { verification, failure } = assessment;
  if (verification.total === 0 && !verification.fault)
    throw isOwnChain ? noChainError(resolveAgent(flags.agent)) : emptySourceError(source);

  const lines = failure
    ? [
        ...describeVerifyFailure(verification, failure),
        ...(file ? hintForOlderFile(failure, requirements.checkpoints) : []),
        ...hintForUnknownOperator(failure, requirements.trust),
      ]
    : describePass(assessment);
  process.exitCode = failure ? EXIT.checkFailed : EXIT.fine;
  if (flags.json)
    printJson({
      ...verdictAsJson(verification, failure),
      ...(!failure && findingsAsJson(assessment)),
      text: lines.map((line) => line.trim()),
    });
  else if (!flags.quiet) print(...lines);
}

/**
 * A pinned key always means that signatures are checked, as in qp-capsule. So does a checkpoint, witness or
 * anchor.
 */
function levelOf({
  pubkey,
  pubkeyFile,
  operatorKey,
  checkpoint,
  witness,
  tsaCa,
  rpc,
  structural,
  full,
}: VerifyFlags): VerifyLevel {
  if ((pubkey ?? pubkeyFile ?? operatorKey ?? checkpoint ?? witness ?? tsaCa ?? rpc) !== undefined)
    return "signatures";
  if (structural) return "structural";
  return full ? "full" : "signatures";
}
