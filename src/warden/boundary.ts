import { existsSync, readlinkSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, isAbsolute, join } from "node:path";
import { type Constitution, filterEnvironment } from "../constitution/index.js";
import { makePrivateFolder } from "../files.js";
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
  readonly missingPaths: readonly string[];
  readonly withheld: readonly string[];
  /** Values to keep out of the record. */
  readonly secrets: readonly string[];
}

export function drawBoundary({ home, agent, workspace, constitution }: Setting): Boundary {
  const grants = new Grants(home, workspace, constitution.files);
  const { passed, withheld } = filterEnvironment(constitution.environment, process.env);
  const userHome = tracePath(homedir()).real;

  const view = systemView(constitution.limits.memoryBytes);
  view.maskHome(homedir());
  view.grant(
    toolchainPaths(passed, userHome, (path) => !grants.steeringLink(path)),
    "read",
  );
  view.grant(grants.read, "read");
  view.grant(grants.write, "write");
  makePrivateFolder(agentFolder(home, agent));
  const caches = provideCaches(view, join(agentFolder(home, agent), "cache"), userHome);

  const named = [...grants.read, ...grants.write].map((path) => tracePath(path).real);
  const secretFiles = process.getuid?.() === 0 ? systemSecrets() : [];
  const unnamed = secretFiles.filter((secret) => !named.some((path) => isWithin(path, secret)));
  const hidden = [home, defaultHome(), ...constitution.files.deny];
  for (const path of [...hidden, ...unnamed]) view.hide(path);
  const tripwire = new Tripwire(view.hidden);
  for (const path of hostSockets()) view.hideSocket(path);

  const roots = view.writable;
  const repositories: [string, ...string[]] = [
    workspaceRoot(workspace),
    ...roots.filter((root) => root !== workspace && existsSync(join(root, ".git"))),
  ];
  const git = readGitSettings(trustedProgram("git", grants), repositories, userHome);
  view.place({ kind: "file", path: `${OWN_FOLDER}/gitignore`, argument: git.ignored }, "protected");
  const gitConfig = `${git.identity}[core]\n\texcludesFile = ${OWN_FOLDER}/gitignore\n`;
  view.place({ kind: "file", path: `${OWN_FOLDER}/gitconfig`, argument: gitConfig }, "protected");

  const excluded = [
    ...KERNEL_FOLDERS,
    ...SCRATCH_FOLDERS.filter((path) => view.accessTo(path) === "private"),
    ...hidden.map((path) => tracePath(path).real),
  ];
  const surveyed = survey(
    { roots, excluded },
    { hookFolders: git.hookFolders, configFiles: git.configFiles },
  );
  const installation = constitution.files.write.some((path) => tracePath(path).real === INSTALLATION)
    ? undefined
    : INSTALLATION;
  const policyFiles = constitution.sources.map(({ path }) => path);
  for (const path of [
    ...gitControlPaths(surveyed),
    ...policyFiles,
    ...(installation ? [installation] : []),
    ...OWN_CODE,
  ]) {
    view.protect(path);
  }

  const { set, deny } = constitution.environment;
  const supplied = {
    ...caches,
    GIT_CONFIG_GLOBAL: `${OWN_FOLDER}/gitconfig`,
    TMPDIR: view.accessTo("/tmp") === "read" ? "/var/tmp" : "/tmp",
    PWD: workspace,
  };
  const chosen = filterEnvironment({ allow: [], deny, set }, {}).passed;
  return {
    view,
    environment: { ...passed, ...supplied, ...chosen },
    survey: surveyed,
    tripwire,
    streams: ["/", ...[1, 2].map((fd) => readlinkSync(`/proc/self/fd/${fd}`))],
    installation,
    missingPaths: grants.missing,
    withheld,
    secrets: secretValues({ ...process.env, ...set }),
  };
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
