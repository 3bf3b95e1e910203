# yaml-language-server: $schema=../profile.schema.json
profile: claude-code
programs: [claude, claude-code]
adapter: claude-code

folders:
  claude:
    path: ["${env.CLAUDE_CONFIG_DIR}", ~/.claude]
    shown:
      - CLAUDE.md
      - agents
      - commands
      - hooks
      - keybindings.json
      - output-styles
      - rules
      - skills
      - plugins/cache
      - plugins/marketplaces
      - plugins/installed_plugins.json
      - plugins/known_marketplaces.json
    kept: [projects, file-history]
    hidden: [.credentials.json, .claude.json]
hidden: [~/.claude.json]

user:
  settings:
    path: ${folders.claude}/settings.json
  state:
    path: ["${env.CLAUDE_CONFIG_DIR}/.claude.json", ~/.claude.json]
  marketplaces:
    path: ${folders.claude}/plugins/known_marketplaces.json
environment: [user.settings.env, env]
servers: [user.state.mcpServers, "user.state.projects.${repository}.mcpServers"]
server_rules:
  ask: user.settings.permissions.ask
  deny: user.settings.permissions.deny

instructions:
  user: ["${folders.claude}/CLAUDE.md", "${folders.claude}/rules"]
  project: [CLAUDE.md, CLAUDE.local.md, .claude/CLAUDE.md, .claude/rules]
  parents: true
  imports: true
  named: [user.settings.autoMemoryDirectory]
plugins:
  - { named: user.marketplaces.*.installLocation, catalogue: .claude-plugin/marketplace.json }
memory: ${folders.claude}/projects/PROJECT/memory
# Claude Code marks the versions of plugins that are in use, removes old ones, and rewrites its lists of them.
upkeep:
  changes:
    - ${folders.claude}/plugins/cache/*/.in_use*
    - ${folders.claude}/plugins/cache/*/.orphaned_at
    - ${folders.claude}/plugins/installed_plugins.json
    - ${folders.claude}/plugins/known_marketplaces.json
  removals: ["${folders.claude}/plugins/cache/*"]

