#!/usr/bin/env bash
# Installs OpenClaw, and the Node 24 that it needs.
set -euo pipefail
peer="$PWD/.peers/openclaw"
[ ! -f "$peer/installed" ] || exit 0
[ -x "$peer/node/bin/node" ] ||
  micromamba create --yes --quiet --prefix "$peer/node" --channel conda-forge nodejs=24.16.0
PATH="$peer/node/bin:$PATH" npm install --prefix "$peer" --silent --ignore-scripts --no-audit --no-fund openclaw@2026.9.6
touch "$peer/installed"
