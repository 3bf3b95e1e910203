import { randomBytes } from "node:crypto";
import { chmodSync, lstatSync, readlinkSync, renameSync, statSync, unlinkSync, writeFileSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import { errorMessage } from "../errors.js";
import { entryAt, tracePath } from "../paths.js";
import { type ConfigLine, digest, lineDigests, readConfig } from "./git-config.js";
import { isLfsHook, type TriggerFinder, type TriggerKind } from "./git-triggers.js";
import { type ConfigRules, unsafeLines } from "./harmless-settings.js";
import { bytesOf, holdingFolder, type RawPath, readSmallFile, realPathOf, toRaw, toText } from "./raw.js";
import type { UserHistory } from "./user-history.js";

/** For each trigger that was there before the run: its fingerprint, then the digests of a link's route and of a config's lines. */
export type Baseline = Readonly<Record<RawPath, readonly string[]>>;

/** What a sweep knows beside its stored order. */
export interface SweepContext extends Pick<ConfigRules, "isReachable"> {
  readonly history: UserHistory;
}

export interface Quarantined {
  readonly path: string;
  readonly reason: string;
  /** Where it is now. */
  readonly movedTo?: string;
  /** Why it is still in place. */
  readonly error?: string;
}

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
  depth: "a folder too deep to check",
};
const STRATEGIES = "(?:ort|recursive|resolve|octopus|ours|subtree)";
/** By file, the lines that run nothing. */
const PLAIN_REBASE_LINES: Readonly<Record<string, RegExp>> = {
  "git-rebase-todo":
    /^\s*(?:$|#|(?:pick|reword|edit|squash|fixup|drop|break|label|reset|merge|update-ref|noop)\b)/,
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

/** The links on the way to the work tree that a line of the config at `path` names. Another run may have made them. */
function workTreeDigests(path: RawPath, { setting }: ConfigLine): string[] {
  if (setting?.key !== "core.worktree") return [];
  const named = toText(setting.value.startsWith("/") ? setting.value : `${dirname(path)}/${setting.value}`);
  try {
    const { links } = tracePath(named);
    return links.length > 0 ? [digest(toRaw(JSON.stringify(["work tree", named, links])))] : [];
  } catch {
    return [digest(`unresolved ${setting.value}`)];
  }
}

export function isInBaseline(path: RawPath, baseline: Baseline): boolean {
  return baseline[path]?.[0] === fingerprint(path);
}

export function takeBaseline({ triggers }: TriggerFinder): Baseline {
  return Object.fromEntries(
    Array.from(triggers, ([path, kind]) => {
      const lines = kind === "config" ? readConfig(readSmallFile(path) ?? "") : [];
      const digests = lines.flatMap((line) => [...lineDigests(line), ...workTreeDigests(path, line)]);
      return [path, [fingerprint(path), ...routeDigests(path), ...digests]];
    }),
  );
}

/** Renames each trigger that is new or changed, and is neither plainly harmless nor the user's. Nothing is deleted. */
export function quarantine(
  found: TriggerFinder,
  baseline: Baseline,
  globalSettings: readonly string[],
  { history, isReachable }: SweepContext,
): Quarantined[] {
  // The user's own hook is no less so in a new worktree, or in a repository that was moved.
  const knownAnywhere = new Set(Object.values(baseline).map(([known]) => known));
  const quarantined: Quarantined[] = [];
  for (const [path, kind] of found.triggers) {
    const [known, ...knownLines] = baseline[path] ?? [];
    const now = fingerprint(path);
    const lines = kind === "config" ? readConfig(readSmallFile(path) ?? "") : [];
    const redirected = lines.filter((line) =>
      workTreeDigests(path, line).some((each) => !knownLines.includes(each)),
    );
    const isUnchanged = now === known && redirected.length === 0;
    if (kind !== "depth" && (isUnchanged || entryAt(bytesOf(path))?.isDirectory() !== false)) continue;
    // The user's link to a script is unchanged, and the script has followed one of the user's commits.
    if (
      routeDigests(path).some((route) => knownLines.includes(route)) &&
      history.has(realPathOf("/", path) ?? path)
    )
      continue;
    if (["hook", "startup"].includes(kind) && knownAnywhere.has(now)) continue;
    const content = entryAt(bytesOf(path))?.isFile() ? readSmallFile(path) : undefined;
    let replacement: string | undefined;
    if (content !== undefined && kind === "config") {
      const outdated = redirected.flatMap(lineDigests);
      const unsafe = new Set(
        unsafeLines(lines, {
          known: new Set([...knownLines, ...globalSettings].filter((each) => !outdated.includes(each))),
          ownsWorkTree: (value) => isWorkTreeOf(dirname(path), value, found),
          isReachable,
        }),
      );
      if (unsafe.size === 0) continue;
      replacement = lines.flatMap((line) => (unsafe.has(line) ? [] : line.text)).join("\n");
    } else if (content !== undefined && isHarmless(path, kind, content, found)) continue;
    // A config that is not in the baseline is not known to be included, so its own includes were not followed.
    const mayFollowCommit =
      kind === "hook" || kind === "startup" || (kind === "config" && known !== undefined);
    if (mayFollowCommit && !found.insideGit.has(dirname(path)) && history.has(path)) continue;
    quarantined.push(setAside(path, kind, replacement));
  }
  return quarantined;
}

function gitfileTarget(gitfile: RawPath): RawPath | undefined {
  const target = /^gitdir: ([^\0\r\n]+)\n?$/.exec(readSmallFile(gitfile) ?? "")?.[1];
  return target && realPathOf(dirname(gitfile), target);
}

/** A checkout writes whatever the agent committed, so it must land nowhere but in a submodule's own folder. */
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
): boolean {
  switch (kind) {
    case "rebase":
      return content
        .split("\n")
        .every((line) => PLAIN_REBASE_LINES[basename(path).toLowerCase()]?.test(line));
    case "commondir":
      return (
        content === "../..\n" &&
        basename(resolve(path, "../..")) === "worktrees" &&
        gitFolders.has(resolve(path, "../../.."))
      );
    case "hook":
      return isLfsHook(basename(path), content);
    case "gitfile":
      return !insideGit.has(dirname(path)) && gitFolders.has(gitfileTarget(path) ?? "");
    default:
      return false;
  }
}

/** Renames a file to a name that nothing reads, and puts `replacement` in its place. */
export function setAside(path: RawPath, kind: TriggerKind, replacement?: string): Quarantined {
  const item = { path: toText(path), reason: REASONS[kind] };
  // Random, or the agent could have pointed something else at the new name.
  const newName = `${basename(path).split(MARK)[0]?.slice(0, 200)}${MARK}${randomBytes(6).toString("hex")}`;
  try {
    holdingFolder(dirname(path), (folder) => {
      const folderMode = statSync(folder).mode;
      const locked = !(folderMode & 0o200);
      if (locked) chmodSync(folder, folderMode | 0o200);
      const original = bytesOf(`${folder}/${basename(path)}`);
      const status = lstatSync(original);
      const mode = status.mode & 0o777;
      const aside = bytesOf(`${folder}/${newName}`);
      // An agent takes any folder for a skill, whatever its name. So a link is kept as a note of where it led.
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
