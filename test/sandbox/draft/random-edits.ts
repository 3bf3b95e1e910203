// Random edits to a project's files, and the shell scripts that make them.
import fc from "fast-check";

export interface File {
  /** Git's mode: a plain file, an executable or a link. */
  readonly mode: "100644" | "100755" | "120000";
  readonly content: string;
}

/** Files by their path in the project. Paths and content have one character for each byte. */
export type Files = ReadonlyMap<string, File>;

const NAMES = ["a", "b", "c", "d", "with space", "-dash", 'q"\\*', "new\nline", "caf\xc3\xa9", "bad\xff"];
const FOLDERS = ["", "", "src/", "src/", "lib/", "src/deep/", "a/", "odd \xfe/"];
const KINDS = [
  ...(["insert", "insert", "insert", "replace", "replace", "cut", "add", "add", "delete", "copy"] as const),
  ...(["move", "move", "move and edit", "move and edit", "move folder", "delete folder", "chmod"] as const),
  ...(["link", "binary", "empty", "file to folder", "folder to file"] as const),
];

/** `pick` chooses an existing file or folder, `line` a place in a file, and `path` is a new name. */
const edit = fc.record({
  kind: fc.constantFrom(...KINDS),
  pick: fc.nat(59),
  line: fc.nat(11),
  path: fc.tuple(fc.constantFrom(...FOLDERS), fc.constantFrom(...NAMES)).map((parts) => parts.join("")),
});
export type Edit = typeof edit extends fc.Arbitrary<infer Value> ? Value : never;

const edits = (maxLength: number) => fc.array(edit, { maxLength });
const sometimes = fc.oneof(fc.constant<Edit[]>([]), edits(2));

/** What one side does, in this order. */
export interface Work {
  readonly committed: readonly Edit[];
  readonly staged: readonly Edit[];
  readonly unstaged: readonly Edit[];
}

export const NO_WORK: Work = { committed: [], staged: [], unstaged: [] };
export const work: fc.Arbitrary<Work> = fc.record({
  committed: sometimes,
  staged: sometimes,
  unstaged: edits(3),
});

/** The user's work before the draft is made. It starts with a commit of a few text files. */
export const history: fc.Arbitrary<Work> = fc
  .tuple(fc.array(edit, { minLength: 3, maxLength: 7 }), edits(2), fc.oneof(fc.constant(NO_WORK), work))
  .map(([added, others, later]) => ({
    ...later,
    committed: [...added.map((each) => ({ ...each, kind: "add" as const })), ...others],
  }));

/** Turns edits into scripts. Every line that it writes is unique, so a line can be followed through a merge. */
export class Editor {
  #lines = 0;

  /** Returns the script that does `work` in a repository that now has `files`. */
  script(files: Files, { committed, staged, unstaged }: Work): string {
    const steps = [
      [committed, "git add -A; git commit -q --allow-empty -m work"],
      [staged, "git add -A"],
      [unstaged, ":"],
    ] as const;
    let before = files;
    const commands = ["umask 022"];
    for (const [edits, ending] of steps.filter(([edits]) => edits.length > 0)) {
      const after = new Map(before);
      for (const each of edits) this.#edit(after, each);
      commands.push(...commandsBetween(before, after), ending);
      before = after;
    }
    return commands.join("\n");
  }

