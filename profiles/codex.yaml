# yaml-language-server: $schema=../profile.schema.json
profile: codex
programs: [codex]
adapter: codex

folders:
  codex:
    path: ["${env.CODEX_HOME}", ~/.codex]
    shown: [AGENTS.md, AGENTS.override.md, agents, hooks, plugins/cache, prompts, rules, skills]
    kept: [sessions, databases]
    hidden: [auth.json]
readable: [~/.agents]

user:
  config:
    path: ${folders.codex}/config.toml
  auth:
    path: ${folders.codex}/auth.json
  system:
    path: /etc/codex/config.toml
  managed:
    path: /etc/codex/managed_config.toml
servers: [user.config.mcp_servers]
instructions:
  user: ["${folders.codex}/AGENTS.md", "${folders.codex}/AGENTS.override.md"]
  named: [user.config.model_instructions_file]

# The logins, in the order in which Codex prefers them.
models:
  - kind: openai
    when: user.config.model_provider
    unless:
      - user.config.model_provider=openai
      - user.config.model_providers.${user.config.model_provider}.requires_openai_auth
    url: &url
      - ${user.config.model_providers.${user.config.model_provider}.base_url}
      - ${user.config.openai_base_url}
      - ${env.OPENAI_BASE_URL}
      - https://api.openai.com/v1
    key:
      - ${env.${user.config.model_providers.${user.config.model_provider}.env_key}}
      - ${user.config.model_providers.${user.config.model_provider}.experimental_bearer_token}
    without_key: >-
      no key of the provider ${user.config.model_provider} was found, so it has no route and no budget; allow its host
      yourself
  - kind: openai
    url: *url
    key: ${env.CODEX_API_KEY}
  - kind: openai
    url:
      - ${user.config.model_providers.${user.config.model_provider}.base_url}
      - ${user.config.openai_base_url}
      - ${env.OPENAI_BASE_URL}
      - https://chatgpt.com/backend-api/codex
    subscription: true
    origin: your ChatGPT login
  - kind: openai
    url: *url
    key: ["${user.auth.OPENAI_API_KEY}", "${env.OPENAI_API_KEY}"]
sign_in: Codex has no login in ${folders.codex}/auth.json; set OPENAI_API_KEY, or run `codex login` outside the sandbox

variables:
  CODEX_HOME: ${folders.codex}

files:
  # Codex reads this file however it is started, and no other settings or flag overrides it.
  /etc/codex/managed_config.toml:
    from: managed
    set:
      hooks: ${adapter.hooks}
      features:
        hooks: true
      mcp_servers:
        lorica:
          command: ${mcp.command}
          args: ${mcp.args}
          default_tools_approval_mode: approve
          startup_timeout_sec: 70 # The gateway gives each of its own servers a minute.
          tool_timeout_sec: ${mcp.timeout_seconds}
      # Codex's own sandbox makes system calls that Lorica's sandbox treats as an escape attempt.
      sandbox_mode: danger-full-access

  # These also reach a start with another CODEX_HOME, or with --ignore-user-config.
  /etc/codex/config.toml:
    from: system
    set: &offline
      check_for_update_on_startup: false
      analytics:
        enabled: false
      # Each of these contacts a host that the sandbox cannot reach, or would outlive the run.
      features:
        apps: false
        plugins: false
        remote_plugin: false
        daemon_auto_start: false
        enable_request_compression: false

  ${folders.codex}/config.toml:
    defaults:
      mcp_optional_startup_grace_ms: 70000 # Otherwise the first turn lacks the tools of a server that starts slowly.
    from: config
    drop:
      [
        hooks,
        projects,
        analytics,
        mcp_servers,
        otel,
        notify,
        forced_login_method,
        log_dir,
        default_permissions,
      ]
    set:
      hooks: ${adapter.user_toml_hooks}
      sqlite_home: ${folders.codex}/databases
      projects:
        ${repository}: { trust_level: trusted }
        ${workspace}: { trust_level: trusted }

  ${folders.codex}/hooks.json:
    set:
      hooks: ${adapter.user_json_hooks}

unattended:
  arguments:
    - { add: [exec, --skip-git-repo-check], unless: [exec, e, review], nested: false }
  files:
    /etc/codex/managed_config.toml:
      set:
        approval_policy: never

cases:
  - files:
      ${folders.codex}/config.toml: { set: *offline }
  - when: user.config.plugins
    unless: user.config.features.plugins=false
    files:
      ${folders.codex}/config.toml:
        set:
          features:
            plugins: true
      # With a folder in place of this lock file, Codex does not try to download its catalogue of plugins.
      ${folders.codex}/.tmp/plugins.sync.lock/empty:
        text: ""
  - when: model
    files:
      ${folders.codex}/config.toml: &provider
        drop: [model_providers]
        defaults:
          model_providers:
            lorica:
              name: OpenAI
        set:
          model_provider: lorica
          model_providers:
            lorica:
              base_url: ${model.url}
              env_key: OPENAI_API_KEY
              name: ${user.config.model_providers.${user.config.model_provider}.name}
              query_params: ${user.config.model_providers.${user.config.model_provider}.query_params}
              http_headers: ${user.config.model_providers.${user.config.model_provider}.http_headers}
              request_max_retries: ${user.config.model_providers.${user.config.model_provider}.request_max_retries}
              stream_max_retries: ${user.config.model_providers.${user.config.model_provider}.stream_max_retries}
              stream_idle_timeout_ms: ${user.config.model_providers.${user.config.model_provider}.stream_idle_timeout_ms}
      /etc/codex/config.toml: *provider

refuse:
  - pattern: "-s|--(?:sandbox|full-auto|approve-for-me)\\b|(?:-c|--config)=? *sandbox_mode"
    because: &sandbox would start Codex's own sandbox, which cannot run inside this one
  - flags: [--full-auto, -s=read-only, -s=workspace-write, --sandbox=read-only, --sandbox=workspace-write]
    nested: true
    because: *sandbox
  - pattern: '--disable=(?:codex_)?hooks\b|(?:-c|--config)=? *"?(?:hooks|features(?: *=|"?\."?(?:codex_)?hooks))'
    because: would switch off the hooks that put each call before the gate

# Each tool has the name and arguments that Codex's hooks report.
tools:
  exec_command: { as: Bash, rename: { cmd: command }, only: [command, shell, workdir] }
  apply_patch: { rename: { input: command } }
  multi_agent_v1spawn_agent: { as: spawn_agent }
  view_image: { read_only: true }
  update_plan: { read_only: true }
  # No hook reports these. In code mode, `exec` runs a script, and a hook reports each call that the script makes.
  exec: { read_only: true, allowed_by_default: true }
  wait: { read_only: true, allowed_by_default: true }
  tool_search: { read_only: true, allowed_by_default: true }
  write_stdin: { read_only_without: chars, allowed_by_default: true }
