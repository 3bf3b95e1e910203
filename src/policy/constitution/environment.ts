// Decides which environment variables an agent gets.
import { containsSecret, isSecretName } from "../../base/secrets.js";
import { hasUrlCredentials, stripUrlCredentials } from "../../base/urls.js";
import type { Constitution } from "./model.js";
import { matchesAny } from "./patterns.js";

/**
 * Variables that point to sockets, displays and proxies that the sandbox lacks, or that configure Lorica
 * itself.
 */
const HOST_ONLY = [
  /^(?:SSH_AUTH_SOCK|SSH_AGENT_PID|SSH_ASKPASS|GIT_ASKPASS|SUDO_ASKPASS|GPG_AGENT_INFO|GPG_TTY|SSH_TTY)$/,
  /^(?:DISPLAY|WAYLAND_DISPLAY|XAUTHORITY|ICEAUTHORITY|SESSION_MANAGER|XDG_RUNTIME_DIR|PULSE_SERVER)$/,
  /^(?:DOCKER_HOST|DOCKER_CONTEXT|CONTAINER_HOST|BUILDKIT_HOST|NOTIFY_SOCKET|SWAYSOCK|I3SOCK|WSL_INTEROP)$/,
  /^(?:TMUX|TMUX_PANE|STY|ZELLIJ|NVIM|NVIM_LISTEN_ADDRESS|KITTY_LISTEN_ON|WEZTERM_UNIX_SOCKET|ALACRITTY_SOCKET)$/,
  /^(?:LORICA|TPM2TOOLS|DBUS|GNOME_KEYRING|VSCODE_IPC|VSCODE_GIT)_/,
  /^(?:npm_config_|yarn_|cargo_)?(?:(?:https?|ftp|all|no)_?)?proxy$/i,
];

/**
 * Variables that name package registries. If one were withheld, a tool would silently use the public
 * registry.
 */
const REGISTRY =
  /^(?:GOPROXY|GOSUMDB|(?:PIP|UV|PIPENV|PDM|POETRY|P?NPM_CONFIG|YARN|BUN|COREPACK|CARGO|CONDA|MAMBA|MVNW)_.*(?:INDEX|REGISTRY|REPO|MIRROR|FIND_LINKS|CHANNEL|PYPI_URL).*)$/i;

/**
 * The variables that hold the secrets of credential routes, servers and the webhook. They are withheld from
 * the agent even if their names look harmless.
 */
export function reservedSecretVariables({
  environment,
  credentials,
  servers,
  approvals,
}: Omit<Constitution, "sources">): string[] {
  const keys = [...Object.values(credentials), ...Object.values(servers)].flatMap(({ key }) => key ?? []);
  const forServers = Object.values(servers).flatMap((server) => server.environment);
  const webhook = approvals.webhook?.includes(":") ? [] : (approvals.webhook ?? []);
  return [keys, forServers.filter((name) => !environment.allow.includes(name)), webhook].flat();
}

/**
 * Splits `env` into the variables that the agent gets and the names of those withheld as secret or denied.
 * Variables that only work outside the sandbox are in neither. A registry variable that contains a login is
 * in both, and is passed without the login.
 */
export function filterEnvironment(
  environment: Constitution["environment"],
  env: NodeJS.ProcessEnv,
): { passed: Record<string, string>; withheld: string[] } {
  const passed = new Map<string, string>();
  const withheld: string[] = [];
  for (const [name, value] of Object.entries({ ...env, ...environment.set })) {
    if (value === undefined || name === "LORICA_HOME") continue;
    if (matchesAny(environment.deny, name)) withheld.push(name);
    else if (Object.hasOwn(environment.set, name) || matchesAny(environment.allow, name))
      passed.set(name, value);
    else if (HOST_ONLY.some((pattern) => pattern.test(name))) continue;
    else {
      const isRegistry = REGISTRY.test(name);
      const harmless = isRegistry ? stripUrlCredentials(value) : value;
      const isSecret =
        isSecretName(name) || containsSecret(harmless) || (isRegistry && hasUrlCredentials(harmless));
      if (!isSecret) passed.set(name, harmless);
      if (isSecret || harmless !== value) withheld.push(name);
    }
  }
  // Git refuses to start if one of the settings that GIT_CONFIG_COUNT counts is missing.
  if (withheld.some((name) => /^GIT_CONFIG_(?:KEY|VALUE)_\d+$/.test(name))) passed.delete("GIT_CONFIG_COUNT");
  return { passed: Object.fromEntries(passed), withheld: withheld.sort() };
}
