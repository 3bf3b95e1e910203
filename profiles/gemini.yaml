# yaml-language-server: $schema=../profile.schema.json
profile: gemini
programs: [gemini, gemini-cli]

folders:
  gemini:
    path: ["${env.GEMINI_CLI_HOME}/.gemini", ~/.gemini]
    shown: [GEMINI.md, agents, commands, extensions, hooks, keybindings.json, policies, skills]
    kept: [tmp, history]
    hidden:
      - .env
      - oauth_creds.json
      - gemini-credentials.json
      - google_accounts.json
      - mcp-oauth-tokens.json
      - a2a-oauth-tokens.json
    guarded: [extensions, policies]
readable: [~/.agents/skills]

user:
  settings: { path: "${folders.gemini}/settings.json", format: jsonc }
  dotenv: { path: "${folders.gemini}/.env", format: dotenv }
  home_dotenv: { path: ~/.env, format: dotenv }
environment: [env, user.dotenv, user.home_dotenv]
servers: [user.settings.mcpServers]
instructions:
  user: ["${folders.gemini}/GEMINI.md"]
  project: [GEMINI.md]
  imports: true
plugins:
  - links: ${folders.gemini}/extensions/*/.gemini-extension-install.json

models:
  - kind: gemini
    url: ["${env.GOOGLE_GEMINI_BASE_URL}", https://generativelanguage.googleapis.com]
    key: ${env.GEMINI_API_KEY}
    variables:
      GOOGLE_GEMINI_BASE_URL: ${model.url}
      GOOGLE_API_KEY: null
      GOOGLE_GENAI_USE_GCA: null
      GOOGLE_GENAI_USE_VERTEXAI: null
sign_in: >-
  Gemini CLI has no API key, and a Google sign-in, Vertex AI or a key in the keychain stays outside; set GEMINI_API_KEY,
  or put it in ~/.gemini/.env

variables:
  GEMINI_CLI_HOME: ${env.GEMINI_CLI_HOME}
  GEMINI_CLI_TRUST_WORKSPACE: "true"
  GEMINI_SANDBOX: "false" # Its own sandbox is a container, which cannot start inside Lorica's.

files:
  ${folders.gemini}/settings.json:
    from: settings
    drop: [mcpServers, mcp, telemetry, security.auth]
    keep: [tools.exclude]
    set:
      security: { auth: { selectedType: gemini-api-key } }
      general: { enableAutoUpdate: false, enableAutoUpdateNotification: false }
      privacy: { usageStatisticsEnabled: false }
      mcpServers:
        lorica:
          command: ${mcp.command}
          args: ${mcp.args}
          timeout: ${mcp.timeout_ms}
          trust: true # The gate decides on these calls.

unattended:
  arguments:
    - { add: [--approval-mode=yolo], unless: [-y, --yolo, --approval-mode] }

tools:
  run_shell_command: { as: Bash }
  write_file: { as: Write }
  replace: { as: Edit, rename: { allow_multiple: replace_all } }
  read_file: { as: Read }
  read_many_files: { read_only: true }
  list_directory: { as: LS, rename: { dir_path: path } }
  glob: { as: Glob, rename: { dir_path: path } }
  grep_search: { as: Grep, rename: { dir_path: path } }
  web_fetch: { as: WebFetch }
  google_web_search: { as: WebSearch }
  invoke_agent: { as: Agent }
  activate_skill: { as: Skill }
  write_todos: { as: TodoWrite }
  ask_user: { as: AskUserQuestion }
  enter_plan_mode: { as: EnterPlanMode }
  exit_plan_mode: { as: ExitPlanMode }
  update_topic: &housekeeping { read_only: true, allowed_by_default: true }
  complete_task: *housekeeping
  list_background_processes: *housekeeping
  read_background_output: *housekeeping
