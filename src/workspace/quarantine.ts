import { randomBytes } from "node:crypto";
import { chmodSync, realpathSync, renameSync, statSync, writeFileSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import { errorMessage } from "../errors.js";
import { entryAt, isWithin, tracePath } from "../paths.js";
import { type ConfigLine, judgeConfig } from "./git-config.js";
import {
  digest,
  fingerprint,
  QUARANTINE_MARK,
  type TriggerFinder,
  type TriggerKind,
} from "./git-triggers.js";
import { bytesOf, holdingFolder, type RawPath, readSmallFile, toRaw, toText } from "./raw.js";
import type { Area } from "./walk.js";

/** For each trigger that was there before the run: its fingerprint, then those of a config's lines. */
export type Baseline = Readonly<Record<RawPath, readonly string[]>>;

export interface Quarantined {
  readonly path: string;
  readonly reason: string;
  /** Where it is now. */
  readonly movedTo?: string;
  /** Why it is still in place. */
  readonly error?: string;
}

const REASONS: Readonly<Record<TriggerKind, string>> = {
  config: "git config that could run a program",
  hook: "a git hook",
  gitfile: "a pointer to an unchecked repository",
  commondir: "a redirection of git's config and hooks",
  rebase: "a rebase that would run a command",
  link: "a link that git would follow",
  depth: "a folder too deep to check",
};
const PLAIN_REBASE_STEP =
  /^\s*($|#|(pick|reword|edit|squash|fixup|drop|break|label|reset|merge|update-ref|noop)\b)/;

export function takeBaseline({ triggers }: TriggerFinder): Baseline {
  const nowhere = { isOwnFolder: () => false, isSafeRemote: () => false };
  return Object.fromEntries(
    Array.from(triggers, ([path, kind]) => {
      const lines = kind === "config" ? judgeConfig(readSmallFile(path) ?? "", nowhere) : [];
      return [path, [fingerprint(path), ...lines.map((line) => digest(line.identity))]];
    }),
  );
}

/** Renames each trigger that is new or changed and not plainly harmless. Nothing is deleted. */
export function quarantine(found: TriggerFinder, baseline: Baseline, area: Area): Quarantined[] {
  const quarantined: Quarantined[] = [];
  for (const [path, kind] of found.triggers) {
    const [known, ...knownLines] = baseline[path] ?? [];
    if (known === fingerprint(path)) continue;
    const content = entryAt(bytesOf(path))?.isFile() ? readSmallFile(path) : undefined;
    let replacement: string | undefined;
    if (content !== undefined && kind === "config") {
      const lines = judgeInPlace(path, content, area);
      const old = new Set(knownLines);
      const kept = lines.filter((line) => line.harmless || old.has(digest(line.identity)));
      if (kept.length === lines.length) continue;
      replacement = kept.map((line) => line.text).join("\n");
    } else if (content !== undefined && isHarmless(path, kind, content, found)) continue;
    quarantined.push({ path: toText(path), reason: REASONS[kind], ...setAside(path, replacement) });
  }
  return quarantined;
}

function judgeInPlace(path: RawPath, config: string, { roots, excluded }: Area): ConfigLine[] {
  const isExcluded = (real: string): boolean => {
    const nearest = (folders: readonly string[]): number =>
      Math.max(-1, ...folders.filter((folder) => isWithin(real, folder)).map((folder) => folder.length));
    return nearest(excluded) > nearest(roots);
  };
  return judgeConfig(config, {
    isOwnFolder(value) {
      const real = realPathOf(dirname(path), value);
      return real !== undefined && roots.some((root) => isWithin(toText(real), root));
    },
    // Any other repository is either checked here too, or was never the agent's to write.
    isSafeRemote(value) {
      const real = realPathOf("/", value);
      return real !== undefined && !isExcluded(toText(real));
    },
  });
}

/** Where git would take `value`, read from a file in `folder`; undefined if that could depend on who asks. */
function realPathOf(folder: RawPath, value: string): RawPath | undefined {
  const path = value.startsWith("/") ? value : `${folder}/${value}`;
  try {
    const real = realpathSync.native(bytesOf(path), "latin1");
    const viaProcess = tracePath(toText(path)).links.some((link) => isWithin(link.path, "/proc"));
    return viaProcess || toRaw(toText(path)) !== path ? undefined : real;
  } catch {
    return undefined;
  }
}

function isHarmless(
  path: RawPath,
  kind: TriggerKind,
  content: string,
  { gitFolders }: TriggerFinder,
): boolean {
  if (kind === "rebase") return content.split("\n").every((line) => PLAIN_REBASE_STEP.test(line));
  if (kind === "commondir") {
    const asGitWritesIt = content === "../..\n" && basename(dirname(dirname(path))) === "worktrees";
    return asGitWritesIt && gitFolders.has(resolve(path, "../../.."));
  }
  const target = kind === "gitfile" ? /^gitdir: ([^\0\r\n]+)\n?$/.exec(content)?.[1] : undefined;
  return target !== undefined && gitFolders.has(realPathOf(dirname(path), target) ?? "");
}

function setAside(path: RawPath, replacement: string | undefined): Pick<Quarantined, "movedTo" | "error"> {
  // Random, or the agent could have pointed something else at the new name.
  const newName = `${basename(path).slice(0, 200)}${QUARANTINE_MARK}${randomBytes(6).toString("hex")}`;
  try {
    holdingFolder(dirname(path), (folder) => {
      const { mode } = statSync(folder);
      const locked = !(mode & 0o200);
      if (locked) chmodSync(folder, mode | 0o200);
      const original = bytesOf(`${folder}/${basename(path)}`);
      renameSync(original, bytesOf(`${folder}/${newName}`));
      if (replacement !== undefined) writeFileSync(original, replacement, { encoding: "latin1", flag: "wx" });
      if (locked) chmodSync(folder, mode);
    });
    return { movedTo: toText(`${dirname(path)}/${newName}`) };
  } catch (error) {
    return { error: errorMessage(error) };
  }
}
