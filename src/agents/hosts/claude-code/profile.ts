// The profile for `lorica run -- claude`: a copy of the user's settings without secrets, Lorica's hooks and
// MCP server, and a route to the model.
import { join } from "node:path";
import { workspaceRoot } from "../../../base/home.js";
import { OWN_FOLDER } from "../../../sandbox/boundary/view.js";
import { PLACEHOLDER } from "../../../sandbox/egress/routes/route.js";
import { LORICA_INSIDE, noteServersLeftOut, refuseFlags } from "../coding/profile-helpers.js";
import { addModelRoute } from "../coding/route.js";
import {
  type HostSettings,
  SettingsFile,
  sectionOf,
  withoutKeys,
  withoutSecrets,
} from "../coding/settings-file.js";
import { Subscription } from "../coding/subscription.js";
import { entriesNamedIn, hooksForSandbox } from "../coding/user-hooks.js";
import { loricaHooks, withHandlers } from "../hooks/registration.js";
import type { OwnProfile, ProfileRequest } from "../model.js";
import { claudeFolder, claudeStatePath, HOOKS } from "./conventions.js";
import { findClaudeSignIn, KEY_VARIABLES, planVariables } from "./sign-in.js";

const SETTINGS = `${OWN_FOLDER}/claude-settings.json`;
const SERVERS = `${OWN_FOLDER}/claude-servers.json`;
/** The entries of the user's Claude Code folder that the agent may read. */
const SHOWN = [
  "CLAUDE.md",
  "agents",
  "commands",
  "hooks",
  "keybindings.json",
  "output-styles",
  "rules",
  "skills",
  "plugins/cache",
  "plugins/marketplaces",
  "plugins/installed_plugins.json",
  "plugins/known_marketplaces.json",
];
const PREFERENCES = [
  "theme",
  "editorMode",
  "seenNotifications",
  "preferredNotifChannel",
  "tipsHistory",
  "lastReleaseNotesSeen",
];

export function buildProfile(request: ProfileRequest): OwnProfile {
  const { program, args, workspace, constitution, unattended } = request;
  refuseFlags(
    request,
    /^--(?:settings|bare|safe-mode)(?:=|$)/,
    "would switch off the hooks that put each call before the gate",
  );
  const folder = claudeFolder();
  const settings = new SettingsFile(join(folder, "settings.json")).content;
  const state = new SettingsFile(claudeStatePath()).content;
  const { route, policy, logins } = addModelRoute(request, HOOKS.host, "anthropic", () =>
    findClaudeSignIn(settings, state),
  );
  noteServersLeftOut(request, {
    ...sectionOf(state, "mcpServers"),
    ...sectionOf(projectIn(state, workspace), "mcpServers"),
  });
  const variables = {
    CLAUDE_CONFIG_DIR: folder,
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
    CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: "1",
    ENABLE_CLAUDEAI_MCP_SERVERS: "false",
    // That feature runs git a dozen times for each command, and each would be recorded.
    CLAUDE_CODE_BASH_EDIT_DIFF: "0",
    IS_SANDBOX: "1",
    ...(route && logins.get(route) instanceof Subscription && planVariables()),
    // A shell that starts before its command is known could not be matched with the declared command.
    ...(constitution.containment.declared && { CLAUDE_CODE_DISABLE_SHELL_HEAD_START: "1" }),
  };

  const users = usersSettings(request, settings);
  const prints = args.some((word) => /^(?:--print|-c?pc?)$/.test(word));
  const flags = unattended ? [...(prints ? [] : ["--print"]), "--dangerously-skip-permissions"] : [];
  const [node, lorica] = LORICA_INSIDE;
  return {
    name: HOOKS.host,
    command: [...program, `--settings=${SETTINGS}`, `--mcp-config=${SERVERS}`, ...flags, ...args],
    variables,
    folder,
    shown: [...new Set([...SHOWN, ...entriesNamedIn(request, [users.hooks, users.statusLine], folder)])],
    readable: [],
    kept: ["projects", "file-history"],
    seeds: {
      "settings.json": json(users),
      ".claude.json": json(startingState(state, workspace)),
    },
    fixed: {
      [SETTINGS]: json(ownSettings()),
      [SERVERS]: json({ mcpServers: { lorica: { command: node, args: [lorica, "mcp"] } } }),
    },
    logins,
    policy,
  };
}

/** Lorica's settings. They are passed by flag, so that the project's and the user's cannot override them. */
function ownSettings(): HostSettings {
  return {
    hooks: withHandlers(HOOKS, {}, loricaHooks(HOOKS, LORICA_INSIDE)),
    disableAllHooks: false,
    disableDeepLinkRegistration: "disable",
    permissions: { allow: ["mcp__lorica"] }, // The gate decides on these.
    // Claude Code's own sandbox makes system calls that Lorica's treats as an escape attempt.
    sandbox: { enabled: false },
    skipWebFetchPreflight: true, // That check contacts a host which only the model route can reach.
  };
}

function usersSettings(request: ProfileRequest, settings: HostSettings): HostSettings {
  const env = withoutKeys(sectionOf(settings, "env"), "ANTHROPIC_BASE_URL", ...KEY_VARIABLES);
  const harmless = withoutKeys(settings, "apiKeyHelper", "forceLoginMethod", "forceLoginOrgUUID");
  // Keep `deny` and `ask` whole. A rule such as `Bash(curl -u:*)` looks like a secret, and dropping it would
  // allow more.
  const { deny, ask, ...permissions } = sectionOf(settings, "permissions");
  return {
    ...withoutSecrets({ ...harmless, env }),
    permissions: { ...withoutSecrets(permissions), deny, ask },
    hooks: hooksForSandbox(HOOKS, request, settings.hooks),
  };
}

/**
 * The `.claude.json` that a run starts with. It is discarded afterwards, so the first-start questions are
 * answered in advance. The user's booleans and numbers are copied, since they hold no secrets.
 */
function startingState(state: HostSettings, workspace: string): HostSettings {
  const { enabledMcpjsonServers, disabledMcpjsonServers } = projectIn(state, workspace);
  const project = { hasTrustDialogAccepted: true, enabledMcpjsonServers, disabledMcpjsonServers };
  return {
    ...Object.fromEntries(
      Object.entries(state).filter(
        ([name, value]) => PREFERENCES.includes(name) || ["boolean", "number"].includes(typeof value),
      ),
    ),
    hasCompletedOnboarding: true,
    customApiKeyResponses: { approved: [PLACEHOLDER], rejected: [] },
    projects: { [workspaceRoot(workspace)]: project, [workspace]: project },
  };
}

function projectIn(state: HostSettings, workspace: string): HostSettings {
  return sectionOf(sectionOf(state, "projects"), workspaceRoot(workspace));
}

function json(value: unknown): string {
  return `${JSON.stringify(value, null, 2)}\n`;
}
