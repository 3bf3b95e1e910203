# yaml-language-server: $schema=../profile.schema.json
# aider has no tools and no MCP client. It takes edits and commands from the model's text.
profile: aider
programs: [aider, aider-chat]

folders:
  aider:
    path: ~/.aider
    kept: [history]
    hidden: [oauth-keys.env]
readable: [~/.aider.model.metadata.json]

user:
  config: { path: ~/.aider.conf.yml, format: yaml }
  dotenv: { path: ~/.env, format: dotenv }
  oauth: { path: "${folders.aider}/oauth-keys.env", format: dotenv }
environment: [user.dotenv, user.oauth, env]
instructions:
  named: [user.config.read]

models:
  - kind: anthropic
    url: ["${env.ANTHROPIC_API_BASE}", "${env.ANTHROPIC_BASE_URL}", https://api.anthropic.com]
    key: ["${env.AIDER_ANTHROPIC_API_KEY}", "${user.config.anthropic-api-key}", "${env.ANTHROPIC_API_KEY}"]
    variables: { ANTHROPIC_API_BASE: "${model.url}" }
  - kind: openai
    url:
      - ${env.AIDER_OPENAI_API_BASE}
      - ${user.config.openai-api-base}
      - ${env.OPENAI_BASE_URL}
      - ${env.OPENAI_API_BASE}
      - https://api.openai.com/v1
    key: ["${env.AIDER_OPENAI_API_KEY}", "${user.config.openai-api-key}", "${env.OPENAI_API_KEY}"]
    variables: { AIDER_OPENAI_API_BASE: "${model.url}" }
  - kind: gemini
    url: ["${env.GEMINI_API_BASE}", https://generativelanguage.googleapis.com]
    url_suffix: /v1beta
    key: ${env.GEMINI_API_KEY}
    variables: { GEMINI_API_BASE: "${model.url}/v1beta" }
  - name: openrouter
    kind: openai
    url: ["${env.OPENROUTER_API_BASE}", https://openrouter.ai/api/v1]
    key: ${env.OPENROUTER_API_KEY}
    variable: OPENROUTER_API_KEY
    variables: { OPENROUTER_API_BASE: "${model.url}" }
  - name: deepseek
    kind: openai
    url: ["${env.DEEPSEEK_API_BASE}", https://api.deepseek.com/beta]
    key: ${env.DEEPSEEK_API_KEY}
    variable: DEEPSEEK_API_KEY
    variables: { DEEPSEEK_API_BASE: "${model.url}" }
sign_in: >-
  aider has no API key that Lorica can route, and a project's .env is not read; set ANTHROPIC_API_KEY, OPENAI_API_KEY,
  GEMINI_API_KEY, OPENROUTER_API_KEY or DEEPSEEK_API_KEY, or put it in ~/.env

variables:
  AIDER_ANALYTICS: "false"
  AIDER_CHECK_UPDATE: "false"
  AIDER_SHOW_RELEASE_NOTES: "false"
  # By default these are written to the project, where `lorica erase` and retention would not reach them.
  AIDER_CHAT_HISTORY_FILE: ${folders.aider}/history${repository}/chat.md
  AIDER_INPUT_HISTORY_FILE: ${folders.aider}/history${repository}/input
  LITELLM_LOCAL_MODEL_COST_MAP: "True"

files:
  ~/.aider.conf.yml: { from: config, drop: [api-key, openai-api-base, set-env] }
  ~/.env: { from: dotenv, format: dotenv, only: [AIDER_*], drop: [AIDER_OPENAI_API_BASE] }
  # Unless this has an entry, aider downloads the list of models that LiteLLM also ships.
  ${folders.aider}/caches/model_prices_and_context_window.json:
    set: { none: {} }

unattended:
  variables:
    AIDER_YES_ALWAYS: "true"
    AIDER_DETECT_URLS: "false" # It would otherwise fetch every URL that a message mentions.
    AIDER_SHOW_MODEL_WARNINGS: "false" # It would otherwise open a browser.
