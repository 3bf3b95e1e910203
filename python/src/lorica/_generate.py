"""Finds the model and its settings in the stack frame of the `generate` call that is running.

This is needed because transformers passes a logits processor only tokens and scores.
"""

import functools
import inspect
from dataclasses import dataclass
from typing import Any

from transformers import AutoTokenizer

from ._errors import LoricaError


@dataclass(frozen=True)
class GenerateCall:
    model: Any
    config: Any  # Each call has its own copy, so its identity also distinguishes one call from the next.


def find_generate() -> GenerateCall | None:
    """Returns the outermost `generate` call, because an assistant model's runs inside the main one."""
    found = None
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if (
            frame.f_code.co_name == "generate"
            and frame.f_globals["__name__"] == "transformers.generation.utils"
        ):
            names = frame.f_locals
            if names.get("generation_config") is not None:
                found = GenerateCall(names["self"], names["generation_config"])
    return found


def tokenizer_for(call: GenerateCall | None) -> Any:
    source = call and call.model.name_or_path
    if not source:
        raise LoricaError("the model's tokenizer is not known here; pass it as `tokenizer`")
    try:
        return _load_tokenizer(source)
    except Exception as error:
        raise LoricaError(f"no tokenizer was found with {source}; pass it as `tokenizer`") from error


@functools.lru_cache(maxsize=4)
def _load_tokenizer(source: str) -> Any:
    tokenizer = AutoTokenizer.from_pretrained(source, local_files_only=True, trust_remote_code=False)
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise FileNotFoundError(source)  # With no tokenizer files, transformers returns an empty one.
    return tokenizer
