// One version of a repository's state, in a scratch repository, so that git can read it safely.
import { mkdirSync } from "node:fs";
import { dirname } from "node:path";
import { LoricaError } from "../../../base/errors.js";
import { withFile } from "../../../base/files.js";
import { LEAVES_WORK_TREE } from "../../git/repository/contents.js";
import type { SnapshotEntry } from "../../snapshot/entries.js";
import type { SnapshotObjects } from "../../snapshot/objects.js";
import { type RawPath, rawToBytes } from "../../workspace/raw-paths.js";
import type { Checkout } from "../draft.js";
import type { ScratchRepository } from "./scratch.js";

/** One entry of `ls-files --stage -t --debug -z`. Only its first line ends with a NUL. */
const INDEX_ENTRY = /(\S) (\d+ [\da-f]+) (\d)\t([^\0]*)\0(?:.*\n){4}.*\tflags: ([\da-f]+)\n/g;
const INTENT_TO_ADD = 0x20000000;

export interface Head {
  /** The branch that is checked out. Undefined if HEAD is detached. */
  readonly branch: string | undefined;
  /** Undefined before the first commit. */
  readonly id: string | undefined;
}

export interface StagedFile {
  /** `MODE ID STAGE`. A file with a conflict has several. */
  readonly versions: string[];
  readonly isSkipped: boolean;
}

export class GitVersion {
  #refs: Map<string, string> | undefined;
  readonly #indexes = new Map<RawPath, Map<RawPath, StagedFile>>();

  /** `files` are the state files, by their names in the git folder. Their content must be in `objects`. */
  constructor(
    readonly scratch: ScratchRepository,
    readonly files: ReadonlyMap<RawPath, SnapshotEntry>,
    private readonly objects: SnapshotObjects,
  ) {
    for (const [name, { kind, hash, size }] of files) {
      const path = rawToBytes(scratch.pathOf(name));
      if (kind === "folder") mkdirSync(path, { recursive: true });
      if (kind !== "file" || !hash) continue;
      mkdirSync(rawToBytes(dirname(scratch.pathOf(name))), { recursive: true });
      withFile(path, "w", (file) => objects.copyTo(file, hash, size));
      const linked = /^(worktrees\/[^/]+\/)HEAD$/.exec(name)?.[1];
      if (linked) scratch.write(`${linked}commondir`, "../..\n");
    }
  }

  /** Each ref's object, or `ref: NAME` if it is symbolic. */
  get refs(): Map<string, string> {
    this.#refs ??= new Map(
      this.scratch.lines(["for-each-ref", "--format=%(refname) %(objectname) %(symref)"]).map((line) => {
        const [name = "", id = "", target] = line.split(" ");
        return [name, target ? `ref: ${target}` : id];
      }),
    );
    return this.#refs;
  }

  head({ prefix }: Checkout): Head {
    const query = (...args: string[]): string | undefined =>
      this.scratch.attempt(args, { prefix })?.replace(/\n$/, "");
    return {
      branch: query("symbolic-ref", "-q", "HEAD"),
      id: query("rev-parse", "-q", "--verify", "HEAD^{commit}"),
    };
  }

  /** What the checkout's index stages. Throws if it names a file outside the work tree. */
  index({ prefix }: Checkout): Map<RawPath, StagedFile> {
    const known = this.#indexes.get(prefix);
    if (known) return known;
    const index = new Map<RawPath, StagedFile>();
    const listing = this.scratch.run(["ls-files", "--stage", "-t", "--debug", "-z"], { prefix });
    for (const [, tag, object, stage, path = "", flags = ""] of listing.matchAll(INDEX_ENTRY)) {
      if (LEAVES_WORK_TREE.test(`${path}\0`))
        throw new LoricaError("DRAFT_GIT_FAILED", "its index names a file outside the work tree");
      if (Number.parseInt(flags, 16) & INTENT_TO_ADD) continue;
      index.set(path, {
        versions: [...(index.get(path)?.versions ?? []), `${object} ${stage}`],
        isSkipped: tag === "S",
      });
    }
    this.#indexes.set(prefix, index);
    return index;
  }

  /** The lines of a ref's log. `name` is like `logs/HEAD`. */
  log(name: RawPath): string[] {
    const hash = this.files.get(name)?.hash;
    return hash ? this.objects.read(hash).toString("latin1").split("\n").filter(Boolean) : [];
  }
}
