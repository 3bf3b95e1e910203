import { readdirSync } from "node:fs";
import { join } from "node:path";
import type { Login } from "../egress/index.js";
import { LoricaError } from "../errors.js";
import { agentFolder } from "../home.js";
import { entryAt, linksIn, tracePath } from "../paths.js";
import { type FileView, provideKeptFolder } from "../sandbox/index.js";
import type { StartupNames, Survey } from "../workspace/index.js";
import type { Setting } from "./boundary.js";
import type { Grants } from "./grants.js";
import { onPath } from "./unconfined.js";

/** What a known agent needs of a run, beside what it has added to the constitution. */
export interface HostProfile {
  readonly name: string;
  /** In place of the one that the user typed. */
  readonly command: readonly string[];
  readonly variables: Readonly<Record<string, string>>;
  /** The user's folder of settings. The agent gets a stand-in, which ends with the run. */
  readonly folder: string;
  /** Entries of the stand-in: the user's own, to read; folders that last between runs; and files to start with. */
  readonly shown: readonly string[];
  readonly kept: readonly string[];
  readonly seeds: Readonly<Record<string, string>>;
  /** Files that the agent cannot change, by their paths under `OWN_FOLDER`. */
  readonly fixed: Readonly<Record<string, string>>;
  /** Where any known agent keeps the user's settings and logins. */
  readonly hidden: readonly string[];
  /** What those agents would run at a later start. `refused` are entries of its folders, and cannot even be made. */
  readonly startup: StartupNames & { readonly refused: readonly string[] };
  /** By the name of their route. */
  readonly logins: ReadonlyMap<string, Login>;
}

/** Call it once all is granted. */
export function furnishProfile(
  view: FileView,
  { home, agent, workspace }: Setting,
  profile: HostProfile,
  grants: Grants,
): void {
  if (tracePath(profile.folder).real === workspace)
    throw new LoricaError(
      "WORKSPACE_REFUSED",
      `the current folder holds the settings and login of ${profile.name}`,
      "run from a project's folder",
    );
  const folder = view.standIn(profile.folder);
  const shown = [
    ...profile.shown.map((name) => join(folder, name)),
    ...programPaths(profile.command[0] ?? ""),
  ];
  view.grant(
    shown.filter((path) => grants.isSafeToolchain(path)),
    "read",
  );
  for (const name of profile.kept)
    provideKeptFolder(view, agentFolder(home, agent), `${profile.name}-${name}`, join(folder, name));
  for (const [name, argument] of Object.entries(profile.seeds))
    view.place({ kind: "file", path: join(folder, name), argument }, "private");
  for (const [path, argument] of Object.entries(profile.fixed))
    view.place({ kind: "file", path, argument }, "protected");
}

/** Call it once the writable folders have been surveyed. */
export function protectStartup(
  view: FileView,
  workspace: string,
  profile: HostProfile,
  { startupFiles }: Survey,
): void {
  const { folders, checkouts, files, refused } = profile.startup;
  const guardedIn = (folder: string): string[] => [
    ...refused,
    ...namesIn(join(workspace, folder)).filter((name) => !checkouts.includes(name)),
  ];
  const names = [
    ...files,
    ...folders.flatMap((folder) => guardedIn(folder).map((name) => join(folder, name))),
  ];
  // The user's settings are often links into a repository of dotfiles, which may be this very workspace.
  const usersOwn = profile.hidden.flatMap((path) => linksUnder(path));
  const links = startupFiles.filter((path) => entryAt(path)?.isSymbolicLink());
  for (const path of [...names.map((name) => join(workspace, name)), ...links, ...usersOwn])
    view.protect(path);
}

/** Package managers lay a program's native part beside its package, anywhere in the outermost `node_modules`. */
function programPaths(name: string): string[] {
  const [program] = onPath(name);
  return program ? [program, ...(/^.*?\/node_modules(?=\/)/.exec(tracePath(program).real) ?? [])] : [];
}

function linksUnder(folder: string): string[] {
  return [...linksIn(folder), ...namesIn(folder).flatMap((name) => linksIn(join(folder, name)))];
}

function namesIn(folder: string): string[] {
  return entryAt(tracePath(folder).real)?.isDirectory() ? readdirSync(folder) : [];
}
