"""A small local model fills in a tool call. Its tokens are masked so the output always matches the schema.

With `lorica` on the PATH, and python/, torch and transformers installed:
    python schema_model.py "Set the bedroom to 19 degrees"
MODEL names another model, or a folder.
"""

import os
import sys

from lorica.transformers import SchemaSandboxLogitsProcessor
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = os.environ.get("MODEL", "HuggingFaceTB/SmolLM2-135M-Instruct")
SCHEMA = {
    "type": "object",
    "properties": {
        "room": {"enum": ["kitchen", "bedroom", "office"]},
        "celsius": {"type": "integer", "minimum": 10, "maximum": 30},
    },
    "required": ["room", "celsius"],
    "additionalProperties": False,
}

tokenizer = AutoTokenizer.from_pretrained(MODEL)
model = AutoModelForCausalLM.from_pretrained(MODEL, dtype="float32")
request = sys.argv[1] if len(sys.argv) > 1 else "Set the bedroom to 19 degrees"
messages = [{"role": "user", "content": f"{request}. Answer in JSON, with room and celsius."}]
inputs = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")

processor = SchemaSandboxLogitsProcessor(SCHEMA, 0.01)
output = model.generate(**inputs, max_new_tokens=32, logits_processor=[processor])

[answer] = processor.answers(output)
overruled = sum(step.was_first_choice_masked for step in answer.steps)
print(f"{answer.text.strip()}\nThe schema overruled the model at {overruled} of {len(answer.steps)} steps.")
