// Reads and adds to Lorica's git notes. Anyone who can push, and any agent, can write them, so their content is
// untrusted and its size is checked before it is read.
import { join } from "node:path";
import { LoricaError } from "../../../base/errors.js";
import { tracePath } from "../../../base/paths.js";
import type { RepositoryReader } from "./reader.js";

export const NOTES_REF = "refs/notes/lorica";
export const NOTE_BYTES_MAX = 4 << 20;
export const NOTE_LINES_MAX = 100;

/** Git spreads notes over folders as their number grows. Each level takes two digits of the commit's id. */
const FOLDER_DEPTHS = [0, 1, 2, 3];

/** The file that holds one commit's note. Commits with the same note share a `blob`. */
export interface NoteFile {
  readonly path: string;
  readonly blob: string;
  readonly bytes: number;
}

/** The notes as they were when this object was made. */
export class Notes {
  /** Undefined if the repository has no notes of Lorica's. */
  readonly tip: string | undefined;

  constructor(private readonly repository: RepositoryReader) {
    this.tip = repository.resolve(NOTES_REF);
  }

  /** The notes of those commits that have one. */
  find(commits: readonly string[]): Map<string, NoteFile> {
    if (!this.tip) return new Map();
    const places = commits.flatMap((id) => FOLDER_DEPTHS.map((depth) => ({ id, path: notePath(id, depth) })));
    const input = places.map(({ path }) => `${this.tip}:${path}\n`).join("");
    const answers = this.repository.require(["cat-file", "--batch-check"], input).toString().split("\n");
    return new Map(
      places.flatMap(({ id, path }, index) => {
        const [, blob, bytes] = /^(\w+) blob (\d+)$/.exec(answers[index] ?? "") ?? [];
        return blob ? [[id, { path, blob, bytes: Number(bytes) }]] : [];
      }),
    );
  }

  /** The note's lines that are not blank, or undefined if the note is over the limits. */
  read({ blob, bytes }: NoteFile): string[] | undefined {
    if (bytes > NOTE_BYTES_MAX) return undefined;
    const lines = this.repository.require(["cat-file", "blob", blob]).toString().split("\n");
    const filled = lines.filter((line) => line.trim() !== "");
    return filled.length > NOTE_LINES_MAX ? undefined : filled;
  }

  /**
   * Replaces the notes of some commits, all at once. Each entry of `notes` gives one text and the commits that
   * get it. If someone else has added notes since this object was made, it throws and changes nothing.
   */
  write(notes: readonly { readonly text: string; readonly commits: readonly string[] }[]): void {
    this.#requirePlainRef();
    const existing = this.find(notes.flatMap(({ commits }) => commits));
    const data = (text: string): string => `data ${Buffer.byteLength(text)}\n${text}`;
    // Unlike `git notes`, this needs no identity from the user's config, and signs, edits and filters nothing.
    const commands = [
      ...notes.flatMap(({ text }, index) => ["blob", `mark :${index + 1}`, data(text)]),
      `commit ${NOTES_REF}`,
      `committer Lorica <lorica@lorica.invalid> ${Math.floor(Date.now() / 1000)} +0000`,
      data("Add attestations\n"),
      ...(this.tip ? [`from ${this.tip}`] : []),
      ...notes.flatMap(({ commits }, index) =>
        commits.map((id) => `M 100644 :${index + 1} ${existing.get(id)?.path ?? notePath(id, 1)}`),
      ),
      "done\n",
    ];
    this.repository.require(["fast-import", "--quiet", "--done"], commands.join("\n"));
  }

  /** An agent could leave a link or a symbolic ref through which git would write to a branch or another file. */
  #requirePlainRef(): void {
    const files = [NOTES_REF, `logs/${NOTES_REF}`].map((name) => join(this.repository.gitFolder, name));
    const link = files.flatMap((file) => tracePath(file).links)[0]?.path;
    if (link || this.repository.lines(["symbolic-ref", "--quiet", NOTES_REF]))
      throw new LoricaError(
        "REPOSITORY_FAILED",
        `${link ?? NOTES_REF} points elsewhere, so Lorica will not write notes through it`,
        link ? "remove that link" : `remove it with: git symbolic-ref --delete ${NOTES_REF}`,
      );
  }
}

function notePath(id: string, depth: number): string {
  return id.slice(0, 2 * depth).replace(/../g, "$&/") + id.slice(2 * depth);
}
