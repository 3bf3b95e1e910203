// Turns a run's constitution into the mounts and environment of its sandbox. The order of the steps matters:
// everything is granted first, and hiding and protecting come afterwards, so that no grant can undo them.
import { readlinkSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { defaultHome } from "../../base/home.js";
import { COMMAND_SCRIPT, OUTERMOST_NODE_MODULES, OWN_CODE } from "../../base/installation.js";
import { tracePath, withStableLinks } from "../../base/paths.js";
import { filterEnvironment, reservedSecretVariables } from "../../policy/constitution/environment.js";
import type { Constitution } from "../../policy/constitution/model.js";
import type { DraftRun } from "../draft/run.js";
import type { CredentialRoute } from "../egress/routes/route.js";
import type { GitGuards } from "../git/protection.js";
import { loadGitSettings, setUpGit, surveyWritableFolders } from "../git/setup.js";
import { MaskPlan, type RunMasks } from "../masks/plan.js";
import { listGuardedSettings, listHiddenSettings, protectUserSettings } from "../profile/guard.js";
import { mountProfile, withWrappers } from "../profile/mount.js";
import type { carrySetup } from "../profile/setup/carrier.js";
import type { UserSetup } from "../profile/setup/model.js";
import { Tripwire } from "../tripwire.js";
import type { Survey } from "../workspace/survey.js";
import { placeDecoys } from "./decoys.js";
import { resolveDenied } from "./denied.js";
import type { GlobWatch } from "./glob-watch.js";
import { Grants } from "./grants.js";
import type { RunSpec } from "./model.js";
import { createSystemView, listHostSockets } from "./system.js";
import { findSystemSecrets } from "./system-secrets.js";
import { INSTALLATION_PARTS } from "./toolchains.js";
import { type ProvidedToolchains, provideToolchains } from "./tools.js";
import { createExposure, findTrustedGit, trustedSearchPath } from "./trusted-programs.js";
import { type FileView, OWN_FOLDER } from "./view.js";

/** What a run may see and change: its constitution applied to this machine's files as they are now. */
export interface Boundary {
  readonly view: FileView;
  /** Set if this is the agent's sandbox, and it works on a draft. */
  readonly draft: DraftRun | undefined;
  /** The command's working directory. */
  readonly directory: string;
  readonly environment: Record<string, string>;
  readonly tools: ProvidedToolchains;
  /** The state of the writable folders before the run, for comparison when it ends. */
  readonly survey: Survey;
  /** The path of a git that no agent can have written, if one is installed. */
  readonly git: string | undefined;
  readonly gitGuards: GitGuards;
  /** The paths that `files.deny` matches, with its globs expanded. */
  readonly denied: readonly string[];
  readonly masks: RunMasks;
  readonly tripwire: Tripwire;
  readonly globWatch: GlobWatch;
  /** Closes the descriptors and watches of those two. Call it whether or not the command ever starts. */
  release(): void;
  /** The paths that stdout and stderr can resolve to inside the sandbox. */
  readonly streams: readonly string[];
  /** A `node_modules` that is read-only because Lorica runs from it. */
  readonly installation: string | undefined;
  /** The real paths of the MCP servers' code, which is read-only. */
  readonly serverCode: readonly string[];
  /** Patterns of the read-only paths that the agent's program routinely tries to change. */
  readonly upkeep: UserSetup["upkeep"] | undefined;
  readonly routes: readonly CredentialRoute[];
  /** The fake secret in the decoy files, if any were placed. */
  readonly decoySecret: string | undefined;
  /** Warnings to show the user before the command starts. */
  readonly notes: readonly string[];
  /** The names of the environment variables that were kept from the command. */
  readonly withheld: readonly string[];
  /** Secret values to redact from the record. */
  readonly secrets: readonly string[];
}

/** The inputs that the caller derives from the constitution's credentials and servers. */
interface BoundaryExtras {
  readonly routes: readonly CredentialRoute[];
  /** The paths of every MCP server's code. */
  readonly code: readonly string[];
  readonly secrets: readonly string[];
  readonly draft: DraftRun | undefined;
  /** The caller loads this only for a run with a profile. */
  readonly carrySetup?: typeof carrySetup | undefined;
}

/**
 * Works out a run's boundary. What is mounted is what was checked here: links are resolved only once, and the
 * launcher follows no link in a real path.
 */
export function buildBoundary(spec: RunSpec, extras: BoundaryExtras): Boundary {
  const opened: Releasable[] = [];
  const release = (): void => {
    for (const resource of opened) resource.release();
  };
  try {
    return { ...withStableLinks(() => build(spec, extras, opened)), release };
  } catch (error) {
    release();
    throw error;
  }
}

type Releasable = Pick<Boundary, "release">;

/** Adds whatever must be released to `opened`, as soon as it exists. */
function build(spec: RunSpec, extras: BoundaryExtras, opened: Releasable[]): Omit<Boundary, "release"> {
  const { home, constitution, server, profile } = spec;
  const { routes, code, secrets } = extras;
  const workspace = server ? undefined : spec.workspace;
  const grants = new Grants(home, workspace, constitution.files);
  const { passed, withheld } = passedEnvironment(spec);
  const userHome = tracePath(homedir()).real;

  const view = createSystemView(constitution.limits.memoryBytes);
  view.maskHome(homedir());
  view.grant(grants.read, "read");
  view.grant(grants.write, "write");
  if (!server) passed.PATH = addLoricaCommand(view, passed.PATH);
  const tools = provideToolchains(view, spec, grants, passed);
  const guarded = profile ? listGuardedSettings(profile, spec.workspace) : [];
  if (profile) mountProfile(view, spec, profile, grants);
  const setup = profile && extras.carrySetup?.(profile.setup, view, spec, grants);
  const git = findTrustedGit(grants);
  const gitSettings = loadGitSettings(view, git, grants);
  const {
    paths: denied,
    notes: deniedNotes,
    watch: globWatch,
  } = resolveDenied(constitution.files.deny, view, grants, workspace);
  opened.push(globWatch);
  const tripwire = hideSecrets(view, spec, grants, denied, setup?.shared);
  opened.push(tripwire);
  const setupNotes = setup?.finish(secrets) ?? [];
  if (profile) protectUserSettings(view, profile, guarded);
  const installation = protectLorica(view, constitution);
  for (const path of [...code, ...(spec.fixedPaths ?? [])]) view.protect(path);
  extras.draft?.reserve(view, spec, grants, code);
  const maskPlan = new MaskPlan(view, spec, grants, setup?.folders);
  const stock = surveyWritableFolders(view, spec, gitSettings, (folder) => maskPlan.visit(folder));
  const masks = maskPlan.apply(git, stock);
  const surveyed: Survey = { ...stock, sweepPlan: { ...stock.sweepPlan, masks: masks.manifest } };
  const masked = masks.drafted.map(({ path }) => path);
  const gitSetup = setUpGit(view, spec, { git, settings: gitSettings, grants, routes, surveyed, masked });
  extras.draft?.show(view, spec, { git, gitSettings, masks, tripwire });

  const { set, deny } = constitution.environment;
  const fromPolicy = filterEnvironment({ allow: [], deny, set }, {}).passed;
  const routed: Record<string, string> = Object.assign(
    {},
    ...routes.toReversed().map((route) => route.environment),
  );
  const temporary = view.accessTo("/tmp") === "read" ? "/var/tmp" : "/tmp";
  // Python and npx load code from the current folder, so a server starts in one that only it can write.
  const directory = workspace ?? (view.accessTo(temporary) === "private" ? temporary : "/");
  return {
    view,
    draft: server ? undefined : extras.draft,
    directory,
    environment: withWrappers(profile, {
      ...passed,
      ...tools.variables,
      ...gitSetup.variables,
      TMPDIR: temporary,
      PWD: directory,
      ...routed,
      ...profile?.variables,
      ...fromPolicy,
    }),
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
    upkeep: profile?.setup.upkeep,
    routes,
    decoySecret: constitution.containment.decoys && !server ? placeDecoys(view, userHome) : undefined,
    notes: [
      ...tools.notes,
      ...deniedNotes,
      ...setupNotes,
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

function passedEnvironment({
  home,
  constitution,
  server,
  profile,
}: RunSpec): ReturnType<typeof filterEnvironment> {
  const { environment } = constitution;
  const deny = [...environment.deny, ...reservedSecretVariables(constitution), ...(profile?.withheld ?? [])];
  const filtered = filterEnvironment({ ...environment, deny }, process.env);
  delete filtered.passed.GIT_CONFIG_GLOBAL; // The sandbox has a global config of its own.
  if (server)
    filtered.passed.PATH = trustedSearchPath(
      filtered.passed.PATH ?? "",
      createExposure(home, server.writable, constitution),
    );
  return filtered;
}

/**
 * Lets the agent run `lorica mcp`, wherever Lorica is installed. Returns the PATH with that command added.
 */
function addLoricaCommand(view: FileView, path = "/usr/bin:/bin"): string {
  view.grant([...OWN_CODE, ...(OUTERMOST_NODE_MODULES ? [OUTERMOST_NODE_MODULES] : [])], "read");
  view.link(`${OWN_FOLDER}/bin/lorica`, COMMAND_SCRIPT);
  view.link(`${OWN_FOLDER}/bin/node`, process.execPath);
  return `${path}:${OWN_FOLDER}/bin`;
}

/**
 * Hides Lorica's state and keys, coding agents' logins, denied paths, private system files and host sockets.
 */
function hideSecrets(
  view: FileView,
  { home, keyPaths = [], profile, workspace }: RunSpec,
  grants: Grants,
  denied: readonly string[],
  /** The folders of skills and plugins that stay visible in another agent's folder, unless they are denied. */
  shared: readonly string[] = [],
): Tripwire {
  const needed = [...grants.read, ...grants.write, ...OWN_CODE, ...installationsOnPath()];
  const privateSystemFiles = findSystemSecrets(
    needed.map((path) => tracePath(path).real),
    (folder) =>
      view.shows(folder) &&
      view.accessTo(folder) !== "write" &&
      !(grants.showsRepository && folder === grants.workTree),
  );
  const logins = profile ? listHiddenSettings(profile, workspace) : [];
  for (const path of logins) view.hide(path, shared);
  for (const path of [home, defaultHome(), ...keyPaths, ...denied, ...privateSystemFiles]) view.hide(path);
  for (const path of listHostSockets()) view.hideSocket(path);
  return new Tripwire(view.hidden, privateSystemFiles);
}

/**
 * The toolchains on PATH under `/opt` and `/usr/local`. They stay visible even if a strict umask makes them
 * look like private files.
 */
function installationsOnPath(): string[] {
  const folders = (process.env.PATH ?? "")
    .split(":")
    .filter((folder) => /^\/(?:opt|usr\/local)\/.+\/s?bin$/.test(folder));
  return folders.flatMap((folder) => [folder, ...INSTALLATION_PARTS.map((part) => join(folder, "..", part))]);
}

/**
 * Makes Lorica's own code read-only, since it also runs outside the sandbox. Returns the `node_modules` that
 * this made read-only, if any.
 */
function protectLorica(view: FileView, { files }: Constitution): string | undefined {
  const installation = files.write.some((path) => tracePath(path).real === OUTERMOST_NODE_MODULES)
    ? undefined
    : OUTERMOST_NODE_MODULES;
  if (installation) view.protect(installation);
  for (const path of OWN_CODE) view.protect(path);
  return installation;
}
