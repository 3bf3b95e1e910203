# yaml-language-server: $schema=../profile.schema.json
profile: pi
programs: [pi, pi-coding-agent]

folders:
  pi:
    path: ["${env.PI_CODING_AGENT_DIR}", ~/.pi/agent]
    shown:
      [
        AGENTS.md,
        AGENTS.override.md,
        CLAUDE.md,
        SYSTEM.md,
        APPEND_SYSTEM.md,
        keybindings.json,
        bin,
        extensions,
        git,
        npm,
        prompts,
        skills,
        themes,
      ]
    kept: [sessions]
    hidden: [auth.json]
    guarded: [bin, extensions, git, npm, prompts]
readable: [~/.agents/skills]

user:
  settings: { path: "${folders.pi}/settings.json" }
  models: { path: "${folders.pi}/models.json", format: jsonc }
  mcp: { path: "${folders.pi}/mcp.json" }
  auth: { path: "${folders.pi}/auth.json" }
  trust: { path: "${folders.pi}/trust.json" }
servers: [user.mcp.mcpServers]
instructions:
  user: ["${folders.pi}/AGENTS.md", "${folders.pi}/AGENTS.override.md", "${folders.pi}/CLAUDE.md"]
  project: [AGENTS.md, AGENTS.override.md, CLAUDE.md]
  parents: true
plugins:
  - named: user.settings.packages
  - named: user.settings.packages.source
  - named: user.settings.extensions
  - named: user.settings.skills
  - named: user.settings.prompts
  - named: user.settings.themes

models:
  - kind: anthropic
    url: ["${user.models.providers.anthropic.baseUrl}", https://api.anthropic.com]
    key:
      ["${user.auth.anthropic.key}", "${env.ANTHROPIC_API_KEY}", "${user.models.providers.anthropic.apiKey}"]
    files:
      ${folders.pi}/models.json:
        set: { providers: { anthropic: &route { baseUrl: "${model.url}" } } }
  - kind: openai
    url: ["${user.models.providers.openai.baseUrl}", https://api.openai.com/v1]
    key: ["${user.auth.openai.key}", "${env.OPENAI_API_KEY}", "${user.models.providers.openai.apiKey}"]
    files:
      ${folders.pi}/models.json:
        set: { providers: { openai: *route } }
  - name: google
    kind: gemini
    url: ["${user.models.providers.google.baseUrl}", https://generativelanguage.googleapis.com]
    url_suffix: /v1beta
    key: ["${user.auth.google.key}", "${env.GEMINI_API_KEY}", "${user.models.providers.google.apiKey}"]
    files:
      ${folders.pi}/models.json:
        set: { providers: { google: { baseUrl: "${model.url}/v1beta" } } }
  - name: openrouter
    kind: openai
    url: ["${user.models.providers.openrouter.baseUrl}", https://openrouter.ai/api/v1]
    key:
      [
        "${user.auth.openrouter.key}",
        "${env.OPENROUTER_API_KEY}",
        "${user.models.providers.openrouter.apiKey}",
      ]
    variable: OPENROUTER_API_KEY
    files:
      ${folders.pi}/models.json:
        set: { providers: { openrouter: *route } }
sign_in: >-
  pi has no API key that Lorica can route, and a browser sign-in stays outside; set ANTHROPIC_API_KEY, OPENAI_API_KEY,
  GEMINI_API_KEY or OPENROUTER_API_KEY
cases:
  - when:
      - model.url # Without any route, `sign_in` says this.
      - >-
        user.auth.anthropic.type=oauth or user.auth.openai.type=oauth or user.auth.openai-codex.type=oauth or
        user.auth.github-copilot.type=oauth
    note: pi's browser sign-in stays outside; to use that provider's models, give it an API key

variables:
  PI_CODING_AGENT_DIR: ${folders.pi}
  PI_CODING_AGENT_SESSION_DIR: null
  PI_OFFLINE: "1"

files:
  ${folders.pi}/settings.json: { from: settings, drop: [sessionDir] }
  ${folders.pi}/trust.json: { from: trust }
  ${folders.pi}/models.json: { from: models, defaults: { providers: {} } }
  ${folders.pi}/mcp.json:
    set:
      mcpServers:
        lorica:
          command: ${mcp.command}
          args: ${mcp.args}
          timeout: ${mcp.timeout_seconds}
          exposure: direct # Otherwise pi offers a scripting tool, whose inner calls the gate cannot see.

unattended:
  arguments:
    - { add: [--print], unless: [-p, --mode], nested: false }

tools:
  bash: { as: Bash }
  write: { as: Write, rename: &path { path: file_path } }
  edit: { as: Edit, rename: *path }
  read: { as: Read, rename: *path }
  find: { as: Glob }
  grep: { as: Grep }
  ls: { as: LS }
  tool_search: { as: ToolSearch }
