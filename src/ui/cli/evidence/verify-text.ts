// Formats the result of a verification as text: what it established, and what it did not.

import { count } from "../../../base/display.js";
import { NODE_PRIMITIVES } from "../../../ledger/keys/primitives.js";
import type { Assessment, VerifyFailure } from "../../../ledger/verify/assessment.js";
import type { ExplainedTrust } from "../../../ledger/verify/trusted-keys.js";
import type { Verification } from "../../../ledger/verify/verify.js";
import type { ChainVerdict } from "../../../record/proof/chain.js";
import type { Checkpoint } from "../../../record/proof/checkpoint.js";
import { keyPrefix, type VerifyLevel } from "../../../record/proof/examine.js";
import type { Fault, Flaw } from "../../../record/proof/faults.js";

const ESTABLISHED: Record<VerifyLevel, string[]> = {
  structural: [
    "The records are in order, and each names the hash of the one before.",
    "Content and signatures were not checked: an edited record passes at this level.",
  ],
  full: [
    "The records are in order and linked, and the content of each matches its hash.",
    "Signatures were not checked: a chain that anyone rewrote and rehashed passes at this level.",
  ],
  signatures: ["The records are in order and linked, and each is as it was signed."],
};

const OPERATORS_SHOWN = 5;

/** A hint for when a file ends before the user's checkpoint, which may only mean that the file is older. */
export function hintForOlderFile(fault: Flaw | undefined, outside: readonly Checkpoint[]): string[] {
  return outside.some(({ size }) => size === fault?.checkpointSize)
    ? ["  If the file was made before your checkpoint, that is expected: ask for a new one."]
    : [];
}

export function describeVerifyFailure(
  { total, unconfirmed, succession, receipt }: Verification,
  failure: VerifyFailure,
): string[] {
  if (failure.stage !== "signer" || !unconfirmed) {
    const { position, kind, message } = failure;
    if (receipt || position === total || kind === "fork" || kind === "checkpoint")
      return [`FAIL: ${message}`];
    return [
      `FAIL${describePosition(failure)}: ${message}`,
      `  ${describeUnchecked(total, position)}`,
      ...(unconfirmed ? [`  The signer of record ${unconfirmed.position} is unconfirmed, too.`] : []),
    ];
  }
  const { position, fingerprint, claimedKey } = unconfirmed;
  const ownKey = succession[0]?.ed25519;
  return [
    `FAIL: self-consistent, signer unconfirmed (${count(total, "record")})`,
    `  ${receipt ? "The receipt" : `Record ${position}`} names the signer ${fingerprint}, which is not a key that you trust.`,
    `  Links${claimedKey ? ", hashes and signatures" : " and hashes"} hold, but they also would if someone had rewritten the chain.`,
    `  Get the public key from the chain's owner (64 hex digits, starting ${keyPrefix(ownKey?.slice(0, 16) ?? fingerprint)}),`,
    "  and pin it with --pubkey HEX, or with --keyring FILE for a chain of qp-capsule that several keys signed.",
    ...(succession[0]?.inherits
      ? ["  This chain begins with imported records. Those can be checked in a file, but not in a pipe."]
      : []),
  ];
}

export function describePosition({ position, id }: Fault): string {
  return ` at record ${position}${id ? ` (${id.slice(0, 36)})` : ""}`;
}

export function describeUnchecked(total: number, passed: number): string {
  return `Of ${count(total, "record")}, ${passed} passed before it. Those after it were not checked.`;
}

export function describePass(assessment: Assessment): string[] {
  const { verification, trust, completeUpTo } = assessment;
  const { level, total, head, receipt } = verification;
  const headline = receipt
    ? `record ${receipt.record.sequence} is in the chain`
    : `${count(total, "record")} verified (${level})`;
  const extent = receipt
    ? [
        `Its hash is ${head}, and a signed checkpoint of ${count(receipt.checkpoint.size, "record")} covers it.`,
        "The receipt says nothing of the other records.",
      ]
    : [...ESTABLISHED[level], `The last is record ${total - 1}, with hash ${head}.`];
  const details = [
    ...extent,
    ...describeSigners(verification, trust),
    ...(receipt ? [] : [describeTail(verification, completeUpTo)]),
    ...describeEvidence(assessment),
    ...describeOperators(verification, trust),
    ...describeConfinement(verification),
    ...describePolicies(verification),
    ...describeTexts(verification),
  ];
  return [`PASS: ${headline}`, ...details.map((line) => `  ${line}`)];
}

