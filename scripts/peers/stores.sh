#!/usr/bin/env bash
# Installs Kubo (an IPFS node) and SeaweedFS (an S3 server).
set -euo pipefail
[ ! -x .peers/conda/bin/ipfs ] || [ ! -x .peers/conda/bin/weed ] || exit 0
micromamba create --yes --quiet --prefix "$PWD/.peers/conda" --channel conda-forge kubo seaweedfs
