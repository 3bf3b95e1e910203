import { randomBytes } from "node:crypto";
import { chmodSync, lstatSync, readlinkSync, renameSync, statSync, unlinkSync, writeFileSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import { errorMessage } from "../../base/errors.js";
import { entryAt, tracePath } from "../../base/paths.js";
import type { Quarantined } from "../../record/events.js";
import { type ConfigLine, digest, lineDigests, readConfig } from "./git-config.js";
import { isSafeIndex } from "./git-holdings.js";
import { isLfsHook, type TriggerFinder, type TriggerKind } from "./git-triggers.js";
import { type ConfigRules, unsafeLines } from "./harmless-settings.js";
import { bytesOf, holdingFolder, type RawPath, readSmallFile, realPathOf, toRaw, toText } from "./raw.js";
import type { UserHistory } from "./user-history.js";

/** For each trigger that was there before the run: its fingerprint, then the digests of its parts. */
export type Baseline = Readonly<Record<RawPath, readonly string[]>>;

/** What a sweep knows beside its stored order. */
export interface SweepContext extends Pick<ConfigRules, "isReachable"> {
  readonly history: UserHistory;
  /** A git that no agent can have written, if one is installed. */
  readonly git: string | undefined;
}

const INDEXES_MS_MAX = 60_000;
const MARK = "~quarantined-"; // No ref may have a tilde in its name, so git never comes back to the file.
export const REASONS: Readonly<Record<TriggerKind, string>> = {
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
/** By file, the lines that run nothing. */
const PLAIN_REBASE_LINES: Readonly<Record<string, RegExp>> = {
  // The user chooses the character that begins a comment, and whether steps are abbreviated. `x` is `exec`.
  "git-rebase-todo":
    /^\s*(?:$|[^\w\s]|(?:pick|reword|edit|squash|fixup|drop|break|label|reset|merge|update-ref|noop|[presfdbltmu])\b)/,
  "apply-opt": /^(?: ?'(?:-[qv3]|-[Cp]\d+|--whitespace=[a-z-]+|--ignore-[a-z-]+|--reject)')* ?$/,
  strategy: new RegExp(`^${STRATEGIES}?$`),
  opts: new RegExp(`^(?:\\[options\\]|\\tstrategy = ${STRATEGIES}|\\t(?!strategy )[a-z-]+ = [\\w=-]*)?$`),
};

/** What a link says and where it leads; nothing for any other file. */
function routeOf(path: RawPath): (string | undefined)[] {
  return entryAt(bytesOf(path))?.isSymbolicLink()
    ? [readlinkSync(bytesOf(path), "latin1"), realPathOf("/", path)]
    : [];
}

function routeDigests(path: RawPath): string[] {
  const route = routeOf(path);
  return route.length > 0 ? [digest(["link", ...route].join("\0"))] : [];
}

/** Changes whenever what git would find at `path` does. */
function fingerprint(path: RawPath): string {
  const status = entryAt(bytesOf(path));
  const content = readSmallFile(path) ?? `${status?.ino} ${status?.ctimeMs}`;
  return digest([basename(path), status?.mode, ...routeOf(path), content].join("\0"));
}

/**
 * The links on the way to a path that the file `file` names. A run can redirect an unchanged file by making
 * one.
 */
function linkDigests(file: RawPath, named: RawPath): string[] {
  const path = toText(named.startsWith("/") ? named : `${dirname(file)}/${named}`);
  try {
    const { links } = tracePath(path);
    return links.length > 0 ? [digest(toRaw(JSON.stringify(["links", path, links])))] : [];
  } catch {
    return [digest(`unresolved ${named}`)];
  }
}

function workTreeDigests(config: RawPath, { setting }: ConfigLine): string[] {
  return setting?.key === "core.worktree" ? linkDigests(config, setting.value) : [];
}

/** What a file that points to a git folder depends on, beside its own content. */
function pointerDigests(path: RawPath, kind: TriggerKind): string[] {
  if (kind !== "gitfile" && kind !== "commondir") return [];
  return linkDigests(path, (readSmallFile(path) ?? "").replace(/^gitdir: |[\r\n]+$/g, ""));
}

/** The digests by which the parts of a trigger are recognised after it has changed. */
function partDigests(path: RawPath, kind: TriggerKind): string[] {
  if (kind === "rebase") return (readSmallFile(path) ?? "").split("\n").map(digest);
  if (kind !== "config") return pointerDigests(path, kind);
  return readConfig(readSmallFile(path) ?? "").flatMap((line) => [
    ...lineDigests(line),
    ...workTreeDigests(path, line),
  ]);
}

export function isInBaseline(path: RawPath, baseline: Baseline): boolean {
  return baseline[path]?.[0] === fingerprint(path);
}

export function takeBaseline({ triggers }: TriggerFinder): Baseline {
  return Object.fromEntries(
    Array.from(triggers, ([path, kind]) => [
      path,
      [fingerprint(path), ...routeDigests(path), ...partDigests(path, kind)],
    ]),
  );
}

/**
 * Renames each trigger that is new or changed, and is neither plainly harmless nor the user's. Nothing is
 * deleted.
 */
export function quarantine(
  found: TriggerFinder,
  baseline: Baseline,
  globalSettings: readonly string[],
  { git, history, isReachable }: SweepContext,
): Quarantined[] {
  // The user's own hook is no less so in a new worktree, or in a repository that was moved.
  const knownAnywhere = new Set(Object.values(baseline).map(([known]) => known));
  const quarantined: Quarantined[] = [];
  const changedIndexes: RawPath[] = [];
  for (const [path, kind] of found.triggers) {
    if (kind !== "depth" && entryAt(bytesOf(path))?.isDirectory() !== false) continue; // It was dealt with as watched.
    const [known, ...parts] = baseline[path] ?? [];
    const knownParts = new Set(parts);
    const isNew = (part: string): boolean => !knownParts.has(part);
    const now = fingerprint(path);
    const lines = kind === "config" ? readConfig(readSmallFile(path) ?? "") : [];
    const redirected = lines.filter((line) => workTreeDigests(path, line).some(isNew));
    const isUnchanged = now === known && redirected.length === 0 && !pointerDigests(path, kind).some(isNew);
    if (kind !== "depth" && isUnchanged) continue;
    if (kind === "index") {
      changedIndexes.push(path);
      continue;
    }
    // The user's link to a script is unchanged, and the script has followed one of the user's commits.
    if (routeDigests(path).some((route) => !isNew(route)) && history.has(realPathOf("/", path) ?? path))
      continue;
    if (["hook", "startup"].includes(kind) && knownAnywhere.has(now)) continue;
    const content = entryAt(bytesOf(path))?.isFile() ? readSmallFile(path) : undefined;
    let replacement: string | undefined;
    if (content !== undefined && kind === "config") {
      const knownLines = new Set([...parts, ...globalSettings]);
      for (const outdated of redirected.flatMap(lineDigests)) knownLines.delete(outdated);
      const ownsWorkTree = (value: string): boolean => isWorkTreeOf(dirname(path), value, found);
      const unsafe = new Set(unsafeLines(lines, { known: knownLines, ownsWorkTree, isReachable }));
      if (unsafe.size === 0) continue;
      replacement = lines.flatMap((line) => (unsafe.has(line) ? [] : line.text)).join("\n");
    } else if (content !== undefined && isHarmless(path, kind, content, found, knownParts)) continue;
    // A config that is not in the baseline is not known to be included, so its own includes were not
    // followed.
    const mayFollowCommit =
      kind === "hook" || kind === "startup" || (kind === "config" && known !== undefined);
    if (mayFollowCommit && !found.insideGit.has(dirname(path)) && history.has(path)) continue;
    quarantined.push(setAside(path, kind, replacement));
  }
  return [...quarantined, ...(git ? quarantineIndexes(git, changedIndexes) : [])];
}

/** An agent can make git hang, so the time is limited, and the outermost repositories come first. */
function quarantineIndexes(git: string, indexes: readonly RawPath[]): Quarantined[] {
  const deadlineMs = performance.now() + INDEXES_MS_MAX;
  const folders = [...new Set(indexes.map(dirname))].sort((a, b) => a.length - b.length);
  const unsafe = new Set(folders.filter((folder) => !isSafeIndex(git, folder, deadlineMs)));
  return indexes.flatMap((path) => (unsafe.has(dirname(path)) ? setAside(path, "index") : []));
}

function gitfileTarget(gitfile: RawPath): RawPath | undefined {
  const target = /^gitdir: ([^\0\r\n]+)\n?$/.exec(readSmallFile(gitfile) ?? "")?.[1];
  return target && realPathOf(dirname(gitfile), target);
}

/**
 * A checkout writes whatever the agent committed, so it must land nowhere but in a submodule's own folder.
 */
function isWorkTreeOf(gitFolder: RawPath, value: string, found: TriggerFinder): boolean {
  const tree = realPathOf(gitFolder, value) ?? "";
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
            knownLines.has(digest(line)) || PLAIN_REBASE_LINES[basename(path).toLowerCase()]?.test(line),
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
 * The name that `setAside` gives to a file. It is random, or the agent could have pointed something else at
 * it.
 */
export function nameAside(path: RawPath): RawPath {
  return `${basename(path).split(MARK)[0]?.slice(0, 200)}${MARK}${randomBytes(6).toString("hex")}`;
}

/** Renames a file to a name that nothing reads, and puts `replacement` in its place. */
export function setAside(path: RawPath, kind: TriggerKind, replacement?: string): Quarantined {
  const item = { path: toText(path), reason: REASONS[kind] };
  const newName = nameAside(path);
  try {
    holdingFolder(dirname(path), (folder) => {
      const folderMode = statSync(folder).mode;
      const locked = !(folderMode & 0o200);
      if (locked) chmodSync(folder, folderMode | 0o200);
      const original = bytesOf(`${folder}/${basename(path)}`);
      const status = lstatSync(original);
      const mode = status.mode & 0o777;
      const aside = bytesOf(`${folder}/${newName}`);
      // An agent takes any folder for a skill, whatever its name. So a link is kept as a note of where it
      // led.
      if (kind === "startup" && status.isSymbolicLink()) {
        writeFileSync(aside, readlinkSync(original, "buffer"), { flag: "wx" });
        unlinkSync(original);
      } else renameSync(original, aside);
      if (replacement !== undefined)
        writeFileSync(original, replacement, { encoding: "latin1", flag: "wx", mode });
      if (locked) chmodSync(folder, folderMode);
    });
    return { ...item, movedTo: toText(`${dirname(path)}/${newName}`) };
  } catch (error) {
    return { ...item, error: errorMessage(error) };
  }
}
