"""Usage: llama_to_onnx.py FOLDER [q8]. Makes a Llama-style model loadable by transformers.js.

It writes only the graph, in under a second: the weights stay in the safetensors file, as external data.
With q8 it writes a faster graph, for one row at a time, that holds the matrices in eight bits.
The tests check that the result says what the model says under PyTorch.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

WEIGHTS = "model.safetensors"
TYPES = {"BF16": TensorProto.BFLOAT16, "F16": TensorProto.FLOAT16, "F32": TensorProto.FLOAT}

BLOCK = 32

folder = Path(sys.argv[1])
is_quantised = sys.argv[2:] == ["q8"]
config = json.loads((folder / "config.json").read_text())
heads, kv_heads = config["num_attention_heads"], config["num_key_value_heads"]
head_size = config["hidden_size"] // heads
with (folder / WEIGHTS).open("rb") as file:
    header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
    data_start = file.tell()

nodes: list[onnx.NodeProto] = []
tensors: list[TensorProto] = []


def op(kind: str, *inputs: str, outputs: list[str] | None = None, **attributes: Any) -> str:
    outputs = outputs or [f"{kind}{len(nodes)}"]
    nodes.append(helper.make_node(kind, inputs, outputs, **attributes))
    return outputs[0]


def constant(value: Any, dtype: type = np.int64) -> str:
    tensors.append(numpy_helper.from_array(np.array(value, dtype), f"constant{len(tensors)}"))
    return tensors[-1].name


def weight(module: str) -> str:
    name = f"model.{module}.weight"
    entry = header[name]
    start, end = entry["data_offsets"]
    tensor = TensorProto(name=name, dims=entry["shape"], data_type=TYPES[entry["dtype"]])
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in {"location": WEIGHTS, "offset": data_start + start, "length": end - start}.items():
        tensor.external_data.add(key=key, value=str(value))
    if tensor not in tensors:
        tensors.append(tensor)
    return op("Cast", name, to=TensorProto.FLOAT)


def linear(x: str, module: str) -> str:
    if not is_quantised:
        return op("MatMul", x, op("Transpose", weight(module)))
    entry = header[f"model.{module}.weight"]
    assert entry["dtype"] == "BF16"
    rows, columns = entry["shape"]
    halves = np.fromfile(
        folder / WEIGHTS, np.uint16, rows * columns, offset=data_start + entry["data_offsets"][0]
    )
    blocks = (halves.astype(np.uint32) << 16).view(np.float32).reshape(rows, -1, BLOCK)
    scales = np.maximum(np.abs(blocks).max(axis=2), 1e-12) / 127
    codes = constant(np.round(blocks / scales[..., None]) + 128, np.uint8)
    sizes = {"K": columns, "N": rows, "bits": 8, "block_size": BLOCK, "accuracy_level": 4}
    return op("MatMulNBits", x, codes, constant(scales, np.float32), domain="com.microsoft", **sizes)


def norm(x: str, module: str) -> str:
    return op("RMSNormalization", x, weight(module), epsilon=config["rms_norm_eps"])


def attention_bias() -> str:
    """[batch, 1, new, all]: a token sees those before it that are not padding."""
    new, total = op("Shape", "input_ids", start=1), op("Shape", "attention_mask", start=1)
    ones = op("Expand", constant(1, np.float32), op("Concat", new, total, axis=0))
    earlier = op("Trilu", ones, op("Squeeze", op("Sub", total, new)), upper=0)
    real = op("Unsqueeze", op("Cast", "attention_mask", to=TensorProto.FLOAT), constant([1, 2]))
    return op("Mul", op("Sub", op("Mul", earlier, real), constant(1, np.float32)), constant(1e9, np.float32))


def attend(inputs: list[str], cache: list[str], outputs: list[str]) -> str:
    if not is_quantised:
        return op(
            "Attention", *inputs, bias, *cache, outputs=outputs, q_num_heads=heads, kv_num_heads=kv_heads
        )
    total = op("Cast", op("Shape", "attention_mask", start=1), to=TensorProto.INT32)
    lengths = op("Sub", total, constant(1, np.int32)), op("Squeeze", total)
    sizes = {"num_heads": heads, "kv_num_heads": kv_heads}
    return op(
        "GroupQueryAttention", *inputs, *cache, *lengths, outputs=outputs, domain="com.microsoft", **sizes
    )


speeds = config["rope_theta"] ** -(np.arange(0, head_size, 2) / head_size)
angles = np.outer(np.arange(config["max_position_embeddings"]), speeds)
rotation = constant(np.cos(angles), np.float32), constant(np.sin(angles), np.float32), "position_ids"
bias, embedding = attention_bias(), weight("embed_tokens")
past: list[str] = []
present: list[str] = []

x = op("Gather", embedding, "input_ids")
for number in range(config["num_hidden_layers"]):
    layer = f"layers.{number}"
    past += [f"past_key_values.{number}.key", f"past_key_values.{number}.value"]
    present += [f"present.{number}.key", f"present.{number}.value"]
    y = norm(x, f"{layer}.input_layernorm")
    q, k, v = (linear(y, f"{layer}.self_attn.{part}_proj") for part in "qkv")
    q = op("RotaryEmbedding", q, *rotation, num_heads=heads)
    k = op("RotaryEmbedding", k, *rotation, num_heads=kv_heads)
    y = attend([q, k, v], past[-2:], [f"attended{number}", *present[-2:]])
    x = op("Add", x, linear(y, f"{layer}.self_attn.o_proj"))
    y = norm(x, f"{layer}.post_attention_layernorm")
    gate = linear(y, f"{layer}.mlp.gate_proj")
    y = op("Mul", op("Mul", gate, op("Sigmoid", gate)), linear(y, f"{layer}.mlp.up_proj"))
    x = op("Add", x, linear(y, f"{layer}.mlp.down_proj"))

assert config["tie_word_embeddings"]
last = op("Gather", x, constant([-1]), axis=1)  # Generation reads no other position.
op("Identity", linear(norm(last, "norm"), "embed_tokens"), outputs=["logits"])

declare = helper.make_tensor_value_info
inputs = [
    declare(name, TensorProto.INT64, ["batch_size", length])
    for name, length in {"input_ids": "new", "position_ids": "new", "attention_mask": "all"}.items()
]
inputs += [declare(name, TensorProto.FLOAT, ["batch_size", kv_heads, "past", head_size]) for name in past]
outputs = [declare(name, TensorProto.FLOAT, None) for name in ["logits", *present]]
graph = helper.make_graph(nodes, folder.name, inputs, outputs, tensors)
opsets = [helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)]
model = helper.make_model(graph, opset_imports=opsets, ir_version=11)

# External data must lie in the graph's own folder.
target = folder / "onnx"
target.mkdir(exist_ok=True)
(target / WEIGHTS).unlink(missing_ok=True)
(target / WEIGHTS).hardlink_to(folder / WEIGHTS)
(target / ("model_quantized.onnx" if is_quantised else "model.onnx")).write_bytes(model.SerializeToString())
