import { existsSync, readlinkSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, isAbsolute, join } from "node:path";
import { type Constitution, filterEnvironment } from "../constitution/index.js";
import { agentFolder, defaultHome, workspaceRoot } from "../home.js";
import { isWithin, tracePath } from "../paths.js";
import {
  type FileView,
  hostSockets,
  KERNEL_FOLDERS,
  OWN_FOLDER,
  provideCaches,
  SCRATCH_FOLDERS,
  systemSecrets,
  systemView,
  Tripwire,
  toolchainPaths,
} from "../sandbox/index.js";
import { secretValues } from "../secrets.js";
import { gitControlPaths, readGitSettings, type Survey, survey } from "../workspace/index.js";
import { Grants } from "./grants.js";
import { INSTALLATION, OWN_CODE } from "./installation.js";

const GIT_CONFIG = `${OWN_FOLDER}/gitconfig`;
const GIT_IGNORE = `${OWN_FOLDER}/gitignore`;

export interface Setting {
  readonly home: string;
  readonly agent: string;
  /** A real path. */
  readonly workspace: string;
  readonly constitution: Constitution;
}

/** A constitution made concrete, for this machine as it is now. */
export interface Boundary {
  readonly view: FileView;
  readonly environment: Record<string, string>;
  readonly survey: Survey;
  readonly tripwire: Tripwire;
  /** The names under which the output streams can turn up inside. */
  readonly streams: readonly string[];
  /** A `node_modules` that is read-only because Lorica runs from it. */
  readonly installation: string | undefined;
  /** What the user should hear before the command starts. */
  readonly notes: readonly string[];
  readonly withheld: readonly string[];
  /** Values to keep out of the record. */
  readonly secrets: readonly string[];
}

export function drawBoundary(setting: Setting): Boundary {
  const { home, agent, workspace, constitution } = setting;
  const grants = new Grants(home, workspace, constitution.files);
  const { passed, withheld } = filterEnvironment(constitution.environment, process.env);
  const userHome = tracePath(homedir()).real;

  const view = systemView(constitution.limits.memoryBytes);
  view.maskHome(homedir());
  view.grant(
    toolchainPaths(passed, userHome, (path) => grants.isSafeToolchain(path)),
    "read",
  );
  view.grant(grants.read, "read");
  view.grant(grants.write, "write");
  const caches = provideCaches(view, agentFolder(home, agent), userHome);
  const tripwire = hideSecrets(view, setting, grants);
  const surveyed = protectGit(view, workspace, userHome, grants);
  const installation = protectLorica(view, constitution);

  const { set, deny } = constitution.environment;
  const chosen = filterEnvironment({ allow: [], deny, set }, {}).passed;
  const temporary = view.accessTo("/tmp") === "read" ? "/var/tmp" : "/tmp";
  return {
    view,
    environment: {
      ...passed,
      ...caches,
      GIT_CONFIG_GLOBAL: GIT_CONFIG,
      TMPDIR: temporary,
      PWD: workspace,
      ...chosen,
    },
    survey: surveyed,
    tripwire,
    streams: ["/", ...[1, 2].map((fd) => readlinkSync(`/proc/self/fd/${fd}`))],
    installation,
    notes: [
      ...grants.missing.map((path) => `${path} does not exist, so it is not allowed; create it first`),
      ...repositoryNote(view, workspace),
    ],
    withheld,
    secrets: secretValues({ ...process.env, ...set }),
  };
}

function hideSecrets(view: FileView, { home, constitution }: Setting, grants: Grants): Tripwire {
  const named = [...grants.read, ...grants.write].map((path) => tracePath(path).real);
  const rootsOwn = process.getuid?.() === 0 ? systemSecrets() : [];
  const unnamed = rootsOwn.filter((secret) => !named.some((path) => isWithin(path, secret)));
  for (const path of [home, defaultHome(), ...constitution.files.deny, ...unnamed]) view.hide(path);
  for (const path of hostSockets()) view.hideSocket(path);
  return new Tripwire(view.hidden);
}

/** Also passes the user's identity in, and takes stock of what is writable for the sweep afterwards. */
function protectGit(view: FileView, workspace: string, userHome: string, grants: Grants): Survey {
  const roots = view.writable;
  const others = roots.filter((root) => root !== workspace && existsSync(join(root, ".git")));
  const git = readGitSettings(trustedProgram("git", grants), [workspaceRoot(workspace), ...others], userHome);
  view.place({ kind: "file", path: GIT_IGNORE, argument: git.ignored }, "protected");
  view.place(
    { kind: "file", path: GIT_CONFIG, argument: `${git.identity}[core]\n\texcludesFile = ${GIT_IGNORE}\n` },
    "protected",
  );

  const excluded = [
    ...KERNEL_FOLDERS,
    ...SCRATCH_FOLDERS.filter((path) => view.accessTo(path) === "private"),
    ...view.hidden.filter(existsSync), // One that is not there has no mount to keep the agent out.
  ];
  const surveyed = survey({ roots, excluded }, git);
  for (const path of gitControlPaths(surveyed, git)) view.protect(path);
  return surveyed;
}

/** Returns the `node_modules` that this made read-only, if any. */
function protectLorica(view: FileView, { files, sources }: Constitution): string | undefined {
  const installation = files.write.some((path) => tracePath(path).real === INSTALLATION)
    ? undefined
    : INSTALLATION;
  if (installation) view.protect(installation);
  for (const path of [...OWN_CODE, ...sources.map((source) => source.path)]) view.protect(path);
  return installation;
}

function repositoryNote(view: FileView, workspace: string): string[] {
  const root = workspaceRoot(workspace);
  if (root === workspace || view.accessTo(join(root, ".git")) !== "none") return [];
  return [`git will not find the repository above this folder; if it should, run from ${root}`];
}

/** A program to run unconfined. PATH often leads through a workspace, as with node_modules/.bin. */
function trustedProgram(name: string, grants: Grants): string | undefined {
  const onPath = (process.env.PATH ?? "")
    .split(delimiter)
    .map((folder) => join(folder, name))
    .filter((path) => isAbsolute(path) && existsSync(path))
    .find((path) => {
      const { real, links } = tracePath(path);
      return ![real, ...links.map((link) => link.path)].some((step) => grants.isExposed(step));
    });
  return onPath ?? [`/usr/bin/${name}`].find(existsSync);
}
