import { readlinkSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { defaultHome } from "../../base/home.js";
import { COMMAND, INSTALLATION, OWN_CODE } from "../../base/installation.js";
import { tracePath, withStableLinks } from "../../base/paths.js";
import { filterEnvironment, keptFromAgent } from "../../policy/constitution/environment.js";
import type { Constitution } from "../../policy/constitution/model.js";
import type { Route } from "../egress/routes/route.js";
import type { GitGuards } from "../git/protection.js";
import { loadGitSettings, setUpGit, takeStock } from "../git/setup.js";
import { MaskPlan, type Masks } from "../masks/plan.js";
import { furnishProfile } from "../profile/furnish.js";
import { guardedBy, hiddenBy, protectUserSettings } from "../profile/guard.js";
import { Tripwire } from "../tripwire.js";
import type { Survey } from "../workspace/survey.js";
import { placeDecoys } from "./decoys.js";
import { resolveDenied } from "./denied.js";
import type { GlobWatch } from "./glob-watch.js";
import { Grants } from "./grants.js";
import type { Setting } from "./model.js";
import { hostSockets, systemView } from "./system.js";
import { systemSecrets } from "./system-secrets.js";
import { INSTALLATION_PARTS } from "./toolchains.js";
import { provideTools, type Tools } from "./tools.js";
import { exposureOf, trustedGit, trustedSearchPath } from "./unconfined.js";
import { type FileView, OWN_FOLDER } from "./view.js";

/** A constitution made concrete, for this machine as it is now. */
export interface Boundary {
  readonly view: FileView;
  readonly directory: string;
  readonly environment: Record<string, string>;
  readonly tools: Tools;
  readonly survey: Survey;
  /** A git that no agent can have written, if one is installed. */
  readonly git: string | undefined;
  readonly gitGuards: GitGuards;
  /** What `files.deny` comes to, with its globs expanded. */
  readonly denied: readonly string[];
  readonly masks: Masks;
  readonly tripwire: Tripwire;
  readonly globWatch: GlobWatch;
  /** The names under which the output streams can turn up inside. */
  readonly streams: readonly string[];
  /** A `node_modules` that is read-only because Lorica runs from it. */
  readonly installation: string | undefined;
  readonly serverCode: readonly string[];
  readonly routes: readonly Route[];
  readonly decoySecret: string | undefined;
  /** What the user should hear before the command starts. */
  readonly notes: readonly string[];
  readonly withheld: readonly string[];
  /** Values to keep out of the record. */
  readonly secrets: readonly string[];
}

/** What the rest of the constitution adds to a boundary. */
export interface Extras {
  readonly routes: readonly Route[];
  /** Of every MCP server. */
  readonly code: readonly string[];
  readonly secrets: readonly string[];
}

/** The launcher follows no link in a real path, so what is mounted is what was checked here. */
export function drawBoundary(setting: Setting, extras: Extras): Boundary {
  return withStableLinks(() => draw(setting, extras));
}

function draw(setting: Setting, { routes, code, secrets }: Extras): Boundary {
  const { home, constitution, server, profile } = setting;
  const workspace = server ? undefined : setting.workspace;
  const grants = new Grants(home, workspace, constitution.files);
  const { passed, withheld } = passedEnvironment(setting);
  const userHome = tracePath(homedir()).real;

  const view = systemView(constitution.limits.memoryBytes);
  view.maskHome(homedir());
  view.grant(grants.read, "read");
  view.grant(grants.write, "write");
  if (!server) passed.PATH = offerLorica(view, passed.PATH);
  const tools = provideTools(view, setting, grants, passed);
  const guarded = profile ? guardedBy(profile, setting.workspace) : [];
  if (profile) furnishProfile(view, setting, profile, grants);
  const git = trustedGit(grants);
  const gitSettings = loadGitSettings(view, git, grants);
  const {
    paths: denied,
    notes: deniedNotes,
    watch: globWatch,
  } = resolveDenied(constitution.files.deny, view, grants, workspace);
  const tripwire = hideSecrets(view, setting, grants, denied);
  if (profile) protectUserSettings(view, profile, guarded);
  const installation = protectLorica(view, constitution);
  for (const path of [...code, ...(setting.fixedPaths ?? [])]) view.protect(path);
  const maskPlan = new MaskPlan(view, setting, grants);
  const stock = takeStock(view, setting, gitSettings, (folder) => maskPlan.visit(folder));
  const masks = maskPlan.apply(git, stock);
  const surveyed = { ...stock, order: { ...stock.order, masks: masks.order } };
  const gitSetup = setUpGit(view, setting, { git, settings: gitSettings, grants, routes, surveyed });

  const { set, deny } = constitution.environment;
  const chosen = filterEnvironment({ allow: [], deny, set }, {}).passed;
  const routed: Record<string, string> = Object.assign(
    {},
    ...routes.toReversed().map((route) => route.environment),
  );
  const temporary = view.accessTo("/tmp") === "read" ? "/var/tmp" : "/tmp";
  // Python and npx load code from the current folder, so a server starts in one that only it can write.
  const directory = workspace ?? (view.accessTo(temporary) === "private" ? temporary : "/");
  return {
    view,
    directory,
    environment: {
      ...passed,
      ...tools.variables,
      ...gitSetup.variables,
      TMPDIR: temporary,
      PWD: directory,
      ...profile?.variables,
      ...routed,
      ...chosen,
    },
    tools,
    survey: gitSetup.survey,
    git,
    gitGuards: gitSetup.guards,
    denied,
    masks,
    tripwire,
    globWatch,
    streams: ["/", ...[1, 2].map((fd) => readlinkSync(`/proc/self/fd/${fd}`))],
    installation,
    serverCode: code.map((path) => tracePath(path).real),
    routes,
    decoySecret: constitution.containment.decoys && !server ? placeDecoys(view, userHome) : undefined,
    notes: [
      ...tools.notes,
      ...deniedNotes,
      ...masks.notes,
      ...grants.missing
        .filter((path) => !code.includes(path))
        .map((path) => `${path} does not exist, so it is not allowed; create it first`),
      ...gitSetup.notes,
    ],
    withheld: withheld.filter((name) => !(name in routed)),
    secrets: [...new Set([...secrets, ...masks.secrets])],
  };
}

function passedEnvironment({ home, constitution, server }: Setting): ReturnType<typeof filterEnvironment> {
  const { environment } = constitution;
  const deny = [...environment.deny, ...keptFromAgent(constitution)];
  const filtered = filterEnvironment({ ...environment, deny }, process.env);
  delete filtered.passed.GIT_CONFIG_GLOBAL; // The sandbox has a global config of its own.
  if (server)
    filtered.passed.PATH = trustedSearchPath(
      filtered.passed.PATH ?? "",
      exposureOf(home, server.writable, constitution),
    );
  return filtered;
}

/** Lets the agent run `lorica mcp`, wherever Lorica is installed. Returns its PATH. */
function offerLorica(view: FileView, path = "/usr/bin:/bin"): string {
  view.grant([...OWN_CODE, ...(INSTALLATION ? [INSTALLATION] : [])], "read");
  view.link(`${OWN_FOLDER}/bin/lorica`, COMMAND);
  view.link(`${OWN_FOLDER}/bin/node`, process.execPath);
  return `${path}:${OWN_FOLDER}/bin`;
}

function hideSecrets(
  view: FileView,
  { home, keyPaths = [], profile, workspace }: Setting,
  grants: Grants,
  denied: readonly string[],
): Tripwire {
  const needed = [...grants.read, ...grants.write, ...OWN_CODE, ...installationsOnPath()];
  const unnamed = systemSecrets(
    needed.map((path) => tracePath(path).real),
    (folder) =>
      view.shows(folder) &&
      view.accessTo(folder) !== "write" &&
      !(grants.showsRepository && folder === grants.workTree),
  );
  const logins = profile ? hiddenBy(profile, workspace) : [];
  for (const path of [home, defaultHome(), ...keyPaths, ...logins, ...denied, ...unnamed]) view.hide(path);
  for (const path of hostSockets()) view.hideSocket(path);
  return new Tripwire(view.hidden, unnamed);
}

/** A toolchain that the user has installed under `/opt` with a strict umask must keep working. */
function installationsOnPath(): string[] {
  const folders = (process.env.PATH ?? "")
    .split(":")
    .filter((folder) => /^\/(?:opt|usr\/local)\/.+\/s?bin$/.test(folder));
  return folders.flatMap((folder) => [folder, ...INSTALLATION_PARTS.map((part) => join(folder, "..", part))]);
}

/** Returns the `node_modules` that this made read-only, if any. */
function protectLorica(view: FileView, { files }: Constitution): string | undefined {
  const installation = files.write.some((path) => tracePath(path).real === INSTALLATION)
    ? undefined
    : INSTALLATION;
  if (installation) view.protect(installation);
  for (const path of OWN_CODE) view.protect(path);
  return installation;
}
