// The profile for `lorica run -- codex`: a copy of the user's settings without secrets, Lorica's hooks and
// MCP server, and a route to the model.
import { join } from "node:path";
import { stringify } from "smol-toml";
import { workspaceRoot } from "../../../base/home.js";
import { amendPolicy } from "../../../policy/constitution/amend.js";
import { localUrlOf } from "../../../sandbox/egress/routes/route.js";
import { LORICA_INSIDE, noteServersLeftOut, refuseFlags, sharedFolder } from "../coding/profile-helpers.js";
import { addModelRoute } from "../coding/route.js";
import { type HostSettings, sectionOf, withoutKeys, withoutSecrets } from "../coding/settings-file.js";
import { entriesNamedIn, hooksForSandbox } from "../coding/user-hooks.js";
import { loricaHooks, withHandlers } from "../hooks/registration.js";
import type { OwnProfile, ProfileRequest } from "../model.js";
import { hookStates, inlineToml, readCodexConfig, readCodexHooks } from "./config.js";
import { codexFolder, HOOKS } from "./conventions.js";
import { findCodexSignIn, KEY_VARIABLE, providerIn } from "./sign-in.js";
import { trustChanges } from "./trust.js";

/** The file name that Codex uses in trust keys for settings given by flag. */
const FLAGS_SOURCE = "/<session-flags>/config.toml";
/** The entries of the user's Codex folder that the agent may read. */
const SHOWN = ["AGENTS.md", "AGENTS.override.md", "agents", "hooks", "prompts", "rules", "skills"];
const DATABASES = "databases";
const PROVIDER_SETTINGS = [
  "name",
  "query_params",
  "http_headers",
  "request_max_retries",
  "stream_max_retries",
  "stream_idle_timeout_ms",
];
/** Each of these features contacts a host that the sandbox cannot reach, or would outlive the run. */
const FEATURES_OFF = ["apps", "plugins", "remote_plugin", "daemon_auto_start", "enable_request_compression"];
const SANDBOX_FLAGS = /^(?:-s|--(?:sandbox|full-auto|approve-for-me)\b|(?:-c|--config)=? *sandbox_mode)/;
const HOOK_FLAGS =
  /^(?:--disable=(?:codex_)?hooks\b|(?:-c|--config)=? *"?(?:hooks|features(?: *=|"?\."?(?:codex_)?hooks)))/;

export function buildProfile(request: ProfileRequest): OwnProfile {
  const { program, args, workspace, constitution, unattended } = request;
  refuseFlags(request, SANDBOX_FLAGS, "would start Codex's own sandbox, which cannot run inside this one");
  refuseFlags(request, HOOK_FLAGS, "would switch off the hooks that put each call before the gate");
  const folder = codexFolder();
  const config = readCodexConfig().content;
  // The user can have hooks in two places, hooks.json and config.toml. The sandbox gets a filtered copy of each.
  const hooksFile = readCodexHooks();
  const jsonHooks = hooksForSandbox(HOOKS, request, hooksFile.content.hooks);
  const { dropped, added } = trustChanges(
    hooksFile.path,
    hooksFile.content.hooks,
    jsonHooks,
    hookStates(config),
  );
  const tomlHooks = {
    ...hooksForSandbox(HOOKS, request, config.hooks),
    state: { ...withoutKeys(hookStates(config), ...dropped), ...added },
  };
  const { route, policy, logins } = addModelRoute(request, HOOKS.host, "openai", () =>
    findCodexSignIn(config),
  );
  noteServersLeftOut(request, sectionOf(config, "mcp_servers"));

  const gateHooks = withHandlers(HOOKS, {}, loricaHooks(HOOKS, LORICA_INSIDE));
  const [node, lorica] = LORICA_INSIDE;
  // These are passed as flags, so that the project's settings cannot override them.
  const overrides: HostSettings = {
    hooks: { ...gateHooks, state: trustChanges(FLAGS_SOURCE, {}, gateHooks, {}).added },
    "features.hooks": true,
    "mcp_servers.lorica": {
      command: node,
      args: [lorica, "mcp"],
      default_tools_approval_mode: "approve",
      tool_timeout_sec: constitution.approvals.timeoutMs / 1000 + 60,
    },
    // Codex's own sandbox makes system calls that Lorica's sandbox treats as an escape attempt.
    sandbox_mode: "danger-full-access",
    ...(unattended && { approval_policy: "never" }),
  };
  const flags = Object.entries(overrides).map(([name, value]) => `--config=${name}=${inlineToml(value)}`);
  const isHeadless = args.some((word) => ["exec", "e", "review"].includes(word));
  const mode = unattended && !isHeadless ? ["exec", "--skip-git-repo-check"] : [];
  const url = route && localUrlOf(amendPolicy(constitution, policy).credentials, route);
  return {
    name: HOOKS.host,
    command: [...program, ...flags, ...mode, ...args],
    variables: { CODEX_HOME: folder },
    folder,
    shown: [
      ...new Set([
        ...SHOWN,
        ...entriesNamedIn(request, [jsonHooks, withoutKeys(tomlHooks, "state")], folder),
      ]),
    ],
    readable: [sharedFolder()],
    kept: ["sessions", DATABASES],
    seeds: {
      "config.toml": stringify({
        ...startingConfig(config, url, join(folder, DATABASES), workspace),
        hooks: tomlHooks,
      }),
      "hooks.json": `${JSON.stringify({ hooks: jsonHooks }, null, 2)}\n`,
    },
    fixed: {},
    logins,
    policy,
  };
}

function startingConfig(
  config: HostSettings,
  url: string | undefined,
  databases: string,
  workspace: string,
): HostSettings {
  const chosen = providerIn(config);
  const provider = {
    name: "OpenAI",
    ...Object.fromEntries(
      Object.entries(withoutSecrets(chosen)).filter(([name]) => PROVIDER_SETTINGS.includes(name)),
    ),
    base_url: url,
    env_key: KEY_VARIABLE,
  };
  const trusted = { trust_level: "trusted" };
  return {
    ...withoutSecrets(
      withoutKeys(
        config,
        "mcp_servers",
        "otel",
        "notify",
        "forced_login_method",
        "log_dir",
        "default_permissions",
      ),
    ),
    ...(url && { model_provider: "lorica", model_providers: { lorica: provider } }),
    sqlite_home: databases,
    check_for_update_on_startup: false,
    analytics: { enabled: false },
    features: {
      ...sectionOf(config, "features"),
      ...Object.fromEntries(FEATURES_OFF.map((name) => [name, false])),
    },
    projects: { [workspaceRoot(workspace)]: trusted, [workspace]: trusted },
  };
}
