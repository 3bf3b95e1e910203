#!/usr/bin/env bash
# Installs into .peers/ the programs that the integration tests and benchmarks run against.
set -euo pipefail
cd "$(dirname "$0")/.."
mkdir -p .peers

if [ ! -x .peers/python/bin/capsule ]; then
  python3 -m venv .peers/python
  .peers/python/bin/pip install --quiet --disable-pip-version-check 'qp-capsule[storage]==1.5.4'
fi
