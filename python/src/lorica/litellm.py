"""Puts LiteLLM's calls through Lorica's gate: `litellm.callbacks = [LoricaCallback()]`."""

import asyncio
import logging
import os
import weakref
from collections.abc import Mapping, MutableMapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeAlias

import litellm
from litellm.integrations.custom_logger import CustomLogger
from litellm.litellm_core_utils.thread_pool_executor import MAX_THREADS, executor

from ._command import Path
from ._errors import CallStopped, LoricaError
from ._host import Call, Host
from ._uplink import Message

__all__ = ["LoricaCallback"]

# What LiteLLM keeps of one call, and shows to each hook. It holds keys and headers, so it is never sent.
Details: TypeAlias = MutableMapping[str, Any]

_MARK = "lorica_call"
_log = logging.getLogger("lorica")


class _Mark:
    """Lies in a call's details. No hook tells of a dropped stream or a cancelled task, but this goes with them."""

    def __init__(self, call: Call) -> None:
        self.call = call
        dropped = {"ok": None, "result": {"error": "the call was dropped before it ended"}}
        weakref.finalize(self, call.end, dropped).atexit = False

    def __deepcopy__(self, memo: object) -> "_Mark":
        return self


class LoricaCallback(Host, CustomLogger):  # type: ignore[misc]
    """Seals each call's intent before it goes out, and its outcome after. Make one for the whole program."""

    runs_on_no_log_requests = True

    def __init__(
        self,
        *,
        agent: str | None = None,
        home: Path | None = None,
        policy: Path | None = None,
        workspace: Path | None = None,
        command: Path = "lorica",
    ) -> None:
        CustomLogger.__init__(self)
        Host.__init__(
            self, "litellm", agent=agent, home=home, policy=policy, workspace=workspace, command=command
        )

    async def async_pre_call_deployment_hook(self, kwargs: Mapping[str, Any], call_type: object) -> None:
        """Before an async call, and so before each of the proxy's. What it raises stops the call."""
        if logged := kwargs.get("litellm_logging_obj"):
            model = _without_provider(str(kwargs.get("model") or logged.model))
            call = self._begin(logged.model_call_details, model, kwargs.get("messages") or logged.messages)
            await asyncio.wrap_future(call.verdict)

    def log_pre_api_call(self, model: str, messages: object, kwargs: Details) -> None:
        """The only hook before a sync call. LiteLLM swallows any `Exception` from it, and goes on."""
        try:
            self._begin(kwargs, model, messages).verdict.result()
        except Exception as error:
            raise CallStopped(str(error)) from error

    async def async_post_call_success_deployment_hook(
        self, request_data: Mapping[str, Any], response: object, call_type: object
    ) -> None:
        """Unlike the log events, it comes before the caller has its answer."""
        if logged := request_data.get("litellm_logging_obj"):
            await _wait_async(self._end(logged.model_call_details, response))

    async def async_post_call_failure_deployment_hook(
        self, request_data: Mapping[str, Any], exception: Exception, *_: object, **__: object
    ) -> None:
        """Unlike the log events, it comes for each of a router's attempts."""
        if logged := request_data.get("litellm_logging_obj"):
            await _wait_async(self._end(logged.model_call_details, exception))

    def log_success_event(self, kwargs: Details, response_obj: object, *_: object, **__: object) -> None:
        _wait(self._end(kwargs, response_obj))

    def log_failure_event(self, kwargs: Details, *_: object, **__: object) -> None:
        _wait(self._end(kwargs, kwargs.get("exception") or Exception()))

    async def async_log_success_event(
        self, kwargs: Details, response_obj: object, *_: object, **__: object
    ) -> None:
        await _wait_async(self._end(kwargs, response_obj))

    async def async_log_failure_event(self, kwargs: Details, *_: object, **__: object) -> None:
        await _wait_async(self._end(kwargs, kwargs.get("exception") or Exception()))

    def _begin(self, details: Details, model: object, prompt: object) -> Call:
        """Several hooks may announce one call. One that has ended and is announced again is a retry."""
        mark: _Mark | None = details.get(_MARK)
        if mark is None or mark.call.has_ended:
            proposal = {"type": "model", "model": str(model or "unknown"), "prompt": prompt}
            mark = details[_MARK] = _Mark(self._propose(proposal))
        return mark.call

    def _end(self, details: Details, answer: object) -> Future[None]:
        if _MARK not in details:  # It never went out: the cache answered, or LiteLLM found it malformed.
            self._begin(details, details.get("model"), details.get("messages"))
        call: Call = details[_MARK].call
        return call.end(_outcome_of(details, answer))


def _outcome_of(details: Details, answer: object) -> Message:
    """An error's text stays out, since it can quote a key. So does an answer's, as the prompt's does."""
    if isinstance(answer, BaseException):
        return {"ok": False, "result": {"error": type(answer).__name__, "status": _at(answer, "status_code")}}
    if details.get("cache_hit"):
        return {"ok": True, "result": {"cached": True}}
    usage = _at(answer, "usage") or _at(answer, "response", "usage")
    return {"ok": True, **({"usage": _usage_of(usage)} if usage else {})}


def _usage_of(usage: object) -> dict[str, int]:
    """Chat and embeddings count under one set of names, responses and Anthropic's messages under another."""
    split = _at(usage, "prompt_tokens_details") or _at(usage, "input_tokens_details")
    read = _count(_at(split, "cached_tokens") or _at(usage, "cache_read_input_tokens"))
    written = _count(_at(split, "cache_creation_tokens") or _at(usage, "cache_creation_input_tokens"))
    apart = 0 if split else read + written  # Anthropic's `input_tokens` leaves the cache out.
    return {
        "input": _count(_at(usage, "prompt_tokens")) or _count(_at(usage, "input_tokens")) + apart,
        "output": _count(_at(usage, "completion_tokens") or _at(usage, "output_tokens")),
        "cacheRead": read,
        "cacheWrite": written,
    }


def _at(value: object, *names: str) -> object:
    for name in names:
        value = value.get(name) if isinstance(value, Mapping) else getattr(value, name, None)
    return value


def _count(tokens: object) -> int:
    return max(0, tokens) if isinstance(tokens, int) else 0


def _without_provider(model: str) -> str:
    """As LiteLLM names it by the time of a sync call, so that one price fits both."""
    provider, _, rest = model.partition("/")
    return rest if rest and provider in litellm.provider_list else model


def _wait(sealed: Future[None]) -> None:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        sealed.exception()
    sealed.add_done_callback(_tell_failure)


async def _wait_async(sealed: Future[None]) -> None:
    try:
        await asyncio.wrap_future(sealed)
    except LoricaError:
        _tell_failure(sealed)


def _tell_failure(sealed: Future[None]) -> None:
    if error := sealed.exception():
        _log.error("Lorica could not seal a call's outcome: %s", error)


def _revive_logging() -> None:
    """LiteLLM tells of a sync call's success from a pool, which after a fork waits for threads that are gone."""
    ThreadPoolExecutor.__init__(executor, MAX_THREADS)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_revive_logging)
