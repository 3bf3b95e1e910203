#!/usr/bin/env bash
# Runs ruff on all of the project's Python, and mypy on the package.
set -euo pipefail
cd "$(dirname "$0")/.."
bash scripts/peers/libraries.sh

tools=.peers/litellm/bin
settings=(--no-cache --config python/pyproject.toml)
"$tools/ruff" check --quiet "${settings[@]}" .
"$tools/ruff" format --quiet --diff --exclude '*.md' "${settings[@]}" .
"$tools/mypy" --no-error-summary --cache-dir /dev/null --config-file python/pyproject.toml python/src
