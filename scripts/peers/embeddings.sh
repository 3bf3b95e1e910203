#!/usr/bin/env bash
# Installs the embedding model and its runtime with `lorica memory setup`, as a user would.
set -euo pipefail
[ -f .peers/lorica/embeddings/setup.json ] || LORICA_HOME=.peers/lorica node dist/bin/lorica.cjs memory setup
