"""One turn of a LiteLLM agent whose calls pass Lorica's gate, and which remembers earlier turns.

With `lorica` on the PATH, python/ and LiteLLM installed, and OPENAI_API_KEY set:
    python litellm_agent.py "Read notes.txt, then remove it"
To see a refusal, put `tools: { deny: [remove_file] }` in lorica.yaml. MODEL selects the model.
"""

import json
import os
import sys
from pathlib import Path

import litellm
from lorica.litellm import LoricaCallback

lorica = LoricaCallback()
litellm.callbacks = [lorica]


@lorica.tool
def read_file(name: str) -> str:
    """Read a file in this folder"""
    return Path(os.path.basename(name)).read_text()


@lorica.tool
def remove_file(name: str) -> str:
    """Remove a file from this folder"""
    Path(os.path.basename(name)).unlink()
    return "removed"


MODEL = os.environ.get("MODEL", "openai/gpt-4o-mini")
TOOLS = {tool.__name__: tool for tool in (read_file, remove_file)}
SCHEMA = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}
OFFERED = [
    {"type": "function", "function": {"name": name, "description": tool.__doc__, "parameters": SCHEMA}}
    for name, tool in TOOLS.items()
]

question = sys.argv[1] if len(sys.argv) > 1 else "What do you remember?"
messages = [{"role": "user", "content": f"{lorica.recall(question)}\n{question}".strip()}]
for _ in range(5):
    message = litellm.completion(model=MODEL, messages=messages, tools=OFFERED).choices[0].message
    messages.append(message.model_dump(exclude_none=True))
    if not message.tool_calls:
        break
    for call in message.tool_calls:
        answer = TOOLS[call.function.name](**json.loads(call.function.arguments))
        messages.append({"role": "tool", "tool_call_id": call.id, "content": answer})

lorica.remember(question, message.content)
print(message.content)
