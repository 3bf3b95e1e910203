"""A logits processor for Hugging Face transformers. The masks and τ are computed by `lorica logits`."""

import json
import math
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from transformers import LogitsProcessor

from ._command import Path, find_command
from ._engine import Engine, EngineObject
from ._errors import LoricaError
from ._generate import find_generate, tokenizer_for

__all__ = ["Answer", "SchemaSandboxLogitsProcessor", "StepReport"]

# Loading a tokenizer takes far longer than compiling a schema, so each is sent to an engine only once.
_tokenizers: weakref.WeakKeyDictionary[Any, dict[object, EngineObject]] = weakref.WeakKeyDictionary()


@dataclass(frozen=True)
class StepReport:
    """What one step did to the model's distribution.

    `kept_mass` is Z, the probability of the tokens that were kept, and `divergence` is -log Z.
    """

    kept_mass: float
    divergence: float
    entropy: float
    was_first_choice_masked: bool
    was_best_below_tau: bool


@dataclass(frozen=True)
class Answer:
    """One row's output, without the tokenizer's clean-up. If it is complete, it matches the schema."""

    text: str
    is_complete: bool
    steps: list[StepReport]


class SchemaSandboxLogitsProcessor(LogitsProcessor):  # type: ignore[misc]
    """Masks tokens so that each row matches `schema`.

    It also drops tokens whose probability among the allowed ones is under `tau`. If `tokenizer`, `eos`
    or `max_tokens` is omitted, it is taken from the model and the running `generate` call. A processor
    can serve only one `generate` call at a time.
    """

    supports_continuous_batching = False

    def __init__(
        self,
        schema: Mapping[str, Any] | bool | str | bytes,
        tau: float = 0.0,
        *,
        tokenizer: Any = None,
        max_tokens: int | None = None,
        eos: int | str | Sequence[int | str] | None = None,
        whitespace: int | None = None,
        decimal_multiples: bool | None = None,
        command: Path = "lorica",
    ) -> None:
        text = schema if isinstance(schema, str | bytes) else json.dumps(schema, allow_nan=False)
        self._schema = text.encode() if isinstance(text, str) else text
        self._options = {"tau": float(tau), "whitespace": whitespace, "decimalMultiples": decimal_multiples}
        self._tokenizer = tokenizer
        self._max_tokens = max_tokens
        self._eos = eos
        self._program = find_command(command)
        self._call_config: Any = None
        self._budget = max_tokens
        self._compile(tokenizer, eos)  # A bad schema fails here, before any model runs.

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        call = find_generate()
        config = call and call.config
        is_first = config is not self._call_config
        if is_first or self._vocabulary is None:
            eos = config.eos_token_id if config and self._eos is None else self._eos
            self._compile(tokenizer_for(call) if self._tokenizer is None else self._tokenizer, eos)
            room = config.max_length - input_ids.shape[-1] if config and config.max_length else None
            self._budget = min((limit for limit in (room, self._max_tokens) if limit), default=None)
            self._call_config = config

        logits = scores.detach().to("cpu", torch.float32).contiguous().numpy()
        request = {"type": "step", "rows": input_ids.tolist(), "isFirst": is_first, "maxTokens": self._budget}
        _, data = self._compiled.ask(request, logits.data.cast("B"))
        return torch.frombuffer(data, dtype=torch.float32).view(scores.shape).to(scores)

    def answers(self, output: Any) -> list[Answer]:
        """Returns the text and step reports for each row of `output`, the last `generate` call's result."""
        rows = torch.as_tensor(getattr(output, "sequences", output)).tolist()
        reply, _ = self._compiled.ask({"type": "answers", "rows": rows})
        return [
            Answer(answer["text"], answer["isComplete"], [_report(step) for step in answer["steps"]])
            for answer in reply["answers"]
        ]

    def __deepcopy__(self, memo: object) -> "SchemaSandboxLogitsProcessor":
        return self  # Its state is in the engine's process, and cannot be copied.

    def _compile(self, tokenizer: Any, eos: object) -> None:
        engine = Engine.shared(self._program)
        vocabulary = None if tokenizer is None else _upload_tokenizer(engine, tokenizer, eos)
        if vocabulary is None or vocabulary is not getattr(self, "_vocabulary", None):
            request = {
                "type": "schema",
                "tokenizer": vocabulary and vocabulary.id,
                "maxTokens": self._max_tokens,
            }
            self._compiled = EngineObject(engine, request | self._options, self._schema)
            self._vocabulary = vocabulary


def _upload_tokenizer(engine: Engine, tokenizer: Any, eos: object) -> EngineObject:
    backend = getattr(tokenizer, "backend_tokenizer", None)
    if backend is None:
        raise LoricaError(f"{type(tokenizer).__name__} has no tokenizer.json; pass one from `AutoTokenizer`")
    eos = tokenizer.eos_token_id if eos is None else eos
    ends = tuple(eos) if isinstance(eos, list | tuple) else (eos,)
    known = _tokenizers.setdefault(tokenizer, {})
    key = (engine, ends, len(tokenizer))  # Tokens may have been added since.
    if key not in known:
        known[key] = EngineObject(engine, {"type": "tokenizer", "eos": ends}, backend.to_str().encode())
    return known[key]


def _report(step: Mapping[str, Any]) -> StepReport:
    divergence = math.inf if step["divergence"] is None else step["divergence"]  # JSON has no infinity.
    return StepReport(
        step["keptMass"], divergence, step["entropy"], step["wasFirstChoiceMasked"], step["wasBestBelowTau"]
    )
