#!/usr/bin/env bash
# Installs both supported versions of the AI SDK, LiteLLM, and the tools that build and lint python/.
set -euo pipefail

# Usage: install FOLDER INSTALLER PACKAGE... The marker file is written last, so an interrupted install is repeated.
install() {
  local folder=.peers/$1 installer=$2
  shift 2
  [ "$(cat "$folder/installed" 2> /dev/null)" != "$*" ] || return 0
  "$installer" "$folder" "$@"
  echo "$*" > "$folder/installed"
}

from_npm() {
  npm install --silent --ignore-scripts --no-audit --prefix "$@"
}

# Uses uv, because pip takes over a minute for these packages.
from_pypi() {
  local folder=$1
  shift
  python3 -m venv "$folder"
  "$folder/bin/pip" install --quiet --disable-pip-version-check uv==0.13.15
  "$folder/bin/uv" pip install --quiet --system-certs --python "$folder/bin/python" "$@"
}

install litellm from_pypi litellm==1.114.2 ruff==0.17.8 mypy==2.5.0 flit_core==3.12.0 &
python=$!
install ai6 from_npm ai@6.0.347 @ai-sdk/openai-compatible@2.0.92 @ai-sdk/mcp@1.0.102 zod@4.6.7
install ai7 from_npm ai@7.1.5 @ai-sdk/openai-compatible@3.0.103 @ai-sdk/mcp@2.0.108 zod@4.6.7
wait "$python"
