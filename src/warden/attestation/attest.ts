// `lorica attest`: chooses a run, signs for its commits, and adds the signatures to the repository's notes.
import { isDeepStrictEqual } from "node:util";
import { count } from "../../base/display.js";
import { LoricaError } from "../../base/errors.js";
import { describeCommits } from "../../record/describe/phrases.js";
import type { RecordedCommit } from "../../record/events.js";
import { gitFolderOfWorkTree } from "../../sandbox/git/repository/layout.js";
import { NOTE_BYTES_MAX, NOTE_LINES_MAX, NOTES_REF, Notes } from "../../sandbox/git/repository/notes.js";
import type { RepositoryReader } from "../../sandbox/git/repository/reader.js";
import { findRun, type OpenAgent, requireRecords } from "../operator/open-agent.js";
import { type CommitList, type RunGroup, readRunGroups } from "./commit-lists.js";
import { type OpenedNote, openNotes } from "./read-notes.js";
import { openRepository } from "./repository.js";
import { type RunSigner, verifyRunGroup } from "./sign.js";

/** How often the notes are read again, if other processes keep adding to them. */
const ATTEMPTS_MAX = 10;

export interface AttestedCommit extends RecordedCommit, Pick<CommitList, "production" | "runs"> {
  /** False if the current key had attested it already. */
  readonly isNew: boolean;
}

export interface AttestResult {
  readonly publicKey: string;
  readonly commits: readonly AttestedCommit[];
  /** What is not covered. `absent` counts the run's commits that this repository does not have. */
  readonly leftOut: { absent: number; uncertain: number; omitted: number; incomplete: boolean };
  /** The newer runs that worked on this repository and have nothing to attest yet, each with the reason. */
  readonly passedOver: readonly string[];
}

/** Attests a run's commits in the repository around `folder`. Doing so again changes nothing. */
export async function attestRun(agent: OpenAgent, folder: string, wanted?: string): Promise<AttestResult> {
  const repository = openRepository(agent.home, folder);
  await requireRecords(agent);
  const run = wanted === undefined ? undefined : (await findRun(agent, wanted)).record.id;
  const passedOver: string[] = [];
  for await (const group of readRunGroups(agent.ledger, run)) {
    const found = repository.readCommits(group.lists.flatMap(({ commits }) => commits.map(({ id }) => id)));
    const present = group.lists.map((list) => ({
      ...list,
      commits: list.commits.filter(({ id, tree }) => found.get(id)?.tree === tree),
    }));
    const local = group.lists.filter(
      (list, index) => present[index]?.commits.length || belongsTo(repository, list.workTree),
    );
    if (present.some(({ commits }) => commits.length > 0)) {
      const signer = await verifyRunGroup(agent, group);
      const commits = await addToNotes(repository, signer, present);
      const total = (
        amount: (list: CommitList) => number | undefined,
        lists: readonly CommitList[] = local,
      ): number => lists.reduce((sum, list) => sum + (amount(list) ?? 0), 0);
      const leftOut = {
        absent: total((list) => list.commits.length, group.lists) - commits.length,
        uncertain: total((list) => list.uncertain),
        omitted: total((list) => list.omitted),
        incomplete: local.some((list) => list.incomplete),
      };
      return { publicKey: signer.publicKey, commits, leftOut, passedOver };
    }
    const isPendingDraft = group.isDraft && group.lists.length === 0 && passedOver.length === 0;
    if (run || local.length > 0 || isPendingDraft) passedOver.push(explainNothing(repository, group));
  }
  const [reason = `no run of agent ${agent.name} is known to have made a commit in this repository`] =
    passedOver;
  throw new LoricaError(
    "ATTEST_NOTHING",
    reason,
    "only a run's own commits are attested; `lorica log --run ID` lists them",
  );
}

function belongsTo(repository: RepositoryReader, workTree: string | undefined): boolean {
  return workTree !== undefined && (gitFolderOfWorkTree(workTree) ?? workTree) === repository.gitFolder;
}