export function describeSigners(
  { succession, foreignSigners, postQuantum }: ChainVerdict,
  { reasons }: ExplainedTrust,
): string[] {
  const { didKey } = NODE_PRIMITIVES;
  const trusted = succession.findLast(({ ed25519 }) => reasons.has(ed25519));
  const [first] = succession;
  const last = succession.at(-1);
  return [
    ...foreignSigners.map(
      (key) =>
        `${first ? "Imported records are signed" : "Signed"} by ${didKey(key)}, ${reasons.get(key) ?? "as the chain's own key attests"}.`,
    ),
    ...(trusted ? [`Signed by ${didKey(trusted.ed25519)}, ${reasons.get(trusted.ed25519)}.`] : []),
    ...(first && last && last !== first
      ? [
          `The key was rotated ${count(last.epoch, "time")}, last at record ${last.sequence}; each handover is signed by both keys. The chain's origin is ${first.origin}.`,
        ]
      : []),
    ...(postQuantum.checked > 0 ? [`Checked too: ${count(postQuantum.checked, "ML-DSA signature")}.`] : []),
    ...(postQuantum.unchecked > 0
      ? [
          `Not checked: ${count(postQuantum.unchecked, "ML-DSA signature")}, because there is no key.ml.pub beside the keyring.`,
        ]
      : []),
  ];
}

export function describeOperators({ operators }: ChainVerdict, trust: ExplainedTrust): string[] {
  const reason = trust.areOperatorsPinned
    ? "a key that you pinned"
    : trust.operators
      ? "an operator's key on this machine (not pinned)"
      : "which could be anyone's: get the operator's key, and pin it with --operator-key HEX";
  const lines = operators
    .slice(0, OPERATORS_SHOWN)
    .map(
      ({ key, names, acts }) =>
        `${trust.operators ? "Operator" : "Operator unconfirmed"}: ${count(acts, "act")} in the name of ${names.join(", ")}, signed by ${key}, ${reason}.`,
    );
  const more = operators.length - lines.length;
  return more > 0
    ? [...lines, `Operator actions were also signed by ${count(more, "other key")}; --json lists them.`]
    : lines;
}

/** A hint for a local chain whose operator key was replaced, or that was moved here from another machine. */
export function hintForUnknownOperator(fault: Flaw | undefined, trust: ExplainedTrust): string[] {
  return fault?.kind === "operator-unknown" && trust.operators && !trust.areOperatorsPinned
    ? [
        "  If that key was your own, before it was replaced or on another machine, add it to operators.pub in LORICA_HOME.",
      ]
    : [];
}

/** The lines about the witness and the anchors. */
export function describeEvidence({ witnessed, anchors }: Assessment): string[] {
  const lines = [...(anchors?.lines ?? [])];
  if (!witnessed) return lines;
  const { time, size, name } = witnessed;
  return [
    `Witnessed: at ${time} the chain had ${count(size, "record")}, and no other history, says ${name}.`,
    ...lines,
  ];
}

/** `size` is that of the largest checkpoint that the user supplied, or 0. */
function describeTail({ total }: ChainVerdict, size: number): string {
  if (size === 0)
    return "Tail unproven: without a checkpoint kept elsewhere (--checkpoint FILE), records cut from the end leave no trace.";
  const rest =
    size < total
      ? `tail unproven for the ${count(total - size, "record")} after it`
      : "only a later checkpoint can show whether more records followed";
  return `Complete up to your checkpoint of ${count(size, "record")}; ${rest}.`;
}

export function describeConfinement({ level, total, unconfined }: ChainVerdict): string[] {
  if (level !== "signatures") return [];
  if (unconfined.records === 0)
    return [
      `${total === 1 ? "It" : "Every record"} was written by the warden of a sandboxed agent, or by an operator.`,
    ];
  const ranges = unconfined.first
    .map(([from, to]) => (from === to ? `${from}` : `${from} to ${to}`))
    .join(", ");
  const more =
    unconfined.stretches > unconfined.first.length
      ? ` and ${unconfined.stretches - unconfined.first.length} more ranges`
      : "";
  return [
    `Unconfined (written outside the sandbox), so self-reported: record${unconfined.records > 1 ? "s" : ""} ${ranges}${more}.`,
  ];
}

function describeTexts({ enclosedTexts }: Verification): string[] {
  return enclosedTexts === undefined
    ? []
    : [
        `It holds ${count(enclosedTexts, "text")} of command lines, arguments, results or prompts, each as sealed.`,
      ];
}

function describePolicies({ policies, enclosedPolicies }: Verification): string[] {
  if (!enclosedPolicies || policies.size === 0) return [];
  const held = [...policies].filter((hash) => enclosedPolicies.has(hash)).length;
  return [`The bundle holds the text of ${held} of the ${policies.size} policies that the records name.`];
}
