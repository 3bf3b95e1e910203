#!/usr/bin/env bash
# Installs llama.cpp's server and Ollama, and SmolLM2-135M-Instruct as a GGUF file that both can load.
set -euo pipefail
peer="$PWD/.peers/servers"
[ ! -f "$peer/installed" ] || exit 0

# Each gets its own prefix. In a shared one, Ollama loads llama.cpp's libggml and crashes.
for package in llama.cpp=9222 ollama=0.24.0; do
  micromamba create --yes --quiet --prefix "$peer/${package%=*}" --channel conda-forge "$package=cpu*"
done

work=$(mktemp -d)
trap 'kill $(jobs -p) 2> /dev/null; wait; rm -rf "$work"' EXIT
files={config.json,generation_config.json,tokenizer.json,tokenizer_config.json,special_tokens_map.json,model.safetensors}
curl --fail --silent --show-error --location --output "$work/#1" \
  "https://huggingface.co/HuggingFaceTB/SmolLM2-135M-Instruct/resolve/main/$files"
echo 'FROM .' > "$work/Modelfile"

# Ollama converts safetensors itself, so PyTorch is not needed. The 8-bit model runs four times as fast as the 16-bit.
port=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
export HOME="$work/home" OLLAMA_HOST="127.0.0.1:$port" OLLAMA_MODELS="$peer/models" OLLAMA_NO_CLOUD=1
mkdir "$HOME"
"$peer/ollama/bin/ollama" serve &> "$work/log" &
curl --fail --silent --retry 30 --retry-delay 1 --retry-connrefused --output /dev/null "http://$OLLAMA_HOST"
"$peer/ollama/bin/ollama" create smol --quantize q8_0 --file "$work/Modelfile" &>> "$work/log" ||
  { cat "$work/log" >&2; exit 1; }
ln -f "$("$peer/ollama/bin/ollama" show smol --modelfile | sed -n 's/^FROM //p')" "$peer/smol.gguf"
touch "$peer/installed"
