// Start-up files are the files in a project that a coding agent runs when it starts. They are guarded in
// every run, with or without a profile, because any command could plant one for an agent that the user later
// starts unconfined.
import { homedir } from "node:os";
import { basename, join } from "node:path";
import { isWithin, tracePath, tryLstat } from "../../base/paths.js";
import type { RunSpec } from "../boundary/model.js";
import type { StartupNames } from "../workspace/startup-triggers.js";
import type { Survey } from "../workspace/survey.js";
import { listFolderFollowingLinks } from "./links.js";

/** The entries of an agent's folder that it reads settings from. */
export const AGENT_SETTINGS = ["settings.json", "settings.local.json", "config.toml", "hooks.json"];
/** The entries of an agent's folder that it loads programs and prompts from. */
export const AGENT_EXTENSIONS = ["hooks", "agents", "commands", "skills", "plugins", "rules"];

const USUAL_ENTRIES = [...AGENT_SETTINGS, ...AGENT_EXTENSIONS];
const GEMINI_ENTRIES = [
  "settings.json",
  ".env",
  "hooks",
  "agents",
  "commands",
  "skills",
  "extensions",
  "policies",
];
const PI_ENTRIES = ["settings.json", "mcp.json", "extensions", "skills", "prompts"];

/**
 * The agents' settings folders, each with the entries whose creation is refused at once. Any other new file
 * in such a folder of a project is left to the sweep.
 */
const SETTINGS_FOLDERS: Readonly<Record<string, readonly string[]>> = {
  ".claude": USUAL_ENTRIES,
  ".codex": USUAL_ENTRIES,
  ".agents": USUAL_ENTRIES,
  ".gemini": GEMINI_ENTRIES,
  ".qwen": GEMINI_ENTRIES,
  ".opencode": [
    ...["opencode.json", "opencode.jsonc", "plugin", "plugins", "tool", "tools", "bin"],
    ...["node_modules", "package.json", "package-lock.json"],
  ],
  ".pi": [...PI_ENTRIES, ...PI_ENTRIES.map((entry) => `agent/${entry}`)],
  ".goose": ["agents", "recipes", "skills"],
};
/** The parts of `.github` that Copilot CLI loads. The rest of that folder is ordinary work. */
const GITHUB_FOLDERS = ["hooks", "extensions", "copilot", "agents", "skills"].map(
  (name) => `.github/${name}`,
);

export const AGENT_STARTUP: StartupNames = {
  folders: [...Object.keys(SETTINGS_FOLDERS), ...GITHUB_FOLDERS],
  checkouts: ["worktrees"],
  harmless: [".opencode/.gitignore"], // OpenCode does not start unless it can create this.
  files: [
    ".mcp.json",
    ...[".cursor/mcp.json", ".cursor/hooks.json", ".vscode/mcp.json", ".github/mcp.json", ".github/lsp.json"],
    ...["opencode.json", "opencode.jsonc", ".aider.conf.yml", ".aider.model.settings.yml"],
  ],
};

/** The known entries of the settings folder `name`, which is at `folder`. */
function inAgentFolder(name: string, folder: string): string[] {
  return (SETTINGS_FOLDERS[name] ?? []).map((entry) => join(folder, entry));
}

/**
 * The agents' folders in the home folder. They get narrower rules because they also contain transcripts,
 * which change all the time and run nothing.
 */
function usersFolders(): { name: string; folder: string }[] {
  return Object.keys(SETTINGS_FOLDERS).map((name) => ({
    name,
    folder: tracePath(join(homedir(), name)).real,
  }));
}

/**
 * The start-up files that the policy makes writable by name. A link to a different start-up file does not
 * count.
 */
function allowedByName({ profile, constitution }: RunSpec): string[] {
  const { folders, files } = AGENT_STARTUP;
  const isStartup = (path: string): boolean =>
    files.some((name) => path.endsWith(`/${name}`)) ||
    new RegExp(`/(?:${folders.map((name) => `\\${name}`).join("|")})(?!/worktrees)(?:/|$)`).test(path);
  return (profile ? [] : constitution.files.write).filter(isStartup).flatMap((path) => {
    const { real } = tracePath(path);
    return isStartup(real) && basename(real) === basename(path) ? real : [];
  });
}

/** The names that the end-of-run sweep looks for, and the paths that it exempts. */
export function startupNames(spec: RunSpec): StartupNames {
  const exempt = spec.profile ? [] : [...allowedByName(spec), ...usersFolders().map(({ folder }) => folder)];
  return { ...AGENT_STARTUP, exempt };
}

/**
 * Lists the paths that a coding agent would run from the workspace at start-up, whether or not they exist
 * yet.
 */
export function startupPaths(spec: RunSpec, { startupFiles }: Survey): string[] {
  const { folders, checkouts, files } = AGENT_STARTUP;
  const userFolders = spec.profile ? [] : usersFolders();
  const projects = folders
    .map((name) => ({ name, folder: join(spec.workspace, name) }))
    .filter(({ folder }) => !userFolders.some((users) => users.folder === folder))
    .flatMap(({ name, folder }) => [
      ...inAgentFolder(name, folder),
      ...listFolderFollowingLinks(folder).flatMap(({ name }) =>
        checkouts.includes(name) ? [] : join(folder, name),
      ),
    ]);
  // A missing file in an editor's folder is left to the sweep, so that the agent can still change that
  // folder.
  const single = files.flatMap((name) => {
    const path = join(spec.workspace, name);
    return name.includes("/") && !tryLstat(path) ? [] : path;
  });
  const links = startupFiles.filter((path) => tryLstat(path)?.isSymbolicLink());
  const allowed = allowedByName(spec);
  return [
    ...single,
    ...projects,
    ...links,
    ...userFolders.flatMap(({ name, folder }) => (tryLstat(folder) ? inAgentFolder(name, folder) : [])),
  ].filter((path) => !allowed.some((named) => isWithin(path, named) || isWithin(named, path)));
}
