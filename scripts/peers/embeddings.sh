#!/usr/bin/env bash
# The embedding model and its runtime, as a user gets them.
set -euo pipefail
[ -f .peers/lorica/embeddings/setup.json ] || LORICA_HOME=.peers/lorica node dist/bin/lorica.cjs memory setup
