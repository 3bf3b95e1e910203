#!/usr/bin/env bash
# A checker made of Go's note and tlog.
set -euo pipefail
cd test/integration/tlog
go vet .
go build -buildvcs=false -o ../../../.peers/tlogcheck .
