// Decides which triggers the sweep must disable, and disables them by renaming. A trigger stays only if it is
// unchanged, known to be harmless, or the user's own. Anything that cannot be checked counts as unsafe.
import { randomBytes } from "node:crypto";
import { chmodSync, lstatSync, readlinkSync, renameSync, statSync, unlinkSync, writeFileSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import { errorMessage } from "../../base/errors.js";
import { tracePath, tryLstat } from "../../base/paths.js";
import type { Quarantined } from "../../record/events.js";
import { type ConfigRules, findUnsafeLines } from "../git/config/harmless-settings.js";
import { type ConfigLine, digestRawText, lineDigests, parseGitConfig } from "../git/config/parse.js";
import { isSafeIndex } from "../git/repository/contents.js";
import type { UserHistory } from "../git/repository/user-history.js";
import { isLfsHook, type TriggerFinder, type TriggerKind } from "../git/triggers.js";
import {
  type RawPath,
  rawToBytes,
  readSmallFile,
  resolveRawPath,
  toRaw,
  toText,
  withRealFolder,
} from "./raw-paths.js";

/** For each trigger that existed before the run: its fingerprint, followed by the digests of its parts. */
export type TriggerBaseline = Readonly<Record<RawPath, readonly string[]>>;

/** What a sweep needs in addition to its stored plan. */
export interface SweepContext extends Pick<ConfigRules, "isReachable"> {
  readonly history: UserHistory;
  /** The path of a git executable that no agent can have written, if one is installed. */
  readonly git: string | undefined;
}

const INDEXES_MS_MAX = 60_000;
/** A ref name cannot contain a tilde, so git never reads a file with this in its name. */
const QUARANTINE_INFIX = "~quarantined-";
/** Why each kind of trigger is quarantined. These strings are sealed into records. */
export const QUARANTINE_REASONS: Readonly<Record<TriggerKind, string>> = {
  config: "git config that could run a program",
  hook: "a git hook",
  gitfile: "a pointer to an unchecked repository",
  commondir: "a redirection of git's config and hooks",
  rebase: "a rebase that would run a command",
  link: "a link that git would follow",
  startup: "a setting that a coding agent would act on when it starts",
  policy: "a change to the constitution",
  remote: "a remote that git's config does not show",
  index: "an index that git cannot read, or that lists a file outside the work tree",
  rerere: "a list of files that git would read and write at its next commit",
  depth: "a folder too deep to check",
};
const STRATEGIES = "(?:ort|recursive|resolve|octopus|ours|subtree)";
/** For each state file of an unfinished rebase, `am` or cherry-pick: the lines that run no program. */
const HARMLESS_REBASE_LINES: Readonly<Record<string, RegExp>> = {
  // The comment character is configurable, and steps may be abbreviated. `exec` and its short form `x` are
  // omitted.
  "git-rebase-todo":
    /^\s*(?:$|[^\w\s]|(?:pick|reword|edit|squash|fixup|drop|break|label|reset|merge|update-ref|noop|[presfdbltmu])\b)/,
  "apply-opt": /^(?: ?'(?:-[qv3]|-[Cp]\d+|--whitespace=[a-z-]+|--ignore-[a-z-]+|--reject)')* ?$/,
  strategy: new RegExp(`^${STRATEGIES}?$`),
  opts: new RegExp(`^(?:\\[options\\]|\\tstrategy = ${STRATEGIES}|\\t(?!strategy )[a-z-]+ = [\\w=-]*)?$`),
};

/** Returns a link's text and the real path that it resolves to, or an empty list if `path` is not a link. */
function describeLink(path: RawPath): (string | undefined)[] {
  return tryLstat(rawToBytes(path))?.isSymbolicLink()
    ? [readlinkSync(rawToBytes(path), "latin1"), resolveRawPath("/", path)]
    : [];
}

function linkTargetDigests(path: RawPath): string[] {
  const link = describeLink(path);
  return link.length > 0 ? [digestRawText(["link", ...link].join("\0"))] : [];
}

/** A digest that changes whenever the content, mode or link target of `path` does. */
function fingerprint(path: RawPath): string {
  const status = tryLstat(rawToBytes(path));
  const content = readSmallFile(path) ?? `${status?.ino} ${status?.ctimeMs}`;
  return digestRawText([basename(path), status?.mode, ...describeLink(path), content].join("\0"));
}

/**
 * Digests the links on the way to the path `named`, which appears in `file`. By creating such a link, a run
 * could redirect the file without changing it.
 */
function linkDigests(file: RawPath, named: RawPath): string[] {
  const path = toText(named.startsWith("/") ? named : `${dirname(file)}/${named}`);
  try {
    const { links } = tracePath(path);
    return links.length > 0 ? [digestRawText(toRaw(JSON.stringify(["links", path, links])))] : [];
  } catch {
    return [digestRawText(`unresolved ${named}`)];
  }
}

function workTreeDigests(config: RawPath, { setting }: ConfigLine): string[] {
  return setting?.key === "core.worktree" ? linkDigests(config, setting.value) : [];
}

/** For a file that points to a git folder, digests the links on the way to that folder. */
function pointerDigests(path: RawPath, kind: TriggerKind): string[] {
  if (kind !== "gitfile" && kind !== "commondir") return [];
  return linkDigests(path, (readSmallFile(path) ?? "").replace(/^gitdir: |[\r\n]+$/g, ""));
}

/**
 * Digests the parts of a trigger, such as config lines, so that the user's own parts are still recognised
 * after the file has changed.
 */
function partDigests(path: RawPath, kind: TriggerKind): string[] {
  if (kind === "rebase") return (readSmallFile(path) ?? "").split("\n").map(digestRawText);
  if (kind !== "config") return pointerDigests(path, kind);
  return parseGitConfig(readSmallFile(path) ?? "").flatMap((line) => [
    ...lineDigests(line),
    ...workTreeDigests(path, line),
  ]);
}

/** True if the trigger at `path` still has the fingerprint that the baseline records for it. */
export function isInBaseline(path: RawPath, baseline: TriggerBaseline): boolean {
  return baseline[path]?.[0] === fingerprint(path);
}

export function takeBaseline({ triggers }: TriggerFinder): TriggerBaseline {
  return Object.fromEntries(
    Array.from(triggers, ([path, kind]) => [
      path,
      [fingerprint(path), ...linkTargetDigests(path), ...partDigests(path, kind)],
    ]),
  );
}

/**
 * Renames each trigger that is new or changed, unless it is known to be harmless or is the user's own. An
 * unsafe config is replaced by a copy without the unsafe lines. Nothing is deleted.
 */
export function quarantineTriggers(
  found: TriggerFinder,
  baseline: TriggerBaseline,
  globalSettings: readonly string[],
  { git, history, isReachable }: SweepContext,
): Quarantined[] {
  // The user's own hook is still accepted when it appears in a new worktree, or in a repository that was
  // moved.
  const knownAnywhere = new Set(Object.values(baseline).map(([known]) => known));
  const quarantined: Quarantined[] = [];
  const changedIndexes: RawPath[] = [];
  for (const [path, kind] of found.triggers) {
    // If the file is no longer there, it has already been quarantined as a watched file.
    if (kind !== "depth" && tryLstat(rawToBytes(path))?.isDirectory() !== false) continue;
    const [known, ...parts] = baseline[path] ?? [];
    const knownParts = new Set(parts);
    const isNew = (part: string): boolean => !knownParts.has(part);
    const now = fingerprint(path);
    const lines = kind === "config" ? parseGitConfig(readSmallFile(path) ?? "") : [];
    const redirected = lines.filter((line) => workTreeDigests(path, line).some(isNew));
    const isUnchanged = now === known && redirected.length === 0 && !pointerDigests(path, kind).some(isNew);
    if (kind !== "depth" && isUnchanged) continue;
    if (kind === "index") {
      changedIndexes.push(path);
      continue;
    }
    // Accept the user's unchanged link to a script, if that script now matches one of the user's commits.
    if (
      linkTargetDigests(path).some((link) => !isNew(link)) &&
      history.has(resolveRawPath("/", path) ?? path)
    )
      continue;
    if (["hook", "startup"].includes(kind) && knownAnywhere.has(now)) continue;
    const content = tryLstat(rawToBytes(path))?.isFile() ? readSmallFile(path) : undefined;
    let replacement: string | undefined;
    if (content !== undefined && kind === "config") {
      const knownLines = new Set([...parts, ...globalSettings]);
      for (const outdated of redirected.flatMap(lineDigests)) knownLines.delete(outdated);
      const ownsWorkTree = (value: string): boolean => isWorkTreeOf(dirname(path), value, found);
      const unsafe = new Set(findUnsafeLines(lines, { known: knownLines, ownsWorkTree, isReachable }));
      if (unsafe.size === 0) continue;
      replacement = lines.flatMap((line) => (unsafe.has(line) ? [] : line.text)).join("\n");
    } else if (content !== undefined && isHarmless(path, kind, content, found, knownParts)) continue;
    // A committed config is accepted only if it is in the baseline. Otherwise we did not know that it was
    // included, and have not checked the files that it includes in turn.
    const mayMatchCommit =
      kind === "hook" || kind === "startup" || (kind === "config" && known !== undefined);
    if (mayMatchCommit && !found.insideGit.has(dirname(path)) && history.has(path)) continue;
    quarantined.push(quarantineFile(path, kind, replacement));
  }
  return [...quarantined, ...(git ? quarantineIndexes(git, changedIndexes) : [])];
}

/**
 * Quarantines the unsafe indexes. An agent can make git hang, so the check has a deadline, after which an
 * index counts as unsafe. The outermost repositories are checked first.
 */
function quarantineIndexes(git: string, indexes: readonly RawPath[]): Quarantined[] {
  const deadlineMs = performance.now() + INDEXES_MS_MAX;
  const folders = [...new Set(indexes.map(dirname))].sort((a, b) => a.length - b.length);
  const unsafe = new Set(folders.filter((folder) => !isSafeIndex(git, folder, deadlineMs)));
  return indexes.flatMap((path) => (unsafe.has(dirname(path)) ? quarantineFile(path, "index") : []));
}

function gitfileTarget(gitfile: RawPath): RawPath | undefined {
  const target = /^gitdir: ([^\0\r\n]+)\n?$/.exec(readSmallFile(gitfile) ?? "")?.[1];
  return target && resolveRawPath(dirname(gitfile), target);
}

/**
 * True if the `core.worktree` setting `value` names a folder whose `.git` file points back to `gitFolder`, as
 * a submodule's does. A checkout writes whatever the agent committed, so it must not be aimed anywhere else.
 */
function isWorkTreeOf(gitFolder: RawPath, value: string, found: TriggerFinder): boolean {
  const tree = resolveRawPath(gitFolder, value) ?? "";
  const gitfile = `${tree}/.git`;
  return !found.insideGit.has(tree) && found.triggers.has(gitfile) && gitfileTarget(gitfile) === gitFolder;
}

function isHarmless(
  path: RawPath,
  kind: TriggerKind,
  content: string,
  { gitFolders, insideGit }: TriggerFinder,
  knownLines: ReadonlySet<string>,
): boolean {
  switch (kind) {
    case "rebase":
      return content
        .split("\n")
        .every(
          (line) =>
            knownLines.has(digestRawText(line)) ||
            HARMLESS_REBASE_LINES[basename(path).toLowerCase()]?.test(line),
        );
    case "commondir":
      return (
        content === "../..\n" &&
        basename(resolve(path, "../..")) === "worktrees" &&
        gitFolders.has(resolve(path, "../../.."))
      );
    case "rerere":
      return content === "";
    case "hook":
      return isLfsHook(basename(path), content);
    case "gitfile":
      return !insideGit.has(dirname(path)) && gitFolders.has(gitfileTarget(path) ?? "");
    default:
      return false;
  }
}

/**
 * Returns a new name for a quarantined file. It is random, so that the agent cannot point a link or an
 * include at it in advance.
 */
export function createQuarantineName(path: RawPath): RawPath {
  return `${basename(path).split(QUARANTINE_INFIX)[0]?.slice(0, 200)}${QUARANTINE_INFIX}${randomBytes(6).toString("hex")}`;
}

/**
 * Renames a file to a name that no program reads, and writes `replacement`, if given, in its place. A failure
 * is returned as `error`, so that the sweep continues.
 */
export function quarantineFile(path: RawPath, kind: TriggerKind, replacement?: string): Quarantined {
  const item = { path: toText(path), reason: QUARANTINE_REASONS[kind] };
  const newName = createQuarantineName(path);
  try {
    withRealFolder(dirname(path), (folder) => {
      const folderMode = statSync(folder).mode;
      const locked = !(folderMode & 0o200);
      if (locked) chmodSync(folder, folderMode | 0o200);
      const original = rawToBytes(`${folder}/${basename(path)}`);
      const status = lstatSync(original);
      const mode = status.mode & 0o777;
      const renamed = rawToBytes(`${folder}/${newName}`);
      // A coding agent loads any folder as a skill, whatever its name, so renaming a link to one is not
      // enough. The link is replaced by a plain file that contains its target.
      if (kind === "startup" && status.isSymbolicLink()) {
        writeFileSync(renamed, readlinkSync(original, "buffer"), { flag: "wx" });
        unlinkSync(original);
      } else renameSync(original, renamed);
      if (replacement !== undefined)
        writeFileSync(original, replacement, { encoding: "latin1", flag: "wx", mode });
      if (locked) chmodSync(folder, folderMode);
    });
    return { ...item, movedTo: toText(`${dirname(path)}/${newName}`) };
  } catch (error) {
    return { ...item, error: errorMessage(error) };
  }
}
