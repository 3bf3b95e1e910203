// Formats the result of a verification for `--json`: the fields that qp-capsule prints, and then Lorica's
// own.
import type { Assessment } from "../../../ledger/verify/assessment.js";
import type { ChainVerdict } from "../../../record/proof/chain.js";
import type { Fault } from "../../../record/proof/faults.js";

export function verdictAsJson({ level, total }: ChainVerdict, error: Fault | undefined): object {
  return {
    valid: !error,
    level,
    capsules_verified: error?.position ?? total,
    total_capsules: total,
    errors: errorsAsJson(error),
  };
}

export function errorsAsJson(error: Fault | undefined): object[] {
  return error
    ? [{ sequence: error.position, capsule_id: error.id, error: error.message, kind: error.kind }]
    : [];
}

/** The details of a verification that passed. A field is null if nothing of that kind was checked. */
export function findingsAsJson({
  verification,
  trust,
  completeUpTo,
  anchors,
  witnessed,
}: Assessment): object {
  const { level, head, succession, foreignSigners, postQuantum, operators, unconfined, receipt } =
    verification;
  const { policies, enclosedPolicies, enclosedTexts = null } = verification;
  if (level !== "signatures") return { head };
  const trusted = (key: string): string | null => trust.reasons.get(key) ?? null;
  return {
    head,
    origin: succession[0]?.origin ?? null,
    signers: [
      ...foreignSigners.map((key) => ({ key, epoch: null, sequence: null, trusted: trusted(key) })),
      ...succession.map(({ ed25519: key, epoch, sequence }) => ({
        key,
        epoch,
        sequence,
        trusted: trusted(key),
      })),
    ],
    post_quantum: postQuantum,
    complete_up_to: completeUpTo,
    receipt: receipt
      ? { sequence: Number(receipt.record.sequence), checkpoint: receipt.checkpoint.size }
      : null,
    witness: witnessed ?? null,
    anchors: anchors?.checks ?? [],
    operators: operators.map((each) => ({ ...each, confirmed: trust.operators !== undefined })),
    unconfined,
    policies: {
      named: [...policies],
      enclosed: enclosedPolicies ? [...policies].filter((hash) => enclosedPolicies.has(hash)) : null,
    },
    texts: enclosedTexts,
  };
}