function explainNothing(repository: RepositoryReader, { openings, isDraft, lists }: RunGroup): string {
  const id = (openings.find(({ server }) => !server) ?? openings[0])?.record.id.slice(0, 8);
  const listed = lists.find(({ commits }) => commits.length > 0);
  if (listed?.workTree !== undefined && !belongsTo(repository, listed.workTree))
    return `run ${id} made its commits in another repository, ${listed.workTree}`;
  if (listed && isDraft)
    return `the commits of run ${id} are still in its draft; run \`lorica apply --run ${id}\` first`;
  if (listed) return `the commits of run ${id} are not in this repository`;
  const doubtful = lists.findLast(({ production }) => production === "committed");
  if (doubtful) return `run ${id} has ${describeCommits(doubtful)}`;
  return isDraft
    ? `run ${id} is not known to have made a commit; \`lorica apply --run ${id} --branch NAME\` makes one from its draft`
    : `run ${id} is not known to have made a commit`;
}

async function addToNotes(
  repository: RepositoryReader,
  signer: RunSigner,
  lists: readonly CommitList[],
): Promise<AttestedCommit[]> {
  for (let attempt = 1; ; attempt++) {
    const notes = new Notes(repository);
    const { commits, texts } = await planNotes(notes, signer, lists);
    try {
      if (texts.length > 0) notes.write(texts);
      return commits;
    } catch (error) {
      if (attempt === ATTEMPTS_MAX || new Notes(repository).tip === notes.tip) throw error;
    }
  }
}

/** Signs for the commits that lack this attestation, and returns their new notes, which keep every earlier line. */
async function planNotes(
  notes: Notes,
  signer: RunSigner,
  lists: readonly CommitList[],
): Promise<{ commits: AttestedCommit[]; texts: { text: string; commits: string[] }[] }> {
  const noteOf = new Map<string, OpenedNote>();
  for (const note of openNotes(notes, [
    ...new Set(lists.flatMap(({ commits }) => commits.map(({ id }) => id))),
  ]))
    for (const id of note.commits) noteOf.set(id, note);

  const commits: AttestedCommit[] = [];
  const added = new Map<string, string[]>();
  for (const { sequence, production, runs, commits: listed } of lists) {
    const isAttested = ({ id, tree }: RecordedCommit): boolean =>
      noteOf
        .get(id)
        ?.lines?.some(
          ({ opened }) =>
            "signer" in opened &&
            opened.signer === signer.publicKey &&
            opened.trees.get(id) === tree &&
            opened.predicate.runs[0]?.id === runs[0],
        ) ?? false;
    const missing = new Set(listed.filter((commit) => !isAttested(commit)).map(({ id }) => id));
    commits.push(...listed.map((commit) => ({ ...commit, production, runs, isNew: missing.has(commit.id) })));
    if (missing.size === 0) continue;
    const envelope = await signer.sign(sequence, missing);
    for (const id of missing) added.set(id, [...(added.get(id) ?? []), envelope]);
  }

  const texts: { note: OpenedNote | undefined; envelopes: string[]; text: string; commits: string[] }[] = [];
  for (const [id, envelopes] of added) {
    const note = noteOf.get(id);
    const same = texts.findLast(
      (other) => other.note === note && isDeepStrictEqual(other.envelopes, envelopes),
    );
    if (same) same.commits.push(id);
    else texts.push({ note, envelopes, text: extendNote(id, note, envelopes), commits: [id] });
  }
  return { commits, texts };
}

function extendNote(commit: string, note: OpenedNote | undefined, envelopes: readonly string[]): string {
  const lines = note?.lines && [...note.lines.map(({ text }) => text), ...envelopes];
  const text = `${lines?.join("\n")}\n`;
  if (lines && lines.length <= NOTE_LINES_MAX && Buffer.byteLength(text) <= NOTE_BYTES_MAX) return text;
  throw new LoricaError(
    "REPOSITORY_FAILED",
    `the note of commit ${commit} would have over ${NOTE_BYTES_MAX >> 20} MiB or ${count(NOTE_LINES_MAX, "line")}`,
    `to start it again: git notes --ref ${NOTES_REF} remove ${commit}`,
  );
}
