import { LoricaError } from "../../base/errors.js";
import { knownAgents, resolveAgent, resolveHome } from "../../base/home.js";
import { judgeAnchors } from "../../ledger/anchors/verdict.js";
import { noChain } from "../../ledger/chain.js";
import { PRIMITIVES } from "../../ledger/keys/primitives.js";
import { parseWitnessKey } from "../../record/proof/cosignature.js";
import type { Level } from "../../record/proof/examine.js";
import { isReportFile } from "../report/read.js";
import { type AnchorFlags, anchorTrustOf } from "./anchor-trust.js";
import { readCheckpoints } from "./checkpoint-file.js";
import { EXIT, print, printJson } from "./output.js";
import { withProgress } from "./progress.js";
import { emptySource, namedSource, type SourceFlags, sourceOf } from "./source.js";
import { type ExplainedTrust, type TrustFlags, trustOf } from "./trust.js";
import { adviceOnAge, adviceOnOperators, describeFailure, describePass } from "./verdict.js";
import { findingsAsJson, verdictAsJson } from "./verdict-json.js";
import { verifyReport } from "./verify-report.js";
import { judgeWitness } from "./witness-verdict.js";

/** By then the examiners' threads have started. Each one that starts lets the heap grow again. */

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
  const isOwnChain = !namedSource(file, flags);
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
  const source = sourceOf(file, flags);
  const level = levelOf(flags);
  const trust: ExplainedTrust =
    level === "signatures" ? await trustOf(flags, isOwnChain) : { keys: [], reasons: new Map() };
  const checkpoints = await readCheckpoints(flags.checkpoint);
  const witness = flags.witness === undefined ? undefined : parseWitnessKey(PRIMITIVES.sha256, flags.witness);
  const anchorTrust = anchorTrustOf(flags, isOwnChain);
  const needsAnchor = (flags.tsaCa ?? flags.rpc) !== undefined;
  if (file !== undefined && (flags.report || isReportFile(file))) {
    if (level !== "signatures")
      throw new LoricaError("USAGE", "a report is always checked with its signatures");
    return verifyReport(file, { trust, checkpoints, witness, anchorTrust, needsAnchor }, flags);
  }

  const { verifySource } = await import("../../ledger/verify/verify.js");
  const verification = await withProgress(!flags.quiet, (onProgress) =>
    verifySource(source, {
      level,
      trust,
      checkpoints,
      onProgress,
    }),
  );
  if (verification.total === 0 && !verification.fault)
    throw isOwnChain ? noChain(resolveAgent(flags.agent)) : emptySource(source);
  if (verification.receipt && checkpoints.length > 0)
    throw new LoricaError("USAGE", "a receipt has its own checkpoint, and cannot be checked against another");

  const isSound = level === "signatures" && !describeFailure(verification);
  const anchors = isSound ? await judgeAnchors(verification, anchorTrust, needsAnchor) : undefined;
  const witnessed = isSound && witness ? judgeWitness(verification, checkpoints, witness) : undefined;
  const flaw = anchors?.failure ?? witnessed?.failure;
  const fault = flaw ? { ...flaw, position: verification.total, id: null } : verification.fault;
  const failure = describeFailure({ ...verification, fault });
  failure?.push(...(file ? adviceOnAge(fault, checkpoints) : []), ...adviceOnOperators(fault, trust));
  const lines =
    failure ??
    describePass(verification, trust, checkpoints, [...(witnessed?.lines ?? []), ...(anchors?.lines ?? [])]);
  process.exitCode = failure ? EXIT.checkFailed : EXIT.fine;
  if (flags.json)
    printJson({
      ...verdictAsJson({ ...verification, fault }),
      ...(!failure && findingsAsJson(verification, { trust, checkpoints, anchors, witnessed })),
      text: lines.map((line) => line.trim()),
    });
  else if (!flags.quiet) print(...lines);
}

/** As in the Python reference, a pinned key always means that signatures are checked. So do checkpoints, witnesses and anchors. */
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
}: VerifyFlags): Level {
  if ((pubkey ?? pubkeyFile ?? operatorKey ?? checkpoint ?? witness ?? tsaCa ?? rpc) !== undefined)
    return "signatures";
  if (structural) return "structural";
  return full ? "full" : "signatures";
}
