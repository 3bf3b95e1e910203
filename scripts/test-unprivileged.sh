#!/usr/bin/env bash
# Root passes permission checks that other users do not, and its resource limits are enforced differently. So when
# root runs the tests, this runs the sandbox's tests again as `nobody`, in a copy that this user can read.
set -euo pipefail
cd "$(dirname "$0")/.."
[ "$(id -u)" = 0 ] || exit 0

copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
cp -a --parents package.json vitest.config.ts build dist examples native profiles src node_modules test .peers/node "$copy"
chown -R 65534:65534 "$copy"
cd "$copy"
reachable=$(tr : '\n' <<< "$PATH" | grep -v "^$HOME/" | paste -sd :)
setpriv --reuid=65534 --regid=65534 --clear-groups env -i HOME="$copy" PATH="$reachable" CI="${CI:-}" NO_COLOR=1 \
  node_modules/.bin/vitest run --exclude '**/merge*.test.ts' test/sandbox test/warden/freeze.test.ts test/agents/hosts/profiles.test.ts test/agents/hosts/erase.test.ts test/warden/gate/servers.test.ts test/integration/job.test.ts
