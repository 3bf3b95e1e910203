// Applies a profile to one run. This is the engine behind every profile, built in or from a file. It reads the
// user's files and writes nothing.
import { homedir } from "node:os";
import { join } from "node:path";
import { shellWord } from "../../../base/display.js";
import { workspaceRoot } from "../../../base/home.js";
import { isWithin, tracePath } from "../../../base/paths.js";
import { filterEnvironment } from "../../../policy/constitution/environment.js";
import { OWN_FOLDER } from "../../../sandbox/boundary/view.js";
import { PLACEHOLDER } from "../../../sandbox/egress/routes/route.js";
import type { HostProfile, ProfileFolder } from "../../../sandbox/profile/model.js";
import { describeRequestedCall } from "../../../sandbox/profile/tools.js";
import { withoutSecrets } from "../coding/settings-file.js";
import { LORICA_INSIDE } from "../hooks/registration.js";
import { CODING_AGENTS } from "../hosts.js";
import type { Adaptation, ProfileRequest } from "../model.js";
import { resolveServers, resolveSetup } from "../setup/resolve.js";
import { requestServers } from "../setup/servers.js";
import { builtInProfiles } from "./built-in.js";
import { buildCommand } from "./command.js";
import { generateFiles, type Layer } from "./files.js";
import type { Additions, ProfileDefinition } from "./format.js";
import { type ModelRoutes, type RoutedModel, routeModels } from "./models.js";
import { type ProfilePaths, resolvePaths } from "./paths.js";
import {
  asText,
  conditionsHold,
  fill,
  fillText,
  invalidProfile,
  type Scope,
  valueAt,
} from "./placeholders.js";
import { protectedUserFiles } from "./protected-files.js";
import { readUserSettings, type UserSettings, withoutKnownSecrets } from "./user-settings.js";

/** The folder for a profile's read-only files. */
const FIXED_FOLDER = `${OWN_FOLDER}/profile`;
/** An MCP call may wait for an approval, and then needs time to run. */
const CALL_MS = 60_000;

export async function buildHostProfile(
  definition: ProfileDefinition,
  request: ProfileRequest,
): Promise<HostProfile> {
  const paths = resolvePaths(definition);
  const user = await readUserSettings(definition, paths);
  const adapter = await CODING_AGENTS.find(({ name }) => name === definition.adapter)?.loadAdapter();
  const values = runValues(request, user);
  const withSecrets: Scope = (name) =>
    name[0] === "env" ? user.variable(name[1] ?? "") : (valueAt(values, name) ?? paths.scope(name));
  const routes = routeModels(definition, request, {
    scope: withSecrets,
    paths: user.paths,
    findSubscription: () => adapter?.findSubscription(),
  });
  const adaptation = adapter?.adapt(request, user.files);
  const requested = requestServers(resolveServers(definition, user, withSecrets), request);
  const secrets = [...routes.secrets, ...[...requested.servers.values()].flatMap((each) => each.secrets)];
  const setup = resolveSetup(definition, paths, user, request.workspace);

  const layers = chooseLayers(definition, request, { ...routes, secrets }, adaptation, withSecrets);
  const folders = listFolders(definition, paths, adaptation);
  const variables = Object.fromEntries(layers.flatMap(variablesOf));
  const files = await generateFiles(layers, user.files, secrets);
  const isFixed = (path: string): boolean => [FIXED_FOLDER, "/etc"].some((folder) => isWithin(path, folder));
  const filesWhere = (test: (path: string) => boolean): Record<string, string> =>
    Object.fromEntries(Object.entries(files).filter(([path]) => test(path)));
  return {
    name: definition.profile,
    programs: definition.programs,
    ...buildCommand(definition, request.command, layers),
    variables: Object.fromEntries(
      Object.entries(variables).filter((entry): entry is [string, string] => entry[1] !== null),
    ),
    withheld: [
      ...routes.keyVariables,
      ...requested.withheld,
      ...Object.keys(variables).filter((name) => variables[name] === null),
    ],
    folders,
    readable: paths.resolveAll(definition.readable),
    seeds: filesWhere((path) => !isFixed(path) && requireSeedable(path, folders, request)),
    fixed: filesWhere(isFixed),
    ...protectedUserFiles([...builtInProfiles(), definition]),
    logins: routes.logins,
    policy: { credentials: routes.credentials, ...requested.policy },
    servers: requested.servers,
    setup,
    hasHooks: adapter !== undefined,
    describeCall: (call) =>
      describeRequestedCall(
        definition.tools ?? {},
        adapter?.normalizeCall(call, request.workspace) ?? call,
        request.workspace,
      ),
  };
}

