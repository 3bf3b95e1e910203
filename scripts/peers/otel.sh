#!/usr/bin/env bash
# OpenTelemetry's own protobuf definitions and names. A Collector would take minutes to compile.
set -euo pipefail
! PYTHONPATH=.peers/otel .peers/python/bin/python -c 'import opentelemetry.proto, opentelemetry.semconv' 2> /dev/null || exit 0
.peers/python/bin/pip install --quiet --disable-pip-version-check --upgrade --target .peers/otel \
  opentelemetry-proto==1.46.2 opentelemetry-semantic-conventions==0.67b2
