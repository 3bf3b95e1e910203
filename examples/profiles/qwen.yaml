# yaml-language-server: $schema=../../profile.schema.json
# Qwen Code, with any provider that speaks OpenAI's API:
#   lorica policy trust qwen.yaml
#   lorica run --profile qwen.yaml -- qwen
profile: qwen
programs: [qwen, qwen-code]

folders:
  qwen:
    path: ["${env.QWEN_HOME}", ~/.qwen]
    shown: [QWEN.md, agents, commands, skills]
    kept: [projects]
    hidden: [.env, oauth_creds.json, mcp-oauth-tokens.json]

user:
  settings: { path: "${folders.qwen}/settings.json", format: jsonc }
  dotenv: { path: "${folders.qwen}/.env", format: dotenv }
environment: [env, user.dotenv]
servers: [user.settings.mcpServers]

models:
  - kind: openai
    url: ["${env.OPENAI_BASE_URL}", "${user.settings.security.auth.baseUrl}"]
    key: ["${env.OPENAI_API_KEY}", "${user.settings.security.auth.apiKey}"]
sign_in: Qwen Code has no provider; set OPENAI_BASE_URL, OPENAI_API_KEY and OPENAI_MODEL

variables:
  OPENAI_MODEL: ${env.OPENAI_MODEL}
  QWEN_HOME: ${folders.qwen}
  QWEN_CODE_SUPPRESS_YOLO_WARNING: "1"

files:
  ${folders.qwen}/settings.json:
    # Without this, Qwen Code asks the server for it, at a path that the route does not pass.
    defaults: { model: { generationConfig: { contextWindowSize: 128000 } } }
    from: settings
    drop: [mcpServers, modelProviders, security.auth]
    set:
      security: { auth: { selectedType: openai } }
      general: { enableAutoUpdate: false }
      privacy: { usageStatisticsEnabled: false }
      memory: { enableManagedAutoMemory: false, enableManagedAutoDream: false }
      # With tool search, calls go through one tool named `tool_call`, which would hide them from the constitution.
      tools: { toolSearch: { enabled: false } }
      mcpServers:
        lorica:
          command: ${mcp.command}
          args: ${mcp.args}
          timeout: ${mcp.timeout_ms}
          trust: true

unattended:
  arguments:
    - { add: [--approval-mode=yolo], unless: [-y, --yolo, --approval-mode] }

tools:
  run_shell_command: { as: Bash }
  monitor: { as: Monitor }
  write_file: { as: Write }
  edit: { as: Edit }
  read_file: { as: Read }
  glob: { as: Glob }
  grep_search: { as: Grep }
  web_fetch: { as: WebFetch }
  skill: { as: Skill }
