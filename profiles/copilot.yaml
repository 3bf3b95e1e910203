# yaml-language-server: $schema=../profile.schema.json
profile: copilot
programs: [copilot]

folders:
  copilot:
    path: ["${env.COPILOT_HOME}", ~/.copilot]
    shown: [copilot-instructions.md, agents, extensions, hooks, installed-plugins, instructions, skills]
    kept: [session-state]
    hidden: [config.json, mcp-oauth-config]
    guarded: [extensions, installed-plugins, lsp-config.json]
readable: [~/.agents/skills]

user:
  settings: { path: "${folders.copilot}/settings.json", format: jsonc }
  state: { path: "${folders.copilot}/config.json", format: jsonc }
  mcp: { path: "${folders.copilot}/mcp-config.json", format: jsonc }
servers: [user.mcp.mcpServers]
instructions:
  user: ["${folders.copilot}/copilot-instructions.md", "${folders.copilot}/instructions"]
  project: [AGENTS.md, .github/copilot-instructions.md]
  imports: true
plugins:
  - named: user.settings.skillDirectories

# Copilot CLI uses one provider at a time.
models:
  - name: provider
    kind: anthropic
    when: env.COPILOT_PROVIDER_TYPE=anthropic
    url: ${env.COPILOT_PROVIDER_BASE_URL}
    key: ${env.COPILOT_PROVIDER_API_KEY}
    variable: COPILOT_PROVIDER_API_KEY
    variables: &provider
      COPILOT_PROVIDER_TYPE: ${model.kind}
      COPILOT_PROVIDER_BASE_URL: ${model.url}
      COPILOT_PROVIDER_API_KEY: ${model.key}
      COPILOT_PROVIDER_TRANSPORT: http # The gate reads no WebSocket.
      COPILOT_OFFLINE: "true"
  - name: provider
    kind: openai
    unless: env.COPILOT_PROVIDER_TYPE=anthropic or env.COPILOT_PROVIDER_TYPE=azure
    url: ${env.COPILOT_PROVIDER_BASE_URL}
    key: ["${env.COPILOT_PROVIDER_BEARER_TOKEN}", "${env.COPILOT_PROVIDER_API_KEY}"]
    keyless: true
    variable: COPILOT_PROVIDER_API_KEY
    variables: *provider
sign_in: >-
  Copilot CLI has no provider of your own, and a GitHub sign-in stays outside; set COPILOT_PROVIDER_BASE_URL,
  COPILOT_PROVIDER_API_KEY and COPILOT_MODEL

variables:
  COPILOT_HOME: ${folders.copilot}
  COPILOT_AUTO_UPDATE: "false"
  COPILOT_MODEL: ${env.COPILOT_MODEL}
  COPILOT_PROVIDER_MODEL_ID: ${env.COPILOT_PROVIDER_MODEL_ID}
  COPILOT_PROVIDER_WIRE_API: ${env.COPILOT_PROVIDER_WIRE_API}
  COPILOT_PROVIDER_WIRE_MODEL: ${env.COPILOT_PROVIDER_WIRE_MODEL}
  COPILOT_PROVIDER_API_KEY_COMMAND: null

files:
  ${folders.copilot}/settings.json: { from: settings, drop: [sandbox] }
  ${folders.copilot}/config.json:
    from: state
    only: [firstLaunchAt, installedPlugins]
    set: { trustedFolders: ["${repository}"] }
  ${folders.copilot}/mcp-config.json:
    set:
      mcpServers:
        lorica: { command: "${mcp.command}", args: "${mcp.args}", tools: ["*"], timeout: "${mcp.timeout_ms}" }

unattended:
  arguments: [--allow-all, --no-ask-user]

tools:
  bash: { as: Bash }
  create: { as: Write, rename: { path: file_path, file_text: content } }
  edit: { as: Edit, rename: { path: file_path, old_str: old_string, new_str: new_string } }
  apply_patch: { rename: { input: command } }
  view: { as: Read, rename: { path: file_path } }
  glob: { as: Glob }
  grep: { as: Grep }
  rg: { as: Grep }
  web_fetch: { as: WebFetch }
  task: { as: Agent }
  skill: { as: Skill }
  ask_user: { as: AskUserQuestion }
  read_bash: &housekeeping { read_only: true, allowed_by_default: true }
  list_bash: *housekeeping
  read_agent: *housekeeping
  list_agents: *housekeeping
  fetch_copilot_cli_documentation: *housekeeping
