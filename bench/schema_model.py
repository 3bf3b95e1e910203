"""Usage: python schema_model.py JOB. The Python half of schema-model.mjs, which writes JOB and reads the result."""

import itertools
import json
import sys
import time
from pathlib import Path
from typing import Any

import torch
from lorica.transformers import SchemaSandboxLogitsProcessor
from transformers import AutoModelForCausalLM, AutoTokenizer

job = json.loads(Path(sys.argv[1]).read_text())
torch.set_num_threads(1)
tokenizer = AutoTokenizer.from_pretrained(job["model"])
model = AutoModelForCausalLM.from_pretrained(job["model"], dtype="float32")


class Timed(SchemaSandboxLogitsProcessor):
    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        began = time.perf_counter()
        scores = super().__call__(input_ids, scores)
        spans.append((began, time.perf_counter()))
        return scores


processor = Timed(job["schema"], job["tau"], tokenizer=tokenizer, command=job["command"])
result: dict[str, list[Any]] = {"masked": [], "unmasked": [], "processorMs": [], "modelMs": []}
for chat in job["chats"]:
    inputs = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
    spans: list[tuple[float, float]] = []
    for arm, processors in {"unmasked": [], "masked": [processor]}.items():
        output = model.generate(**inputs, max_new_tokens=job["maxTokens"], logits_processor=processors)
        result[arm].append(
            tokenizer.decode(output[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True)
        )
    result["processorMs"] += [(end - began) * 1000 for began, end in spans]
    result["modelMs"] += [(after[0] - before[1]) * 1000 for before, after in itertools.pairwise(spans)]
print(json.dumps(result))
