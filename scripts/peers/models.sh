#!/usr/bin/env bash
# A small real model for both logits processors, PyTorch and transformers to run it, and other models' tokenizers.
set -euo pipefail
models=$PWD/.peers/models
bin=$models/python/bin
# PyTorch from conda-forge, with OpenBLAS: 170 MB, where PyPI's brings gigabytes of CUDA.
conda=(python=3.11 pytorch-cpu=2.10 'libblas=*=*openblas' uv)
pypi=(transformers==5.27.1 tokenizers==0.23.3 onnx==1.24.0)

# The mark is written last, so an install that broke off is made again.
mark=$(cat "$0" scripts/peers/llama_to_onnx.py | cksum)
[ "$(cat "$models/installed" 2> /dev/null)" != "$mark" ] || exit 0

rm -rf "$models/python"
micromamba create --yes --quiet --no-pyc --prefix "$models/python" --channel conda-forge "${conda[@]}"
"$bin/uv" pip install --quiet --system-certs --python "$bin/python" "${pypi[@]}"

"$bin/python" - "$models" << 'PYTHON'
import sys
from huggingface_hub import hf_hub_download, utils

utils.disable_progress_bars()
whole = ["config.json", "generation_config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
for folder, repository, files in [
    ("smollm2", "HuggingFaceTB/SmolLM2-135M-Instruct", whole),
    ("gpt2", "openai-community/gpt2", ["tokenizer.json"]),
    ("t5", "google-t5/t5-small", ["tokenizer.json"]),
    ("bert", "google-bert/bert-base-uncased", ["tokenizer.json"]),
]:
    for file in files:
        hf_hub_download(repository, file, local_dir=f"{sys.argv[1]}/{folder}")
PYTHON
"$bin/python" scripts/peers/llama_to_onnx.py "$models/smollm2"
"$bin/python" scripts/peers/llama_to_onnx.py "$models/smollm2" q8
echo "$mark" > "$models/installed"
