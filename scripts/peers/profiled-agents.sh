#!/usr/bin/env bash
# Installs the agents that are gated at the model route alone, from their makers' packages, and the Node that they need.
set -euo pipefail
peer=$(realpath .peers)/profiles
machine=$(node -p process.arch)
# OpenCode's and goose's programs are in a package for each platform.
npm=(@google/gemini-cli@0.72.0 "opencode-linux-$machine@1.19.5" @earendil-works/pi-coding-agent@1.12.0
  @github/copilot@1.0.102 "@aaif/goose-binary-linux-$machine@1.52.0" @qwen-code/qwen-code@0.35.1)
aider=aider-chat==0.86.2
[ "$(cat "$peer/installed" 2> /dev/null)" != "${npm[*]} $aider" ] || exit 0

install_aider() {
  python3 -m venv --clear "$peer/aider"
  "$peer/aider/bin/pip" install --quiet --disable-pip-version-check uv==0.13.15
  "$peer/aider/bin/uv" pip install --quiet --system-certs --python "$peer/aider/bin/python" "$aider"
  # Python cannot save bytecode in the sandbox. This compiles what aider loads, which is a small part of the whole.
  env -i PATH="$PATH" HOME="$peer/aider" LITELLM_LOCAL_MODEL_COST_MAP=True unshare --map-root-user --net \
    "$peer/aider/bin/python" -c 'import aider.main, litellm, networkx, openai.resources'
}

install_aider &
python=$!
[ -x "$peer/node/bin/node" ] || micromamba create --yes --quiet --prefix "$peer/node" --channel conda-forge nodejs=24.16.0
PATH="$peer/node/bin:$PATH" npm install --prefix "$peer/npm" --silent --ignore-scripts --no-audit --no-fund "${npm[@]}"
ln -sf "../opencode-linux-$machine/bin/opencode" "../@aaif/goose-binary-linux-$machine/bin/goose" "$peer/npm/node_modules/.bin"
wait "$python"
echo "${npm[*]} $aider" > "$peer/installed"
