#!/usr/bin/env bash
# Installs the Capsule Protocol's reference implementation, and an independent implementation of ML-DSA.
set -euo pipefail
if ! .peers/python/bin/python -c 'import asyncpg, dilithium_py, greenlet, qp_capsule' 2> /dev/null; then
  python3 -m venv .peers/python
  .peers/python/bin/pip install --quiet --disable-pip-version-check \
    'qp-capsule[storage,postgres]==1.5.4' 'sqlalchemy[asyncio]' 'dilithium-py==1.*'
fi

# Installs independent implementations of DSSE and of in-toto's statements.
if ! PYTHONPATH=.peers/in-toto .peers/python/bin/python -c 'import in_toto_attestation, securesystemslib' 2> /dev/null; then
  .peers/python/bin/pip install --quiet --disable-pip-version-check --upgrade --target .peers/in-toto \
    'securesystemslib[crypto]==1.6.0' in-toto-attestation==0.9.3
fi

# Installs OpenTelemetry's protobuf definitions and attribute names. A real Collector would take minutes to compile.
! PYTHONPATH=.peers/otel .peers/python/bin/python -c 'import opentelemetry.proto, opentelemetry.semconv' 2> /dev/null || exit 0
.peers/python/bin/pip install --quiet --disable-pip-version-check --upgrade --target .peers/otel \
  opentelemetry-proto==1.46.2 opentelemetry-semantic-conventions==0.67b2
