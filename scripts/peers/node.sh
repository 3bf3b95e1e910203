#!/usr/bin/env bash
# Installs an SSH server, Anthropic's sandbox runtime, an MCP server and the model vendors' SDKs.
set -euo pipefail
if [ ! -d .peers/node/node_modules/@google/genai ]; then
  # 0.0.78 is the last sandbox-runtime that runs on Node 20.
  npm install --prefix .peers/node --silent --ignore-scripts ssh2@1 @anthropic-ai/sandbox-runtime@0.0.78 \
    @modelcontextprotocol/server-filesystem@2026.8.31 @anthropic-ai/sdk@0 openai@6 @google/genai@2
fi
