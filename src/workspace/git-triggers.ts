import { createHash } from "node:crypto";
import { readlinkSync } from "node:fs";
import { basename, dirname } from "node:path";
import { entryAt } from "../paths.js";
import { bytesOf, type RawPath, readSmallFile, toRaw } from "./raw.js";
import { childOf, type Folder } from "./walk.js";

export const QUARANTINE_MARK = ".quarantined-";

/** A kind of file through which git can be made to run a program, or to write outside the repository. */
export type TriggerKind = "config" | "hook" | "gitfile" | "commondir" | "rebase" | "link" | "depth";

const KINDS_BY_NAME: Readonly<Record<string, TriggerKind>> = {
  config: "config",
  "config.worktree": "config",
  commondir: "commondir",
};

/** Files outside any git folder that a repository's config brings into play. */
export interface ConfiguredTriggers {
  readonly hookFolders: readonly string[];
  readonly configFiles: readonly string[];
}

/** Collects, during a walk, every such file in every repository, nested and bare ones too. */
export class TriggerFinder {
  readonly triggers = new Map<RawPath, TriggerKind>();
  readonly gitFolders = new Set<RawPath>();
  readonly #insideGit = new Set<RawPath>();
  readonly #hookFolders: Set<RawPath>;
  readonly #configFiles: Set<RawPath>;

  constructor({ hookFolders, configFiles }: ConfiguredTriggers) {
    this.#hookFolders = new Set(hookFolders.map(toRaw));
    this.#configFiles = new Set(configFiles.map(toRaw));
  }

  note({ path, entries }: Folder): void {
    // In lower case, since some file systems find HEAD under any spelling.
    const marks = entries.filter(({ name }) => /^(head|objects|refs|commondir)$/i.test(name));
    const has = (mark: string): boolean => marks.some(({ name }) => name.toLowerCase() === mark);
    const ownName = basename(path).toLowerCase();
    const isGitFolder =
      ownName === ".git" || (has("objects") && has("refs")) || (has("head") && has("commondir"));
    const insideGit =
      this.#insideGit.has(dirname(path)) || ownName === ".git" || (isGitFolder && has("head"));
    const holdsHooks =
      this.#hookFolders.has(path) || (ownName === "hooks" && this.gitFolders.has(dirname(path)));
    const holdsRebase = ownName === "rebase-merge" && insideGit;
    if (isGitFolder) this.gitFolders.add(path);
    if (insideGit) this.#insideGit.add(path);

    for (const entry of entries) {
      if (entry.isDirectory() || entry.name.includes(QUARANTINE_MARK)) continue;
      const name = entry.name.toLowerCase();
      const child = childOf(path, entry.name);
      let kind: TriggerKind | undefined;
      if (name === ".git") kind = "gitfile";
      else if (holdsHooks && !name.endsWith(".sample")) kind = "hook";
      else if (this.#hookFolders.has(child) || (isGitFolder && name === "hooks")) kind = "hook";
      else if (this.#configFiles.has(child)) kind = "config";
      else if (entry.isSymbolicLink() && (insideGit || (isGitFolder && Object.hasOwn(KINDS_BY_NAME, name))))
        kind = "link";
      else if (isGitFolder && Object.hasOwn(KINDS_BY_NAME, name)) kind = KINDS_BY_NAME[name];
      else if (holdsRebase && name === "git-rebase-todo") kind = "rebase";
      else if (entry.isSymbolicLink() && this.#leadsToConfigured(child)) kind = "link";
      if (kind) this.triggers.set(child, kind);
    }
  }

  #leadsToConfigured(link: RawPath): boolean {
    return [...this.#hookFolders, ...this.#configFiles].some((path) => path.startsWith(`${link}/`));
  }
}

export function digest(text: string): string {
  return createHash("sha256").update(text, "latin1").digest("hex");
}

/** Changes whenever what git would find at `path` does. */
export function fingerprint(path: RawPath): string {
  const status = entryAt(bytesOf(path));
  const target = status?.isSymbolicLink() ? readlinkSync(bytesOf(path), "latin1") : "";
  const content = status?.isDirectory() ? "" : (readSmallFile(path) ?? `${status?.ino} ${status?.ctimeMs}`);
  return digest(`${status?.mode}\0${target}\0${content}`);
}
