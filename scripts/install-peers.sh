#!/usr/bin/env bash
# Installs the "peers" into .peers/: the third-party programs that the integration tests and benchmarks use.
# The scripts in peers/ run in parallel, so none may depend on another.
set -euo pipefail
cd "$(dirname "$0")/.."
mkdir -p .peers
bash scripts/install-programs.sh

# Runs one micromamba at a time, because they all unpack into the same cache.
micromamba() {
  type -P micromamba > /dev/null || { echo "Install micromamba: some peers come from conda-forge." >&2; return 1; }
  flock "$PEERS_FOLDER" micromamba "$@"
}
export -f micromamba
export PEERS_FOLDER=$PWD/.peers

declare -A installs
for script in scripts/peers/*.sh; do
  bash "$script" &
  installs[$script]=$!
done

status=0
for script in "${!installs[@]}"; do
  wait "${installs[$script]}" || { echo "$script failed" >&2; status=1; }
done
exit "$status"