# The logins, in the order in which Claude Code prefers them.
models:
  - kind: anthropic
    when: env.CLAUDE_CODE_USE_BEDROCK or env.CLAUDE_CODE_USE_VERTEX or env.CLAUDE_CODE_USE_FOUNDRY
    without_key: >-
      Claude Code is set to use Bedrock, Vertex or Foundry, so the model has no route and no budget; allow its host and
      its variables yourself
  - kind: anthropic
    url: &url ["${env.ANTHROPIC_BASE_URL}", https://api.anthropic.com]
    key: ${env.ANTHROPIC_AUTH_TOKEN}
    header: authorization
    variable: ANTHROPIC_AUTH_TOKEN
  - kind: anthropic
    url: *url
    key: ${env.ANTHROPIC_API_KEY}
  - kind: anthropic
    url: *url
    key: ${env.CLAUDE_CODE_OAUTH_TOKEN}
    header: authorization
    variable: CLAUDE_CODE_OAUTH_TOKEN
  - kind: anthropic
    url: *url
    subscription: true
    variable: CLAUDE_CODE_OAUTH_TOKEN
    variables:
      CLAUDE_CODE_SUBSCRIPTION_TYPE: ${adapter.plan.type}
      CLAUDE_CODE_RATE_LIMIT_TIER: ${adapter.plan.tier}
  - kind: anthropic
    url: *url
    key: ${user.state.primaryApiKey}
    origin: your Console login
sign_in: Claude Code has no login; set ANTHROPIC_API_KEY, or run `claude auth login` outside the sandbox

variables:
  CLAUDE_CONFIG_DIR: ${folders.claude}
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1"
  CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: "1"
  ENABLE_CLAUDEAI_MCP_SERVERS: "false"
  CLAUDE_CODE_BASH_EDIT_DIFF: "0" # That feature runs git a dozen times for each command, and each would be recorded.
  IS_SANDBOX: "1"
  # Each of these turns hooks off.
  CLAUDE_CODE_SIMPLE: null
  CLAUDE_CODE_SAFE_MODE: null

# Claude Code waits for the servers that this flag names. A start by a script finds the server in .claude.json.
arguments:
  - { add: ["--mcp-config=${fixed}/servers.json"], nested: false }

files:
  ${fixed}/servers.json:
    set:
      mcpServers: &servers
        lorica:
          type: stdio
          command: ${mcp.command}
          args: ${mcp.args}

  # Claude Code reads managed settings however it is started, and no other settings or flag overrides them.
  /etc/claude-code/managed-settings.d/zz-lorica.json:
    set:
      hooks: ${adapter.hooks}
      disableAllHooks: false
      disableDeepLinkRegistration: disable
      permissions:
        allow: [mcp__lorica] # The gate decides on these.
      sandbox:
        enabled: false # It makes system calls that Lorica's sandbox treats as an escape attempt.
      skipWebFetchPreflight: true # That check contacts a host which only the model route can reach.

  ${folders.claude}/settings.json:
    from: settings
    drop:
      - hooks
      - apiKeyHelper
      - forceLoginMethod
      - forceLoginOrgUUID
      - env.ANTHROPIC_BASE_URL
      - env.CLAUDE_CODE_SIMPLE
      - env.CLAUDE_CODE_SAFE_MODE
    # A rule such as `Bash(curl -u:*)` looks like a secret, and dropping it would allow more.
    keep: [permissions.deny, permissions.ask]
    set:
      hooks: ${adapter.user_hooks}

  # This file is discarded after the run, so the first-start questions are answered in advance.
  ${folders.claude}/.claude.json:
    defaults: ${adapter.preferences}
    from: state
    only: [theme, editorMode, seenNotifications, preferredNotifChannel, tipsHistory, lastReleaseNotesSeen]
    set:
      hasCompletedOnboarding: true
      customApiKeyResponses:
        approved: ["${placeholder}"]
        rejected: []
      mcpServers: *servers
      projects:
        ${repository}: &project
          hasTrustDialogAccepted: true
          hasClaudeMdExternalIncludesApproved: ${user.state.projects.${repository}.hasClaudeMdExternalIncludesApproved}
          hasClaudeMdExternalIncludesWarningShown: ${user.state.projects.${repository}.hasClaudeMdExternalIncludesWarningShown}
          enabledMcpjsonServers: ${user.state.projects.${repository}.enabledMcpjsonServers}
          disabledMcpjsonServers: ${user.state.projects.${repository}.disabledMcpjsonServers}
        ${workspace}: *project

unattended:
  # Otherwise, when a script starts Claude Code, its first turn lacks the tools of a server that starts slowly.
  variables:
    MCP_CONNECTION_NONBLOCKING: "false"
    MCP_CONNECT_TIMEOUT_MS: "70000"
    MCP_TIMEOUT: "70000"
  arguments:
    - { add: [--print], unless: [-p, -cp, -pc, -cpc], nested: false }
    - { add: [--dangerously-skip-permissions], nested: false }
  files:
    /etc/claude-code/managed-settings.d/zz-lorica.json:
      set:
        permissions:
          defaultMode: bypassPermissions
        skipDangerousModePermissionPrompt: true

cases:
  # A shell that starts before its command is known could not be matched with the declared command.
  - when: adapter.declared
    variables:
      CLAUDE_CODE_DISABLE_SHELL_HEAD_START: "1"

refuse:
  - flags: [--bare, --safe-mode]
    because: would switch off your own hooks and settings, which the profile carries in

# Claude Code accepts these earlier names, and its hooks report the present ones.
tools:
  Task: { as: Agent }
  KillShell: { as: TaskStop }
  KillBash: { as: TaskStop }
  ListPeers: { as: ListAgents }
  RunWorkflow: { as: Workflow }
