#!/usr/bin/env bash
# Installs what the integration tests and benchmarks run against: peers into .peers/, and on Debian
# or Ubuntu the system's programs that are missing.
set -euo pipefail
cd "$(dirname "$0")/.."
mkdir -p .peers

missing=()
for need in git:git curl:curl ssh:openssh-client openssl:openssl ip:iproute2 go:golang-go python3:python3 \
  nsenter:util-linux bwrap:bubblewrap socat:socat rg:ripgrep make:make cargo:cargo chromium:chromium; do
  command -v "${need%:*}" > /dev/null || missing+=("${need#*:}")
done
python3 -c 'import ensurepip' 2> /dev/null || missing+=(python3-venv)
compgen -G '/usr/lib/postgresql/*/bin/initdb' > /dev/null || command -v initdb > /dev/null || missing+=(postgresql)
if [ ${#missing[@]} -gt 0 ]; then
  echo "Installing ${missing[*]}" >&2
  as_root=(env DEBIAN_FRONTEND=noninteractive)
  [ "$(id -u)" = 0 ] || as_root=(sudo "${as_root[@]}")
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}" > /dev/null
fi

if ! .peers/python/bin/python -c 'import asyncpg, dilithium_py, greenlet, qp_capsule' 2> /dev/null; then
  python3 -m venv .peers/python
  .peers/python/bin/pip install --quiet --disable-pip-version-check \
    'qp-capsule[storage,postgres]==1.5.4' 'sqlalchemy[asyncio]' 'dilithium-py==1.*'
fi

if [ ! -d .peers/node/node_modules/@modelcontextprotocol/server-filesystem ]; then
  # 0.0.78 is the last sandbox-runtime that runs on Node 20.
  npm install --prefix .peers/node --silent --ignore-scripts ssh2@1 @anthropic-ai/sandbox-runtime@0.0.78 \
    @modelcontextprotocol/server-filesystem@2026.8.31 @anthropic-ai/sdk@0 openai@6
fi

if [ ! -x .peers/conda/bin/ipfs ] || [ ! -x .peers/conda/bin/weed ]; then
  command -v micromamba > /dev/null || { echo "Install micromamba: Kubo and SeaweedFS come from conda-forge." >&2; exit 1; }
  micromamba create --yes --quiet --prefix "$PWD/.peers/conda" --channel conda-forge kubo seaweedfs
fi

(cd test/integration/tlog && go vet . && go build -buildvcs=false -o ../../../.peers/tlogcheck .)

[ -f .peers/lorica/embeddings/setup.json ] || LORICA_HOME=.peers/lorica node dist/bin/lorica.cjs memory setup

for script in scripts/peers/*.sh; do bash "$script"; done
