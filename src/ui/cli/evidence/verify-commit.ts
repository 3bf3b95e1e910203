// Prints the result of `lorica verify --commit`: what it established, and what it did not.
import { count } from "../../../base/display.js";
import { LoricaError } from "../../../base/errors.js";
import { resolveHome } from "../../../base/home.js";
import { NODE_PRIMITIVES } from "../../../ledger/keys/primitives.js";
import type { ExplainedTrust } from "../../../ledger/verify/trusted-keys.js";
import { listFirstFew, PRODUCTION_PHRASES, shortCommit } from "../../../record/describe/phrases.js";
import { levelName } from "../../../record/events.js";
import type { Attestation, AttestedRun } from "../../../record/proof/attestation.js";
import { NOTES_REF } from "../../../sandbox/git/repository/notes.js";
import {
  type CommitsVerdict,
  type CommitVerdict,
  verifyCommits,
} from "../../../warden/attestation/verify-commits.js";
import { readTrustFlags, type TrustFlags } from "../arguments/trust.js";
import { EXIT, print, printJson } from "../terminal/output.js";

interface VerifyCommitFlags extends TrustFlags {
  readonly commit: string;
  readonly json?: boolean;
  readonly quiet?: boolean;
}

const NOT_PROVEN = [
  "that the code is correct or safe, or that anyone reviewed it",
  "that the agent wrote every line, or who made any commit that was not checked, such as a parent",
  "that the key's holder told the truth: the run's records and the operators' signatures are not in the repository",
];

const ENDINGS = {
  exit: "exited",
  limit: "was ended at a limit",
  terminated: "was terminated",
  error: "ended with an error",
};

export async function verifyCommit(file: string | undefined, flags: VerifyCommitFlags): Promise<void> {
  if (file !== undefined)
    throw new LoricaError("USAGE", "--commit checks this repository, and takes no file");
  const trust = await readTrustFlags(flags, false);
  const verdict = verifyCommits(resolveHome(), process.cwd(), flags.commit, trust);
  const lines = describeVerdict(verdict, trust);
  process.exitCode = verdict.isValid ? EXIT.fine : EXIT.checkFailed;
  if (flags.json)
    printJson({
      valid: verdict.isValid,
      commits: verdict.commits.map((commit) => commitAsJson(commit, trust)),
      not_proven: NOT_PROVEN,
      text: lines.map((line) => line.trim()),
    });
  else if (!flags.quiet) print(...lines);
}

function describeVerdict(
  { isValid, commits, hasNotes, replaced }: CommitsVerdict,
  trust: ExplainedTrust,
): string[] {
  const failed = commits.filter(({ attestations }) => attestations.length === 0);
  const covered = new Map<Attestation, string[]>();
  for (const { id, attestations } of commits)
    for (const attestation of attestations)
      covered.set(attestation, [...(covered.get(attestation) ?? []), id]);
  const ignored = commits.filter(({ attestations, flaws }) => attestations.length > 0 && flaws.length > 0);
  const details = [
    ...failed.flatMap(describeFailure),
    ...(hasNotes
      ? []
      : [`This repository has no attestations. To get them: git fetch origin ${NOTES_REF}:${NOTES_REF}`]),
    ...(failed.some(({ flaws }) => flaws.some(({ kind }) => kind === "unconfirmed"))
      ? [
          "Anyone can make a key. Get the agent's public key from its owner, and pin it with --pubkey or --pubkey-file.",
        ]
      : []),
    ...[...covered].flatMap(([attestation, ids]) => describeAttestation(attestation, ids, trust)),
    ...(ignored.length > 0
      ? [
          `Ignored in the notes of ${count(ignored.length, "commit")}: lines that are invalid or by other keys; --json lists them.`,
        ]
      : []),
    ...(replaced > 0
      ? [
          `This repository has ${count(replaced, "replace ref")}, so git may show other files than were signed.`,
        ]
      : []),
    ...(covered.size > 0 ? NOT_PROVEN.map((text) => `Not proven: ${text}.`) : []),
  ];
  const total = count(commits.length, "commit");
  return [
    isValid ? `PASS: ${total} attested` : `FAIL: ${failed.length} of ${total} not attested`,
    ...details.map((line) => `  ${line}`),
  ];
}

function describeFailure({ id, flaws, parents = [] }: CommitVerdict): string[] {
  const states = parents.map(
    (parent) =>
      `${shortCommit(parent.id)} is ${parent.isAttested === null ? "not in this clone" : parent.isAttested ? "attested" : "not attested"}`,
  );
  return [
    ...new Set(flaws.map(({ message }) => `${shortCommit(id)}: ${message}`)),
    ...(parents.length > 0 ? [`  It is a merge. Of its parents, ${states.join(", and ")}.`] : []),
  ];
}

function describeAttestation(
  attestation: Attestation,
  ids: readonly string[],
  trust: ExplainedTrust,
): string[] {
  const { predicate, checkpoint, signer } = attestation;
  const { key, reason } = trustedKeyOf(attestation, trust);
  const { didKey } = NODE_PRIMITIVES;
  const details = [
    ...predicate.runs.flatMap(describeRun),
    `Signed by ${didKey(signer)}, ${key === signer ? "" : `a successor of ${didKey(key)}, `}${reason}.`,
    `A signed checkpoint of ${count(checkpoint.size, "record")} covers the run.`,
  ];
  return [
    `${listFirstFew(ids.map(shortCommit))}: ${PRODUCTION_PHRASES[predicate.production]} agent ${predicate.agent}`,
    ...details.map((line) => `  ${line}`),
  ];
}

function describeRun({
  id,
  policy,
  confined,
  host,
  startedAt,
  ending,
  containment,
  approvals,
}: AttestedRun): string[] {
  const end = ending ? `${ENDINGS[ending.cause]} with code ${ending.exitCode}` : "has no recorded end";
  const where = confined ? "in the sandbox" : "OUTSIDE the sandbox, so its records are self-reported";
  const enforced = containment.mode === "enforce" ? "" : " (findings were only reported)";
  return [
    `Run ${id}${host ? ` (${host})` : ""} started at ${startedAt} ${where}, and ${end}.`,
    `  Policy: ${policy ?? "unknown"}`,
    `  Highest level: ${levelName(containment.highestLevel)}${enforced}`,
    `  Operators: ${count(approvals.approved, "approval")}, ${count(approvals.denied, "denial")}`,
  ];
}

function trustedKeyOf({ keys }: Attestation, { reasons }: ExplainedTrust): { key: string; reason: string } {
  const key = keys.findLast(({ ed25519 }) => reasons.has(ed25519))?.ed25519 ?? "";
  return { key, reason: reasons.get(key) ?? "" };
}

function commitAsJson(
  { id, tree, attestations, flaws, parents }: CommitVerdict,
  trust: ExplainedTrust,
): object {
  return {
    id,
    tree,
    valid: attestations.length > 0,
    attestations: attestations.map((attestation) => {
      const { agent, production, runs, ledger } = attestation.predicate;
      return {
        signer: attestation.signer,
        trusted: trustedKeyOf(attestation, trust).reason,
        agent,
        production,
        runs,
        record: { sequence: ledger.record.sequence, hash: ledger.record.hash },
        checkpoint: ledger.checkpoint,
      };
    }),
    errors: flaws.map(({ kind, message }) => ({ kind, error: message })),
    ...(parents && { parents: parents.map((parent) => ({ id: parent.id, valid: parent.isAttested })) }),
  };
}
