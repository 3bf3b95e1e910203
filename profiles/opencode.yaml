# yaml-language-server: $schema=../profile.schema.json
profile: opencode
programs: [opencode, opencode-ai]

folders:
  data:
    path: ${xdg.data}/opencode
    kept: [database]
    hidden: [auth.json, mcp-auth.json]
  config:
    path: ${xdg.config}/opencode
    shown:
      [
        AGENTS.md,
        tui.json,
        agent,
        agents,
        command,
        commands,
        plugin,
        plugins,
        skill,
        skills,
        themes,
        tool,
        tools,
        node_modules,
        package.json,
        package-lock.json,
      ]
    guarded: [agent, command, plugin, skill, tool, tools, node_modules, package.json]
readable:
  - ${xdg.cache}/opencode/bin
  - ${xdg.cache}/opencode/models.json
  - ${xdg.cache}/opencode/packages
  - ~/.agents/skills

user:
  config:
    path:
      ["${folders.config}/opencode.jsonc", "${folders.config}/opencode.json", "${folders.config}/config.json"]
    format: jsonc
  auth: { path: "${folders.data}/auth.json" }
servers: [user.config.mcp]
instructions:
  user: ["${folders.config}/AGENTS.md", ~/.claude/CLAUDE.md] # It reads the second if the first is missing.
  named: [user.config.instructions]
plugins:
  - path: ~/.claude/skills
  - named: user.config.plugin
  - named: user.config.skills.paths
# OpenCode tries to install its plugin library into a project's settings folder.
upkeep:
  changes: [/*/.opencode/node_modules, /*/.opencode/package.json, /*/.opencode/package-lock.json]

models:
  - kind: anthropic
    url:
      [
        "${user.config.provider.anthropic.options.baseURL}",
        "${env.ANTHROPIC_BASE_URL}",
        https://api.anthropic.com,
      ]
    url_suffix: /v1
    key:
      [
        "${user.auth.anthropic.key}",
        "${env.ANTHROPIC_API_KEY}",
        "${user.config.provider.anthropic.options.apiKey}",
      ]
    files:
      ${fixed}/opencode.json:
        set: { provider: { anthropic: { options: { baseURL: "${model.url}/v1", apiKey: "${model.key}" } } } }
  - kind: openai
    url:
      ["${user.config.provider.openai.options.baseURL}", "${env.OPENAI_BASE_URL}", https://api.openai.com/v1]
    key: ["${user.auth.openai.key}", "${env.OPENAI_API_KEY}", "${user.config.provider.openai.options.apiKey}"]
    files:
      ${fixed}/opencode.json:
        set:
          { provider: { openai: { options: &options { baseURL: "${model.url}", apiKey: "${model.key}" } } } }
  - name: google
    kind: gemini
    url: ["${user.config.provider.google.options.baseURL}", https://generativelanguage.googleapis.com]
    url_suffix: /v1beta
    key:
      - ${user.auth.google.key}
      - ${env.GOOGLE_GENERATIVE_AI_API_KEY}
      - ${env.GEMINI_API_KEY}
      - ${user.config.provider.google.options.apiKey}
    files:
      ${fixed}/opencode.json:
        set: { provider: { google: { options: { baseURL: "${model.url}/v1beta", apiKey: "${model.key}" } } } }
  - name: openrouter
    kind: openai
    url: ["${user.config.provider.openrouter.options.baseURL}", https://openrouter.ai/api/v1]
    key:
      [
        "${user.auth.openrouter.key}",
        "${env.OPENROUTER_API_KEY}",
        "${user.config.provider.openrouter.options.apiKey}",
      ]
    variable: OPENROUTER_API_KEY
    files:
      ${fixed}/opencode.json:
        set: { provider: { openrouter: { options: *options } } }
sign_in: >-
  OpenCode has no API key that Lorica can route, and a browser sign-in stays outside; set ANTHROPIC_API_KEY,
  OPENAI_API_KEY, GEMINI_API_KEY or OPENROUTER_API_KEY
cases:
  - when:
      - model.url # Without any route, `sign_in` says this.
      - >-
        user.auth.anthropic.type=oauth or user.auth.openai.type=oauth or user.auth.openai-codex.type=oauth or
        user.auth.github-copilot.type=oauth
    note: OpenCode's browser sign-in stays outside; to use that provider's models, give it an API key

variables:
  OPENCODE_CONFIG: ${fixed}/opencode.json
  OPENCODE_DB: ${folders.data}/database/opencode.db
  OPENCODE_DISABLE_AUTOUPDATE: "1"
  OPENCODE_DISABLE_LSP_DOWNLOAD: "1"
  OPENCODE_DISABLE_MODELS_FETCH: "1"
  OPENCODE_AUTH_CONTENT: null

files:
  ${folders.config}/opencode.json:
    from: config
    drop: [mcp]
    keep: [permission]
  ${fixed}/opencode.json:
    set:
      $schema: https://opencode.ai/config.json # OpenCode would otherwise try to add it.
      mcp:
        lorica: { type: local, command: "${mcp.argv}", timeout: "${mcp.timeout_ms}" }
  # At every start, OpenCode installs its plugin library into each of its settings folders.
  ${folders.config}/.npmrc: &offline { text: "offline=true\n" }
  ~/.opencode/.npmrc: *offline

unattended:
  arguments:
    - { add: [--auto], after: run }

tools:
  bash: { as: Bash }
  write: { as: Write, rename: { filePath: file_path } }
  edit:
    as: Edit
    rename: { filePath: file_path, oldString: old_string, newString: new_string, replaceAll: replace_all }
  apply_patch: { rename: { patchText: command } }
  read: { as: Read, rename: { filePath: file_path } }
  glob: { as: Glob }
  grep: { as: Grep, rename: { include: glob } }
  webfetch: { as: WebFetch }
  websearch: { as: WebSearch }
  task: { as: Agent }
  skill: { as: Skill }
  todowrite: { as: TodoWrite }
  question: { as: AskUserQuestion }
