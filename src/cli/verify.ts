import { readFileSync, statSync } from "node:fs";
import { errorMessage, LoricaError } from "../errors.js";
import { resolveAgent } from "../home.js";
import { loadVerifier, noChain } from "../ledger/index.js";
import { type Checkpoint, type Level, NOTE_CHARACTERS_MAX, parseCheckpoint } from "../proof/index.js";
import { EXIT, print, printJson } from "./output.js";
import { withProgress } from "./progress.js";
import { emptySource, namedSource, type SourceFlags, sourceOf } from "./source.js";
import { type TrustFlags, trustOf } from "./trust.js";
import { describeFailure, describePass, verdictAsJson } from "./verdict.js";

interface VerifyFlags extends SourceFlags, TrustFlags {
  readonly structural?: boolean;
  readonly full?: boolean;
  readonly checkpoint?: readonly string[];
  readonly json?: boolean;
  readonly quiet?: boolean;
}

export async function verify(file: string | undefined, flags: VerifyFlags): Promise<void> {
  const source = sourceOf(file, flags);
  const isOwnChain = !namedSource(file, flags);
  const level = levelOf(flags);
  const trust = level === "signatures" ? await trustOf(flags, isOwnChain) : { keys: [], reasons: new Map() };
  const checkpoints = (flags.checkpoint ?? []).map(readCheckpoint);

  const { verifySource } = await loadVerifier();
  const verification = await withProgress(!flags.quiet, (onProgress) =>
    verifySource(source, { level, trust, checkpoints, onProgress }),
  );
  if (verification.total === 0 && !verification.fault)
    throw isOwnChain ? noChain(resolveAgent(flags.agent)) : emptySource(source);
  if (verification.receipt && checkpoints.length > 0)
    throw new LoricaError("USAGE", "a receipt has its own checkpoint, and cannot be checked against another");

  const failure = describeFailure(verification);
  process.exitCode = failure ? EXIT.checkFailed : EXIT.fine;
  if (flags.json) printJson(verdictAsJson(verification));
  else if (!flags.quiet) print(...(failure ?? describePass(verification, trust, checkpoints, [])));
}

/** As in the Python reference, a pinned key always means that signatures are checked. So does a checkpoint. */
function levelOf({ pubkey, pubkeyFile, checkpoint, structural, full }: VerifyFlags): Level {
  if ((pubkey ?? pubkeyFile ?? checkpoint) !== undefined) return "signatures";
  if (structural) return "structural";
  return full ? "full" : "signatures";
}

function readCheckpoint(path: string): Checkpoint {
  try {
    if (statSync(path).size > NOTE_CHARACTERS_MAX) throw new Error("it is too large to be a checkpoint");
    return parseCheckpoint(new TextDecoder().decode(readFileSync(path)));
  } catch (cause) {
    const hint = cause instanceof LoricaError ? cause.hint : undefined;
    throw new LoricaError("CHECKPOINT_INVALID", `cannot read ${path}: ${errorMessage(cause)}`, hint, {
      cause,
    });
  }
}
