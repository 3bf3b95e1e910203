// The overall result of a verification: the records, their signer, the anchors and the witness together.
// Pass or fail is decided here. The CLI and the console only display the result.
import { LoricaError } from "../../base/errors.js";
import { agentFolder } from "../../base/home.js";
import type { ChainVerdict } from "../../record/proof/chain.js";
import type { Checkpoint } from "../../record/proof/checkpoint.js";
import { cosignedAt, type Witness } from "../../record/proof/cosignature.js";
import type { VerifyLevel } from "../../record/proof/examine.js";
import { type Fault, newFlaw } from "../../record/proof/faults.js";
import type { AnchorTrust } from "../anchors/model.js";
import { type AnchorVerdict, ownAnchorTrust, verifyAnchors } from "../anchors/verdict.js";
import { NODE_PRIMITIVES } from "../keys/primitives.js";
import type { ChainSource } from "../sources/source.js";
import { ledgerPath } from "../store.js";
import { type ExplainedTrust, resolveTrust } from "./trusted-keys.js";
import type { Verification, VerifyOptions } from "./verify.js";

/** What the person verifying trusts, and which outside evidence they insist on. */
export interface VerifyRequirements {
  readonly trust: ExplainedTrust;
  /** Checkpoints that were kept apart from the chain. */
  readonly checkpoints: readonly Checkpoint[];
  /** If set, this witness must have cosigned a checkpoint. */
  readonly witness?: Witness | undefined;
  readonly anchorTrust: AnchorTrust;
  /** If true, at least one anchor must be confirmed. */
  readonly needsAnchor: boolean;
}

export interface VerifyFailure extends Fault {
  /** Which check failed: the records themselves, trust in their signer, or an anchor or witness. */
  readonly stage: "records" | "signer" | "evidence";
}

/** The largest checkpoint that a witness cosigned, and when it did so. */
export interface WitnessedSize {
  readonly name: string;
  readonly size: number;
  readonly time: string;
}

export interface Assessment {
  readonly verification: Verification;
  readonly trust: ExplainedTrust;
  /** Undefined if the verification passed. */
  readonly failure: VerifyFailure | undefined;
  /** The size of the largest outside checkpoint, or 0. Records after it could be cut off without a trace. */
  readonly completeUpTo: number;
  /** Anchors and the witness are checked only after the records and their signatures have passed. */
  readonly anchors?: AnchorVerdict;
  readonly witnessed?: WitnessedSize | undefined;
}

/** Verifies a chain, a bundle or a receipt against the requirements. Changes nothing. */
export async function assessChain(
  source: ChainSource,
  level: VerifyLevel,
  requirements: VerifyRequirements,
  onProgress?: VerifyOptions["onProgress"],
): Promise<Assessment> {
  const { trust, checkpoints } = requirements;
  const { verifySource } = await import("./verify.js");
  const verification = await verifySource(source, { level, trust, checkpoints, onProgress });
  if (verification.receipt && checkpoints.length > 0)
    throw new LoricaError("USAGE", "a receipt has its own checkpoint, and cannot be checked against another");
  return assessVerification(verification, requirements);
}

/** Verifies an agent's live ledger with this machine's keys, as `lorica verify` does when given no options. */
export async function assessOwnChain(home: string, agent: string): Promise<Assessment> {
  const folder = agentFolder(home, agent);
  return assessChain({ database: ledgerPath(folder) }, "signatures", {
    trust: await resolveTrust({ home, agent: () => agent, isOwnChain: true }),
    checkpoints: [],
    anchorTrust: ownAnchorTrust(folder),
    needsAnchor: false,
  });
}

/**
 * Adds the anchor and witness checks to a verification of the records. Evidence that is required but absent is a
 * failure, so that nobody can get a pass by removing an anchor or a cosignature.
 */
export async function assessVerification(
  verification: Verification,
  { trust, checkpoints, witness, anchorTrust, needsAnchor }: VerifyRequirements,
): Promise<Assessment> {
  const completeUpTo = Math.max(0, ...checkpoints.map(({ size }) => size));
  const base = { verification, trust, completeUpTo, failure: findFailure(verification) };
  if (base.failure || verification.level !== "signatures") return base;

  const anchors = await verifyAnchors(verification, anchorTrust, needsAnchor);
  const enclosed = verification.enclosed.map(({ checkpoint }) => checkpoint);
  const witnessed = witness && findLargestCosigned([...checkpoints, ...enclosed], witness);
  const flaw =
    anchors.failure ??
    (witness && !witnessed
      ? newFlaw("witness", `${witness.name} cosigned none of the checkpoints`)
      : undefined);
  const failure = flaw && { ...flaw, stage: "evidence" as const, position: verification.total, id: null };
  return { ...base, failure, anchors, witnessed };
}

/** Why the records do not pass, if they do not. A damaged record takes precedence over an untrusted signer. */
export function findFailure({ fault, unconfirmed }: ChainVerdict): VerifyFailure | undefined {
  if (fault) return { ...fault, stage: "records" };
  if (!unconfirmed) return undefined;
  const { position, id, fingerprint } = unconfirmed;
  const detail = `no trusted key has the fingerprint ${fingerprint}; pin one with --pubkey`;
  return { ...newFlaw("unconfirmed", detail), stage: "signer", position, id };
}

function findLargestCosigned(
  checkpoints: readonly Checkpoint[],
  witness: Witness,
): WitnessedSize | undefined {
  return checkpoints
    .flatMap((checkpoint) => {
      const seconds = cosignedAt(NODE_PRIMITIVES, checkpoint, witness);
      if (seconds === undefined) return [];
      return { name: witness.name, size: checkpoint.size, time: new Date(seconds * 1000).toJSON() };
    })
    .sort((a, b) => b.size - a.size)[0];
}
