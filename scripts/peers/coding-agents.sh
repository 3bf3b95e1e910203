#!/usr/bin/env bash
# Installs Claude Code and Codex from their vendors' packages.
set -euo pipefail
[ ! -x .peers/agents/node_modules/.bin/claude ] || exit 0
npm install --prefix .peers/agents --silent --ignore-scripts @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3
node .peers/agents/node_modules/@anthropic-ai/claude-code/install.cjs # Selects the binary for this platform.
