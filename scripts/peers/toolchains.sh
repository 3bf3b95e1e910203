#!/usr/bin/env bash
# Installs the toolchains that the differential tests give their test user, and the packages that their registries serve.
set -euo pipefail
mkdir -p .peers/toolchains
cd -P .peers/toolchains
umask 022

# Usage: part FOLDER INSTALLER ARGUMENT...
# Runs the installer in an empty folder, unless the same installer with the same arguments has already filled it.
part() {
  local folder=$1 recipe
  shift
  recipe="$(declare -f "$1") $*"
  [ "$(cat "$folder.installed" 2> /dev/null)" != "$recipe" ] || return 0
  rm -rf "$folder" "$folder.installed"
  mkdir "$folder"
  (cd "$folder"; "$@")
  chmod -R a+rX "$folder"
  echo "$recipe" > "$folder.installed"
}

from_npm() {
  npm install --prefix . --silent --ignore-scripts --no-audit --no-fund "$@"
}

npm_tarballs() {
  npm pack --silent "$@" > /dev/null
}

# The files are copied, since links would share their modes with micromamba's cache.
from_conda() {
  micromamba create --yes --quiet --always-copy --prefix "$PWD/prefix" --channel conda-forge "$@"
}

wheels() {
  ../python/prefix/bin/python -m pip download --quiet --disable-pip-version-check --only-binary :all: "$@"
}

copy_micromamba() {
  cp -L "$(type -P micromamba)" .
}

# No registry has rustup or pyenv, so they are copied from the developer's own installation.
copy_rust() {
  local sysroot
  sysroot=$(rustc --print sysroot)
  mkdir -p toolchain/bin toolchain/lib
  cp -L "$(command -v rustup)" .
  cp -L "$sysroot"/bin/{cargo,rustc,rustdoc} toolchain/bin
  cp -R "$sysroot"/lib/{*.so*,rustlib} toolchain/lib
}

copy_pyenv() {
  cp -R "$(pyenv root)"/{bin,libexec,pyenv.d} .
}

# Builds a small project, so that the repository gets the plugins and libraries that such a build needs.
maven_repository() {
  mkdir -p sample/src/test/java
  cp "$1" sample/pom.xml
  echo 'public class SampleTest { @org.junit.Test public void passes() {} }' > sample/src/test/java/SampleTest.java
  mvn --batch-mode --quiet --file sample/pom.xml -Dmaven.repo.local="$PWD/repository" clean install >&2
  rm -r sample repository/test/example
  find repository \( -name _remote.repositories -o -name '*.lastUpdated' \) -delete
}

# Compiling the standard library for `go test` takes longer than any job, and a Go developer has it cached.
go_build_cache() {
  GOCACHE=$PWD go build testing testing/internal/testdeps
}

pom=$OLDPWD/test/integration/differential/jobs/pom.xml
machine=$(node -p process.arch)

part node from_npm pnpm@10.34.9 yarn@1.22.22 prettier@3.10.2
part corepack from_npm corepack@0.34.7
part berry from_npm @yarnpkg/cli-dist@4.18.1
part native from_npm "@oven/bun-linux-${machine/arm64/aarch64}@1.4.4" "@jdxcode/mise-linux-$machine@2026.9.15" \
  "@pnpm/exe.linux-$machine@12.26.0"
part web from_npm vite@7.3.8 @playwright/test@1.65.2 puppeteer-core@24.8.2
part tarballs npm_tarballs pnpm@10.34.9 prettier@3.10.2 husky@9.1.7
part python from_conda python=3.12.15 pip
part programs from_conda --no-deps uv=0.12.21 fnm=1.38.1 gradle=9.3.1
part wheels wheels poetry==2.5.1 pre-commit==4.7.0 pytest==9.2.0 ruff==0.17.5 flit-core==4.2.0 setuptools==80.9.0 \
  colorama==0.4.6 # Only Windows installs it, but uv locks for every system.
part maven maven_repository "$pom" "$(cksum < "$pom")"
part go-build go_build_cache "$(go version)"
part micromamba copy_micromamba "$(command micromamba --version)"
if command -v rustup > /dev/null; then part rust copy_rust "$(rustc --version)"; else
  echo "Install rustup: the differential suite's Cargo jobs fail without it." >&2
fi
if command -v pyenv > /dev/null; then part pyenv copy_pyenv "$(pyenv --version)"; else
  echo "Install pyenv: the differential suite's pyenv job fails without it." >&2
fi
