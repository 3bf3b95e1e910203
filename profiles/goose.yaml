# yaml-language-server: $schema=../profile.schema.json
profile: goose
programs: [goose]

folders:
  data:
    path: ${xdg.data}/goose
    kept: [sessions]
  config:
    path: ${xdg.config}/goose
    shown: [.goosehints, AGENTS.md, agents, permission.yaml, prompts, recipes, skills]
    hidden: [secrets.yaml]
    guarded: [recipes]
readable: [~/.agents/skills]

user:
  config: { path: "${folders.config}/config.yaml" }
  secrets: { path: "${folders.config}/secrets.yaml" }
environment: [env, user.secrets, user.config]
servers: [user.config.extensions]
instructions:
  user: ["${folders.config}/.goosehints", "${folders.config}/AGENTS.md"]
  project: [.goosehints, AGENTS.md]
  imports: true

models:
  - kind: anthropic
    url: ["${env.ANTHROPIC_HOST}", https://api.anthropic.com]
    key: ${env.ANTHROPIC_API_KEY}
    variables: { ANTHROPIC_HOST: "${model.url}" }
  - kind: openai
    url: ["${env.OPENAI_BASE_URL}", "${env.OPENAI_HOST}/v1", https://api.openai.com/v1]
    key: ${env.OPENAI_API_KEY}
    variables: { OPENAI_BASE_URL: "${model.url}", OPENAI_HOST: null, OPENAI_BASE_PATH: null }
  - name: google
    kind: gemini
    url: ["${env.GOOGLE_HOST}", https://generativelanguage.googleapis.com]
    key: ${env.GOOGLE_API_KEY}
    variable: GOOGLE_API_KEY
    variables: { GOOGLE_HOST: "${model.url}", GOOGLE_API_KEY: "${model.key}" }
  - name: openrouter
    kind: openai
    url: ["${env.OPENROUTER_HOST}/api/v1", https://openrouter.ai/api/v1]
    key: ${env.OPENROUTER_API_KEY}
    variable: OPENROUTER_API_KEY
    variables: { OPENROUTER_HOST: "${model.origin}" }
sign_in: >-
  goose has no API key that Lorica can route, and a key in the system keyring stays outside; set ANTHROPIC_API_KEY,
  OPENAI_API_KEY, GOOGLE_API_KEY or OPENROUTER_API_KEY

variables:
  GOOSE_PROVIDER: ${env.GOOSE_PROVIDER}
  GOOSE_MODEL: ${env.GOOSE_MODEL}
  GOOSE_DISABLE_KEYRING: "1"
  GOOSE_TELEMETRY_OFF: "1"
  GOOSE_PATH_ROOT: null

files:
  ${folders.config}/config.yaml:
    from: config
    drop: [extensions, OPENAI_HOST, OPENAI_BASE_PATH]
    set:
      GOOSE_TELEMETRY_ENABLED: false
      extensions:
        lorica:
          name: lorica
          type: stdio
          enabled: true
          cmd: ${mcp.command}
          args: ${mcp.args}
          timeout: ${mcp.timeout_seconds}
        # The user's choices for the built-in extensions. `code_execution` is left out, because the gate cannot see the
        # calls that its scripts make.
        developer: ${user.config.extensions.developer}
        analyze: ${user.config.extensions.analyze}
        apps: ${user.config.extensions.apps}
        chatrecall: ${user.config.extensions.chatrecall}
        extensionmanager: ${user.config.extensions.extensionmanager}
        skills: ${user.config.extensions.skills}
        summon: ${user.config.extensions.summon}
        todo: ${user.config.extensions.todo}

unattended:
  variables:
    GOOSE_MODE: auto

tools:
  shell: { as: Bash }
  write: { as: Write, rename: { path: file_path } }
  edit: { as: Edit, rename: { path: file_path, before: old_string, after: new_string } }
  tree: { as: LS }
  analyze: { read_only: true }
  delegate: { as: Agent }
  load_skill: { as: Skill }
  todo__todo_write: { as: TodoWrite }