  #edit(files: Map<string, File>, { kind, pick, line, path }: Edit): void {
    const text = (count = 12): File => ({ mode: "100644", content: this.#newLines(count) });
    if (kind === "add" || files.size === 0) {
      put(files, path, text());
      return;
    }
    const [name, file] = [...files][pick % files.size] as [string, File];
    const folder = name.includes("/") ? name.slice(0, name.lastIndexOf("/")) : name;
    const spliced = (removed: number, added: number): File => {
      if (file.mode === "120000") return { ...file, content: this.#newLines(1).trim() };
      const lines = file.content.split(/(?<=\n)/);
      return { ...file, content: lines.toSpliced(line, removed, this.#newLines(added)).join("") };
    };
    const move = (moved: File): void => {
      files.delete(name);
      put(files, path, moved);
    };
    const actions: Record<typeof kind, () => unknown> = {
      insert: () => put(files, name, spliced(0, 1)),
      replace: () => put(files, name, spliced(1, 1)),
      cut: () => put(files, name, spliced(2, 0)),
      delete: () => files.delete(name),
      copy: () => put(files, path, file),
      move: () => move(file),
      "move and edit": () => move(spliced(1, 1)),
      "move folder": () => {
        for (const [old, moved] of take(files, folder)) put(files, path + old.slice(folder.length), moved);
      },
      "delete folder": () => take(files, folder),
      chmod: () =>
        file.mode !== "120000" &&
        put(files, name, { ...file, mode: file.mode === "100644" ? "100755" : "100644" }),
      link: () =>
        put(files, line % 2 ? name : path, { mode: "120000", content: line % 3 ? "src" : "missing" }),
      binary: () => put(files, name, { mode: "100644", content: `\0\xff\n${this.#newLines(3)}` }),
      empty: () => put(files, line % 2 ? name : path, text(0)),
      "file to folder": () => put(files, `${name}/${path}`, line % 2 ? file : text()),
      "folder to file": () => put(files, folder, line % 2 ? file : text()),
    };
    actions[kind]();
  }

  #newLines(count: number): string {
    return Array.from({ length: count }, () => `line ${++this.#lines} of the project\n`).join("");
  }
}

export function isSameFile(a: File | undefined, b: File | undefined): boolean {
  return a?.mode === b?.mode && a?.content === b?.content;
}

/** The paths at which two sets of files differ. */
export function differences(a: Files, b: Files): string[] {
  return [...new Set([...a.keys(), ...b.keys()])].filter((path) => !isSameFile(a.get(path), b.get(path)));
}

/** The lines that an `Editor` wrote. */
export function linesOf(files: Files): Set<string> {
  return new Set([...files.values()].flatMap(({ content }) => content.match(/line \d+ /g) ?? []));
}

/** Removes the file or the folder at `path`, and returns its files. */
function take(files: Map<string, File>, path: string): [string, File][] {
  const taken = [...files].filter(([name]) => `${name}/`.startsWith(`${path}/`));
  for (const [name] of taken) files.delete(name);
  return taken;
}

/** Sets a file, and removes whatever is in its way. */
function put(files: Map<string, File>, path: string, file: File): void {
  for (const name of files.keys())
    if (path.startsWith(`${name}/`) || name.startsWith(`${path}/`)) files.delete(name);
  files.set(path, file);
}

/** Like git, the commands leave no empty folder behind. */
function commandsBetween(before: Files, after: Files): string[] {
  const changed = differences(before, after);
  const removed = changed.filter((path) => before.has(path)).map(word);
  const writes = changed.flatMap((path) => {
    const file = after.get(path);
    if (!file) return [];
    const folder = path.includes("/") ? `mkdir -p ${word(path.replace(/\/[^/]*$/, ""))}; ` : "";
    if (file.mode === "120000") return `${folder}ln -s '${file.content}' ${word(path)}`;
    const chmod = file.mode === "100755" ? `; chmod +x ${word(path)}` : "";
    return `${folder}printf '${escapeBytes(file.content)}' > ${word(path)}${chmod}`;
  });
  const prune = "find . -mindepth 1 -depth -type d -empty ! -path './.git/*' -delete";
  return removed.length > 0 ? [`rm ${removed.join(" ")}`, prune, ...writes] : writes;
}

function word(path: string): string {
  return `"$(printf './${escapeBytes(path)}')"`;
}

function escapeBytes(text: string): string {
  return text.replace(/[^\w /]/g, (byte) => `\\${byte.charCodeAt(0).toString(8).padStart(3, "0")}`);
}
