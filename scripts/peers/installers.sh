#!/usr/bin/env bash
# The Nodes that the package is installed on, each with its own npm; npm 12; and the checkers of its exports.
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
