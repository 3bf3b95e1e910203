#!/usr/bin/env bash
# Builds an independent checker for checkpoints and proofs, based on Go's note and tlog packages.
set -euo pipefail
cd test/integration/tlog
go vet .
go build -buildvcs=false -o ../../../.peers/tlogcheck .
