"""Usage: schema_rivals.py ENGINE JOB FIRST. Prints a line of JSON for each schema, as schema-subject.mjs does."""

import base64
import json
import sys
from collections.abc import Callable
from time import perf_counter
from typing import Any

# Computes the mask, then takes the token if the mask allows it.
Step = Callable[[int], bool]
# From a schema's text to a function that starts an output.
Compiler = Callable[[str], Callable[[], Step]]


def with_llguidance(tokens: list[bytes], eos: int, splitter: str) -> Compiler:
    import numpy
    from llguidance import LLMatcher, LLTokenizer

    ranks = {token: rank for rank, token in enumerate(tokens) if token}
    tokenizer = LLTokenizer.from_tiktoken(
        encoder=ranks, special_tokens={"<|end|>": eos}, pattern=splitter, eos_token=eos, n_vocab=len(tokens)
    )

    mask = numpy.zeros((len(tokens) + 31) // 32, dtype=numpy.uint32)
    address, size, words = mask.ctypes.data, mask.nbytes, memoryview(mask)

    def compile_schema(schema: str) -> Callable[[], Step]:
        first = LLMatcher(tokenizer, LLMatcher.grammar_from_json_schema(schema), log_level=0)
        if first.is_error():
            raise ValueError(first.get_error())

        def start() -> Step:
            matcher = first.deep_copy()

            def step(token: int) -> bool:
                matcher.unsafe_compute_mask_ptr(address, size)
                return bool(words[token >> 5] >> (token & 31) & 1) and matcher.consume_token(token)

            return step

        return start

    return compile_schema


def with_xgrammar(tokens: list[bytes], eos: int, _splitter: str) -> Compiler:
    import xgrammar

    information = xgrammar.TokenizerInfo(tokens, xgrammar.VocabType.RAW, stop_token_ids=[eos])
    compiler = xgrammar.GrammarCompiler(information, max_threads=1)
    mask = xgrammar.allocate_token_bitmask(1, len(tokens))
    words = memoryview(mask.numpy()[0])

    def compile_schema(schema: str) -> Callable[[], Step]:
        grammar = compiler.compile_json_schema(schema, any_whitespace=True, strict_mode=False)

        def start() -> Step:
            matcher = xgrammar.GrammarMatcher(grammar)

            def step(token: int) -> bool:
                matcher.fill_next_token_bitmask(mask)
                return bool(words[token >> 5] >> (token & 31) & 1) and matcher.accept_token(token)

            return step

        return start

    return compile_schema


def measure(compile_schema: Compiler, case: dict[str, Any], eos: int) -> dict[str, Any]:
    began = perf_counter()
    try:
        start = compile_schema(case["schema"])
    except (ValueError, RuntimeError):
        return {}
    compile_ms = (perf_counter() - began) * 1e3
    steps: list[list[float]] = []
    admitted: list[bool] = []
    for instance in case["instances"]:
        step = start()
        steps.append([])
        for token in [*instance["tokens"], eos]:
            began = perf_counter()
            is_allowed = step(token)
            steps[-1].append((perf_counter() - began) * 1e6)
            if not is_allowed:
                break
        admitted.append(is_allowed)
    return {"compileMs": compile_ms, "steps": steps, "admitted": admitted}


def main(engine: str, path: str, first: str) -> None:
    with open(path, encoding="utf-8") as file:
        job = json.load(file)
    prepare = {"llguidance": with_llguidance, "xgrammar": with_xgrammar}[engine]
    compile_schema = prepare(
        [base64.b64decode(token) for token in job["tokens"]], job["eos"], job["splitter"]
    )
    print("ready", flush=True)
    for case in job["cases"][int(first) :]:
        print(json.dumps(measure(compile_schema, case, job["eos"])), flush=True)


main(*sys.argv[1:])
