// `lorica verify --commit`: decides whether each commit is attested by a trusted key. It writes nothing.
import { shortCommit } from "../../record/describe/phrases.js";
import type { Attestation, AttestationFlaw } from "../../record/proof/attestation.js";
import type { VerifierTrust } from "../../record/proof/signers.js";
import { NOTE_BYTES_MAX, NOTE_LINES_MAX, Notes } from "../../sandbox/git/repository/notes.js";
import type { Commit } from "../../sandbox/git/repository/verified-history.js";
import { type OpenedNote, openNotes } from "./read-notes.js";
import { openRepository } from "./repository.js";

/** Why a commit, or one line of its note, does not pass. */
export interface CommitFlaw {
  readonly kind: AttestationFlaw["kind"] | "missing" | "too-large" | "subject" | "unconfirmed" | "replaced";
  readonly message: string;
}

export interface CommitVerdict {
  readonly id: string;
  readonly tree: string;
  /** Those that a trusted key signed for exactly this commit. The commit passes if there is one. */
  readonly attestations: readonly Attestation[];
  /** Anyone who can push can add to a note, so these do not fail a commit that has an attestation. */
  readonly flaws: readonly CommitFlaw[];
  /** For a merge that does not pass, whether each of its parents does. Null if a shallow clone lacks it. */
  readonly parents?: readonly { readonly id: string; readonly isAttested: boolean | null }[];
}

export interface CommitsVerdict {
  readonly isValid: boolean;
  /** Newest first. */
  readonly commits: readonly CommitVerdict[];
  /** False if the repository has none of Lorica's notes, as after a plain clone. */
  readonly hasNotes: boolean;
  /** How many objects have a replace ref, through which git shows other content than was signed. */
  readonly replaced: number;
}

/** Checks the commit, or the range of commits, that `revision` names in the repository around `folder`. */
export function verifyCommits(
  home: string,
  folder: string,
  revision: string,
  trust: VerifierTrust,
): CommitsVerdict {
  const repository = openRepository(home, folder);
  const selected = repository.select(revision);
  const notes = new Notes(repository);
  const replaced = repository.listReplaced();
  const trusted = new Set(trust.keys.map(({ publicKey }) => publicKey));

  const mergeParents = [...selected.values()].flatMap(({ parents }) => (parents.length > 1 ? parents : []));
  const all = new Map([...selected, ...repository.readCommits(mergeParents)]);
  const verdicts = new Map<string, CommitVerdict>();
  for (const note of openNotes(notes, [...all.keys()]))
    for (const id of note.commits)
      verdicts.set(id, checkCommit(id, all.get(id) as Commit, note, trusted, replaced));

  const isAttested = (id: string): boolean => !!verdicts.get(id)?.attestations.length;
  const commits = Array.from(selected, ([id, { parents }]) => ({
    ...(verdicts.get(id) as CommitVerdict),
    ...(parents.length > 1 &&
      !isAttested(id) && {
        parents: parents.map((parent) => ({
          id: parent,
          isAttested: all.has(parent) ? isAttested(parent) : null,
        })),
      }),
  }));
  return {
    isValid: commits.every(({ id }) => isAttested(id)),
    commits,
    hasNotes: notes.tip !== undefined,
    replaced: replaced.size,
  };
}

function checkCommit(
  id: string,
  { tree }: Commit,
  { lines }: OpenedNote,
  trusted: ReadonlySet<string>,
  replaced: ReadonlySet<string>,
): CommitVerdict {
  const failure = (kind: CommitFlaw["kind"], message: string): CommitVerdict => ({
    id,
    tree,
    attestations: [],
    flaws: [{ kind, message }],
  });
  const standIn = [id, tree].find((object) => replaced.has(object));
  if (standIn)
    return failure(
      "replaced",
      `a replace ref makes git show other content; remove it with: git replace -d ${standIn}`,
    );
  if (!lines)
    return failure("too-large", `its note has over ${NOTE_BYTES_MAX >> 20} MiB or ${NOTE_LINES_MAX} lines`);
  if (lines.length === 0) return failure("missing", "it has no attestation");

  const attestations: Attestation[] = [];
  const flaws: CommitFlaw[] = [];
  for (const { opened } of lines) {
    if ("kind" in opened)
      flaws.push({ kind: opened.kind, message: `its attestation is invalid: ${opened.message}` });
    else if (opened.trees.get(id) !== tree) {
      const other = opened.trees.has(id)
        ? "tree"
        : `commit, ${shortCommit([...opened.trees.keys()][0] ?? "")}`;
      flaws.push({ kind: "subject", message: `its attestation was signed for another ${other}` });
    } else if (opened.keys.some(({ ed25519 }) => trusted.has(ed25519))) attestations.push(opened);
    else
      flaws.push({
        kind: "unconfirmed",
        message: `signer unconfirmed: its attestation is signed by ${opened.signer.slice(0, 16)}, which is not a key that you trust`,
      });
  }
  return { id, tree, attestations, flaws };
}
