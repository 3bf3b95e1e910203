// The git steps of building a sandbox, in order: `loadGitSettings`, `surveyWritableFolders`, `setUpGit`.
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { tracePath } from "../../base/paths.js";
import type { Constitution } from "../../policy/constitution/model.js";
import { recordNewRemotes } from "../../policy/constitution/remotes.js";
import type { Grants } from "../boundary/grants.js";
import type { RunSpec } from "../boundary/model.js";
import { type FileView, KERNEL_FOLDERS } from "../boundary/view.js";
import { NetworkAccess, parseNetworkTarget } from "../egress/access.js";
import type { CredentialRoute } from "../egress/routes/route.js";
import { startupNames, startupPaths } from "../profile/startup.js";
import { findLockableFolders } from "../workspace/locked-folders.js";
import { liveSweepPlans } from "../workspace/run-markers.js";
import { type Survey, surveyArea } from "../workspace/survey.js";
import type { WalkedFolder } from "../workspace/walk.js";
import { assignRunConfigs, pathsInGlobalConfig, provideGlobalConfig } from "./config/global-config.js";
import { type GitSettings, readGitSettings } from "./config/user-settings.js";
import { hideFromGit, ignorePatternFor } from "./hidden.js";
import { type GitGuards, GitProtection } from "./protection.js";
import { gitFolderOfWorkTree } from "./repository/layout.js";
import { readUserRepository } from "./repository/user-commits.js";

export interface GitSetup {
  readonly survey: Survey;
  readonly guards: GitGuards;
  readonly variables: Readonly<Record<string, string>>;
  readonly notes: readonly string[];
}

/**
 * Reads the user's git settings, and grants read access to the paths in them. Call it before anything is
 * hidden.
 */
export function loadGitSettings(view: FileView, git: string | undefined, grants: Grants): GitSettings {
  const userHome = tracePath(homedir()).real;
  const first = grants.workTree ?? "/";
  const others = view.writable.filter((root) => root !== first && existsSync(join(root, ".git")));
  const settings = readGitSettings(git, [first, ...others], userHome);
  view.grant(
    pathsInGlobalConfig(settings.settings, userHome).filter((path) => grants.isSafeToShow(path)),
    "read",
  );
  return settings;
}

/** Surveys the writable folders, calling `visit` for each. Call it after everything has been hidden. */
export function surveyWritableFolders(
  view: FileView,
  spec: RunSpec,
  settings: GitSettings,
  visit: (folder: WalkedFolder) => void,
): Survey {
  const excluded = [
    ...KERNEL_FOLDERS,
    ...view.privateFolders,
    ...view.drafted,
    ...view.hidden.filter(existsSync), // A missing hidden path has no mount, so the agent could create it.
  ];
  const plan = { area: { roots: view.writable, excluded }, startup: startupNames(spec) };
  return surveyArea(plan, settings, () => liveSweepPlans(spec.home), visit);
}

/**
 * Protects the writable repositories and configures git for the sandbox. Call it after everything else has
 * been hidden, masked and protected.
 */
export function setUpGit(
  view: FileView,
  spec: RunSpec,
  parts: {
    git: string | undefined;
    settings: GitSettings;
    grants: Grants;
    routes: readonly CredentialRoute[];
    surveyed: Survey;
    /** Further files for git to ignore. */
    masked: readonly string[];
  },
): GitSetup {
  const { home, workspace, constitution } = spec;
  const { git, settings, grants, routes, surveyed } = parts;
  const { roots } = surveyed.sweepPlan.area;
  const repositories = [...new Set([grants.workTree ?? [], roots].flat())].flatMap((workTree) => {
    const gitFolder = gitFolderOfWorkTree(workTree);
    if (!gitFolder || view.accessTo(gitFolder) !== "write") return [];
    const live = () => liveSweepPlans(home).flatMap((plan) => plan.repositories ?? []);
    return readUserRepository(home, git, { workTree, gitFolder }, live);
  });

  const livePlans = liveSweepPlans(home);
  const protection = new GitProtection({
    home,
    git,
    view,
    survey: surveyed,
    settings,
    repositories,
    livePlans,
  });
  protection.protectRepositories();
  protection.copyHooks();
  for (const folder of findLockableFolders(view, spec)) view.lock(folder);
  protection.watch([
    ...constitution.sources.map(({ path }) => ({ path, kind: "policy" as const })),
    ...startupPaths(spec, surveyed).map((path) => ({
      path,
      kind: "startup" as const,
    })),
  ]);

  const { ignored, skipped, notes } = hideFromGit(git, view, repositories, livePlans);
  const runConfigs = assignRunConfigs(repositories.map(({ gitFolder }) => gitFolder));
  const variables = provideGlobalConfig(view, grants, {
    settings: settings.settings,
    userHome: tracePath(homedir()).real,
    runConfigs,
    extraConfig: routes.map((route) => route.gitConfig).join(""),
    ignored: [...ignored, ...parts.masked.map(ignorePatternFor)],
  });
  return {
    survey: { ...surveyed, sweepPlan: { ...surveyed.sweepPlan, ...protection.planFields, skipped } },
    guards: {
      ...protection,
      runConfigs,
      onConfig: (before, after) => recordNewRemotes(home, before, after),
      isReachable: (url) => isReachableRemote(constitution, url),
    },
    variables,
    notes: [...subfolderNote(view, workspace, grants), ...notes],
  };
}

function subfolderNote(view: FileView, workspace: string, { workTree, showsRepository }: Grants): string[] {
  if (!workTree || workTree === workspace || view.accessTo(workTree) === "write" || view.isDrafted(workTree))
    return [];
  if (showsRepository)
    return [
      `the agent can read the repository at ${workTree}, and can change only this folder and git's data (files.repository: false hides it)`,
    ];
  return view.shows(join(workTree, ".git"))
    ? []
    : [`git will not find the repository above this folder; if it should, run from ${workTree}`];
}

// These patterns are stricter than the parsers of git and curl, so that neither can find a different host in
// a URL that matches.
const URL_FORM = /^(https?|ssh|git):\/\/(?:[\w.-]+@)?([a-z0-9.-]+)(?::(\d+))?\//;
const SCP_FORM = /^(?:[\w.-]+@)?([a-z0-9.-]+):(?!\/\/|:)[^@[]*$/;
const DEFAULT_PORTS: Readonly<Record<string, number>> = { http: 80, https: 443, ssh: 22, git: 9418 };

/** True if a remote's URL is a local path, or names a host that the constitution lets the agent reach. */
function isReachableRemote({ network, credentials }: Constitution, url: string): boolean {
  if (/^(?:file:\/\/\/)?[^:]*$/.test(url)) return true;
  const [, scheme = "ssh", host = SCP_FORM.exec(url)?.[1], port = DEFAULT_PORTS[scheme]] =
    URL_FORM.exec(url) ?? [];
  if (host === undefined) return false;
  const isRouted = Object.values(credentials).some(
    ({ kind, url: upstream }) => kind === "git" && parseNetworkTarget(upstream).host === host,
  );
  return (
    isRouted ||
    new NetworkAccess(network, credentials, () => 0).ruleFor({ host, port: Number(port) }) === "allow"
  );
}
