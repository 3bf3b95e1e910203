#!/usr/bin/env bash
# Installs what scripts/install/check.mjs needs: three versions of Node, npm 12, and two package linters.
set -euo pipefail
peer="$PWD/.peers/installers"
nodes=(20.19.6 22.22.3 24.16.0)
tools=(npm@12.2.3 publint@0.3.25 @arethetypeswrong/cli@0.18.5)
[ "$(cat "$peer/installed" 2> /dev/null)" != "${nodes[*]} ${tools[*]}" ] || exit 0

for version in "${nodes[@]}"; do
  micromamba create --yes --quiet --prefix "$peer/node${version%%.*}" --channel conda-forge "nodejs=$version"
done
npm install --prefix "$peer/tools" --silent --ignore-scripts --no-audit --no-fund "${tools[@]}"
echo "${nodes[*]} ${tools[*]}" > "$peer/installed"
