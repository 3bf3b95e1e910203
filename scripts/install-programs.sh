#!/usr/bin/env bash
# On Debian or Ubuntu, installs the system's programs that the integration tests need and that are missing.
set -euo pipefail

missing=()
for need in git:git curl:curl ssh:openssh-client openssl:openssl ip:iproute2 go:golang-go python3:python3 \
  nsenter:util-linux bwrap:bubblewrap socat:socat rg:ripgrep make:make cargo:cargo chromium:chromium \
  swtpm:swtpm tpm2:tpm2-tools git-lfs:git-lfs gdb:gdb strace:strace javac:default-jdk-headless mvn:maven \
  cmake:cmake g++:g++ rbenv:rbenv ruby:ruby; do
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
