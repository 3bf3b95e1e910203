"""Usage: python schema_processor.py JOB. Uses the processor in many ways, and prints what came of each."""

import copy
import json
import os
import signal
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from typing import Any

import torch
import transformers
from lorica import LoricaError, SchemaError
from lorica._engine import Engine, _engines
from lorica.transformers import SchemaSandboxLogitsProcessor as Processor

job = json.loads(sys.argv[1])
SCHEMA, FOLDER = job["schema"], f"{job['models']}/smollm2"
torch.manual_seed(7)
torch.set_num_threads(1)
tokenizer = transformers.AutoTokenizer.from_pretrained(FOLDER, padding_side="left")
ONE = tokenizer(["Go"], return_tensors="pt")
TWO = tokenizer(["Go", 'A longer prompt {"tool":'], return_tensors="pt", padding=True)


def untrained() -> Any:
    """It knows no JSON and costs little. Its logits are wider than the tokenizer."""
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.LlamaConfig(vocab_size=len(tokenizer) + 64, eos_token_id=2, pad_token_id=0, **sizes)
    return transformers.LlamaForCausalLM(config).eval()


noise = untrained()
shared = Processor(SCHEMA, 0, tokenizer=tokenizer)


def write(inputs: Any = ONE, processor: Any = shared, model: Any = noise, **options: Any) -> list[Any]:
    options = options if "generation_config" in options else {"max_new_tokens": 40} | options
    output = model.generate(**inputs, logits_processor=[processor], **options)
    return [asdict(answer) for answer in processor.answers(output)]


def failure(act: Callable[[], object]) -> Any:
    try:
        act()
    except LoricaError as error:
        return {"message": str(error), **(vars(error) if isinstance(error, SchemaError) else {})}
    return None


def engine_pid() -> int:
    engine: Engine = next(iter(_engines.values()))
    return engine._child.pid


def real_model() -> list[Any]:
    model = transformers.AutoModelForCausalLM.from_pretrained(FOLDER, dtype="float32")
    chat = {"add_generation_prompt": True, "return_tensors": "pt", "padding": True}
    inputs = tokenizer.apply_chat_template(job["chats"], **chat)
    return write(inputs, Processor(SCHEMA, job["tau"]), model, max_new_tokens=job["maxTokens"])


def encoder_decoder() -> list[Any]:
    words = transformers.PreTrainedTokenizerFast(tokenizer_file=f"{job['models']}/t5/tokenizer.json")
    config = transformers.T5Config(
        d_model=8, d_kv=4, d_ff=8, num_layers=1, num_heads=2, decoder_start_token_id=0
    )
    processor = Processor(job["list"], tokenizer=words, eos="</s>")
    inputs = {"input_ids": torch.tensor([[5, 6, 1], [7, 8, 1]])}
    return write(inputs, processor, transformers.T5ForConditionalGeneration(config), do_sample=True)


def own_loop() -> list[Any]:
    processor = Processor(json.dumps(SCHEMA), tokenizer=tokenizer, max_tokens=40)
    ids = ONE["input_ids"]
    while ids[0, -1] != tokenizer.eos_token_id:
        scores = processor(ids, torch.randn(1, len(tokenizer), dtype=torch.bfloat16))
        assert scores.dtype == torch.bfloat16
        ids = torch.cat([ids, scores.argmax(-1, keepdim=True)], dim=1)
    return [asdict(answer) for answer in processor.answers(ids)]


def unread_output_as_prompt() -> list[Any]:
    config = transformers.GenerationConfig(max_new_tokens=40, eos_token_id=2, pad_token_id=0)
    output = noise.generate(**ONE, generation_config=config, logits_processor=[shared])
    return write({"input_ids": output}, generation_config=config)


def in_threads() -> list[Any]:
    with ThreadPoolExecutor(2) as pool:
        processors = [Processor(SCHEMA, tokenizer=tokenizer) for _ in range(2)]
        return [
            answer for answers in pool.map(lambda each: write(ONE, each), processors) for answer in answers
        ]


def in_a_fork() -> list[Any]:
    source, sink = os.pipe()
    if (pid := os.fork()) == 0:
        try:
            with open(sink, "w") as pipe:
                json.dump(write(), pipe)
        finally:
            os._exit(0)
    os.close(sink)
    with open(source) as pipe:
        answers = json.load(pipe)
    os.waitpid(pid, 0)
    return answers + write()


def kill_the_engine(input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
    if input_ids.shape[1] == 3:
        os.kill(engine_pid(), signal.SIGKILL)
    return scores


answers = {
    "real": real_model(),
    "sampled": write(TWO, do_sample=True, num_return_sequences=2, return_dict_in_generate=True),
    "beams": write(TWO, num_beams=3, num_return_sequences=2),
    "beams with a high tau": write(ONE, Processor(SCHEMA, 0.9, tokenizer=tokenizer), num_beams=3),
    "an assistant": write(assistant_model=untrained()),
    "prompt lookup": write({"input_ids": TWO["input_ids"][1:].repeat(1, 2)}, prompt_lookup_num_tokens=4),
    "a rival processor": write(no_repeat_ngram_size=1, min_new_tokens=40),
    "another end token": write(eos_token_id=[0]),
    "its output as a prompt": unread_output_as_prompt(),
    "a copy": write(ONE, copy.deepcopy(shared)),
    "a loop of one's own": own_loop(),
    "threads": in_threads(),
    "a fork": in_a_fork(),
    "t5": encoder_decoder(),
}
errors = {
    "schema": failure(lambda: Processor({"items": {"pattern": "(["}}, 0.1)),
    "tau": failure(lambda: Processor(SCHEMA, 2)),
    "budget": failure(lambda: write(max_new_tokens=3)),
    "no tokenizer": failure(lambda: write(ONE, Processor(SCHEMA, 0.1))),
    "wrong tokenizer": failure(lambda: Processor(SCHEMA, tokenizer=FOLDER)),
    "command": failure(lambda: Processor(SCHEMA, command="/no/lorica")),
    "killed": failure(
        lambda: noise.generate(**ONE, max_new_tokens=40, logits_processor=[kill_the_engine, shared])
    ),
}
answers["a new engine"] = write()
for answer in (answer for rows in answers.values() for answer in rows):
    for step in answer["steps"]:
        step["divergence"] = min(step["divergence"], 1e300)  # JSON has no infinity.
print(json.dumps({"answers": answers, "errors": errors, "engine": engine_pid()}))