/** The values of the placeholders that depend on the run. */
function runValues({ workspace, constitution, unattended }: ProfileRequest, user: UserSettings): object {
  const argv = [...LORICA_INSIDE, "mcp"];
  const timeoutMs = constitution.approvals.timeoutMs + CALL_MS;
  return {
    workspace,
    repository: workspaceRoot(workspace),
    fixed: FIXED_FOLDER,
    placeholder: PLACEHOLDER,
    unattended,
    mcp: {
      command: argv[0],
      args: argv.slice(1),
      argv,
      line: argv.map(shellWord).join(" "),
      timeout_ms: timeoutMs,
      timeout_seconds: Math.ceil(timeoutMs / 1000),
    },
    user: user.files,
  };
}

/**
 * Lists the parts of the profile that apply. Conditions see the user's values as they are. What the parts
 * write for the agent never sees a secret, or a variable that the constitution withholds.
 */
function chooseLayers(
  definition: ProfileDefinition,
  { constitution, unattended, onNote }: ProfileRequest,
  { models, secrets }: ModelRoutes,
  adaptation: Adaptation | undefined,
  withSecrets: Scope,
): Layer[] {
  const scopeFor = (model: RoutedModel | undefined, fallback: Scope): Scope => {
    const byName = Object.fromEntries(models.map(({ values }) => [values.name, values]));
    const values = { model: model?.values, models: byName, adapter: adaptation?.values };
    return (name) => valueAt(values, name) ?? fallback(name);
  };
  const harmless: Scope = (name) => {
    const [value, key = ""] = [withSecrets(name), name.at(-1)];
    if (value === undefined || (name[0] !== "env" && name[0] !== "user")) return value;
    const passed =
      name[0] === "env"
        ? filterEnvironment(constitution.environment, { [key]: asText(value) }).passed
        : withoutSecrets({ [key]: value });
    return withoutKnownSecrets(valueAt(passed, [key]), secrets);
  };
  const layer = (additions: Additions, model = models[0]): Layer => ({
    additions,
    scope: scopeFor(model, harmless),
  });
  const cases = (definition.cases ?? []).filter((each) =>
    conditionsHold(each, scopeFor(models[0], withSecrets)),
  );
  for (const { note } of cases) if (note) onNote(fillText(note, scopeFor(models[0], harmless)) ?? note);
  return [
    layer(definition),
    // With the constitution's own route, what belongs to one kind of login does not apply.
    ...models.flatMap((model) =>
      model.isConfigured && model.entry.subscription ? [] : layer(model.entry, model),
    ),
    ...(unattended && definition.unattended ? [layer(definition.unattended)] : []),
    ...cases.map((each) => layer(each)),
  ];
}

/** A variable whose value is null is withheld. One whose placeholder has no value is left as it is. */
function variablesOf({ additions, scope }: Layer): [string, string | null][] {
  return Object.entries(additions.variables ?? {}).flatMap(([name, template]) => {
    const value = fill(template, scope);
    return value === undefined ? [] : [[name, value === null ? null : asText(value)]];
  });
}

/** An adapter's entries are shown in the first folder. */
function listFolders(
  { profile, folders = {} }: ProfileDefinition,
  paths: ProfilePaths,
  adaptation: Adaptation | undefined,
): ProfileFolder[] {
  return Object.entries(folders).map(([name, { shown = [], kept = [] }], index) => {
    const path = paths.folders[name] ?? "";
    if (isWithin(tracePath(homedir()).real, tracePath(path).real))
      throw invalidProfile(`the folder ${name} is ${path}, which holds your whole home folder`);
    const storedName = (entry: string): string =>
      [profile, index > 0 || entry === "." ? name : [], entry === "." ? [] : entry.split("/")]
        .flat()
        .join("-");
    return {
      path,
      shown: [...new Set([...shown, ...((index === 0 && adaptation?.shown) || [])])],
      kept: Object.fromEntries(kept.map((entry) => [entry, storedName(entry)])),
    };
  });
}

/** Throws unless a file at `path` would be the agent's own copy, which is discarded when the run ends. */
function requireSeedable(
  path: string,
  folders: readonly ProfileFolder[],
  { workspace }: ProfileRequest,
): true {
  const isKept = folders.some((folder) =>
    [...Object.keys(folder.kept), ...folder.shown].some((entry) => isWithin(path, join(folder.path, entry))),
  );
  const isPrivate = [homedir(), ...folders.map((folder) => folder.path)].some((folder) =>
    isWithin(path, folder),
  );
  if (isPrivate && !isKept && !isWithin(path, workspace)) return true;
  throw invalidProfile(
    `a profile cannot generate ${path}`,
    "put it in the home folder, /etc, the fixed folder or one of the profile's folders, and outside what is kept or shown",
  );
}
