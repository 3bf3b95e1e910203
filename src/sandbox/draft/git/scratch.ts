// Git never runs in a draft, because a draft's config, hooks and attributes are the agent's. It runs in a scratch
// repository that Lorica fills with plain data, and that has no other settings than those written here.
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { LoricaError } from "../../../base/errors.js";
import { formatSetting, parseGitSettings } from "../../git/config/parse.js";
import { discardCopies } from "../../git/private-copies.js";
import { runGit } from "../../git/repository/run-git.js";
import { fromRaw, type RawPath, rawToBytes, readSmallFile, toRaw } from "../../workspace/raw-paths.js";

const TIMEOUT_MS = 5 * 60_000;
/** A few small trees can list billions of paths. This is enough for about a million. */
const OUTPUT_BYTES_MAX = 192 << 20;

export interface RepositoryFormat {
  readonly objectFormat: "sha1" | "sha256";
  readonly hasReftable: boolean;
}

/** Arguments, input and output have one character for each byte, as paths do. */
export interface ScratchOptions {
  readonly input?: string;
  /** The index file to use. */
  readonly index?: RawPath;
  /** A work tree of the user's, for its attributes. Git does not change it. */
  readonly workTree?: RawPath | undefined;
  /** Selects a linked worktree, as `Checkout.prefix` does. */
  readonly prefix?: RawPath;
  readonly variables?: Readonly<Record<string, string>>;
  /** An exit code other than 0 that is no failure. */
  readonly otherCode?: number;
}

export function readRepositoryFormat(gitFolder: RawPath): RepositoryFormat {
  const settings = parseGitSettings(readSmallFile(`${gitFolder}/config`) ?? "");
  const has = (key: string, value: string): boolean =>
    settings.some((each) => each.key === key && each.value === value);
  return {
    objectFormat: has("extensions.objectformat", "sha256") ? "sha256" : "sha1",
    hasReftable: has("extensions.refstorage", "reftable"),
  };
}

export class ScratchRepository {
  readonly format: RepositoryFormat;
  /** The id that stands for no object. */
  readonly zeroId: string;
  #failure = "";

  /**
   * Replaces whatever is at `folder`. If `gitFolder` is given, the scratch repository has that repository's format
   * and reads its objects. `settings` must name no program.
   */
  constructor(
    readonly git: string,
    readonly folder: string,
    gitFolder: RawPath | RepositoryFormat = { objectFormat: "sha1", hasReftable: false },
    settings: readonly (readonly [name: string, value: string])[] = [],
  ) {
    this.format = typeof gitFolder === "string" ? readRepositoryFormat(gitFolder) : gitFolder;
    this.zeroId = "0".repeat(this.format.objectFormat === "sha256" ? 64 : 40);
    this.remove();
    for (const name of ["refs", "objects/pack", "objects/info", "empty"])
      mkdirSync(`${folder}/${name}`, { recursive: true, mode: 0o700 });
    const own: (readonly [string, string])[] = [
      ["core.repositoryformatversion", "1"],
      ["extensions.objectformat", this.format.objectFormat],
      ...(this.format.hasReftable ? [["extensions.refstorage", "reftable"] as const] : []),
      ["core.logallrefupdates", String(this.format.hasReftable)],
      ["core.protectntfs", "false"],
      ["core.fsync", "none"],
    ];
    this.write("config", [...settings, ...own].map(([name, value]) => formatSetting(name, value)).join(""));
    this.write("HEAD", "ref: refs/heads/main\n");
    if (typeof gitFolder === "string") this.borrow(`${gitFolder}/objects`);
  }

  /** Lets it read the objects in another folder. A link spares the quoting that an unusual path would need. */
  borrow(objects: RawPath, name = "borrowed"): void {
    symlinkSync(rawToBytes(objects), `${this.folder}/${name}`);
    writeFileSync(`${this.folder}/objects/info/alternates`, `../${name}\n`, { flag: "a" });
  }

  pathOf(name: RawPath): RawPath {
    return `${toRaw(this.folder)}/${name}`;
  }

  write(name: RawPath, content: string | Buffer): void {
    mkdirSync(rawToBytes(dirname(this.pathOf(name))), { recursive: true });
    writeFileSync(rawToBytes(this.pathOf(name)), content);
  }

  /** The variables that confine git to this repository, whatever the user's environment says. */
  variables({ index, workTree, prefix = "" }: ScratchOptions = {}): Record<string, string | undefined> {
    const inherited = Object.keys(process.env).filter((name) =>
      /^GIT_(?:CONFIG|ALTERNATE|ATTR|SHALLOW|GRAFT|EXTERNAL|DIFF|INDEX)/.test(name),
    );
    return {
      ...Object.fromEntries(inherited.map((name) => [name, undefined])),
      GIT_DIR: fromRaw(this.pathOf(prefix)),
      GIT_WORK_TREE: workTree ? fromRaw(workTree) : `${this.folder}/empty`,
      ...(index && { GIT_INDEX_FILE: fromRaw(index) }),
      GIT_CONFIG_NOSYSTEM: "1",
      GIT_CONFIG_GLOBAL: "/dev/null",
      LC_ALL: "C",
    };
  }

  /** Returns git's output, or undefined if it fails. */
  attempt(args: readonly string[], options: ScratchOptions = {}): string | undefined {
    const variables = { ...this.variables(options), ...options.variables };
    return runGit(this.git, variables.GIT_WORK_TREE as string, args.map(fromRaw), {
      input: rawToBytes(options.input ?? ""),
      deadlineMs: performance.now() + TIMEOUT_MS,
      variables,
      outputBytesMax: OUTPUT_BYTES_MAX,
      otherCode: options.otherCode,
      onFailure: (reason) => {
        this.#failure = reason;
      },
    })?.toString("latin1");
  }

  /** Like `attempt`, but throws if git fails. */
  run(args: readonly string[], options?: ScratchOptions): string {
    const output = this.attempt(args, options);
    if (output !== undefined) return output;
    if (/No space left|Out of diskspace|Disk quota exceeded/.test(this.#failure))
      throw new LoricaError(
        "WRITE_FAILED",
        `cannot write ${this.folder}: the disk is full`,
        "free some space there, then try again",
      );
    const reason = this.#failure.split("\n")[0]?.slice(0, 300);
    throw new LoricaError("DRAFT_GIT_FAILED", `git ${args[0]} failed on the draft's data: ${reason}`);
  }

  lines(args: readonly string[], options?: ScratchOptions): string[] {
    return this.run(args, options).split("\n").filter(Boolean);
  }

  /** Returns those of `ids` that name an object. */
  existing(ids: Iterable<string>): Set<string> {
    const input = Array.from(new Set(ids), (id) => `${id}\n`).join("");
    const answers = input ? this.lines(["cat-file", "--batch-check=%(objectname)"], { input }) : [];
    return new Set(answers.filter((line) => !line.includes(" ")));
  }

  isAncestor(older: string, newer: string): boolean {
    return this.attempt(["merge-base", "--is-ancestor", older, newer]) !== undefined;
  }

  remove(): void {
    discardCopies(this.folder);
  }
}
