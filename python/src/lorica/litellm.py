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

# LiteLLM's state for one call, which it passes to each hook. It holds API keys, so it is never sent on.
Details: TypeAlias = MutableMapping[str, Any]

_CALL_KEY = "lorica_call"
_ITERATIONS_MAX = 32
_PRICED_TIERS = ("fast", "ultrafast", "priority", "flex")
_log = logging.getLogger("lorica")


class _CallHolder:
    """Stored in a call's details, and reports an unknown outcome when it is garbage-collected with them.

    This is needed because LiteLLM has no hook for a dropped stream or a cancelled task.
    """

    def __init__(self, call: Call) -> None:
        self.call = call
        dropped = {"ok": None, "result": {"error": "the call was dropped before it ended"}}
        weakref.finalize(self, call.end, dropped).atexit = False

    def __deepcopy__(self, memo: object) -> "_CallHolder":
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
        """Runs before each async call, which includes all of the proxy's. An exception stops the call."""
        if logged := kwargs.get("litellm_logging_obj"):
            model = _without_provider(str(kwargs.get("model") or logged.model))
            call = self._begin(logged.model_call_details, model, kwargs.get("messages") or logged.messages)
            await asyncio.wrap_future(call.verdict)

    def log_pre_api_call(self, model: str, messages: object, kwargs: Details) -> None:
        """The only hook before a sync call. LiteLLM ignores an `Exception` here, hence `CallStopped`."""
        try:
            self._begin(kwargs, model, messages).verdict.result()
        except Exception as error:
            raise CallStopped(str(error)) from error

    async def async_post_call_success_deployment_hook(
        self, request_data: Mapping[str, Any], response: object, call_type: object
    ) -> None:
        """Used as well as the log events, because it runs before the caller gets the response."""
        if logged := request_data.get("litellm_logging_obj"):
            await _wait_async(self._end(logged.model_call_details, response))

    async def async_post_call_failure_deployment_hook(
        self, request_data: Mapping[str, Any], exception: Exception, *_: object, **__: object
    ) -> None:
        """Used as well as the log events, because it runs for each of a router's attempts."""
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
        """Proposes a call once, though several hooks may announce it. If it has ended, this is a retry."""
        holder: _CallHolder | None = details.get(_CALL_KEY)
        if holder is None or holder.call.has_ended:
            proposal = {"type": "model", "model": str(model or "unknown"), "prompt": prompt}
            holder = details[_CALL_KEY] = _CallHolder(self._propose(proposal))
        return holder.call

    def _end(self, details: Details, answer: object) -> Future[None]:
        if _CALL_KEY not in details:  # It was never sent: the cache answered, or LiteLLM found it malformed.
            self._begin(details, details.get("model"), details.get("messages"))
        call: Call = details[_CALL_KEY].call
        return call.end(_outcome_of(details, answer))


def _outcome_of(details: Details, answer: object) -> Message:
    """Leaves out an error's text, which can quote an API key, and the response's text, which is private."""
    if isinstance(answer, BaseException):
        return {"ok": False, "result": {"error": type(answer).__name__, "status": _at(answer, "status_code")}}
    if details.get("cache_hit"):
        return {"ok": True, "result": {"cached": True}}
    response = answer if _at(answer, "usage") else _at(answer, "response")
    return {"ok": True, **({"usage": _usage_of(response)} if _at(response, "usage") else {})}


def _usage_of(response: object) -> dict[str, object]:
    """Reads what a response used, including whatever has a price of its own."""
    usage = _at(response, "usage")
    tier = _at(usage, "speed") or _at(response, "service_tier")
    searches = _at(usage, "server_tool_use", "web_search_requests") or _at(
        usage, "prompt_tokens_details", "web_search_requests"
    )
    searched = [
        item
        for item in _items(_at(response, "output"))
        if _at(item, "type") == "web_search_call" and _at(item, "action", "type") in ("search", None)
    ]
    iterations = [
        {**_tokens_of(each), **({"model": str(_at(each, "model"))[:200]} if _at(each, "model") else {})}
        for each in _items(_at(usage, "iterations"))[:_ITERATIONS_MAX]
    ]
    extras = {
        "audioInput": _count(_at(usage, "prompt_tokens_details", "audio_tokens")),
        "audioOutput": _count(_at(usage, "completion_tokens_details", "audio_tokens")),
        "searches": _count(searches) or len(searched),
        "tier": tier if tier in _PRICED_TIERS else None,
        "iterations": iterations if len(iterations) > 1 else None,
    }
    return {**_tokens_of(usage), **{name: value for name, value in extras.items() if value}}


def _tokens_of(usage: object) -> dict[str, int]:
    """Reads token counts. Chat and embeddings name the fields differently from Responses and Anthropic."""
    split = _at(usage, "prompt_tokens_details") or _at(usage, "input_tokens_details")
    read = _count(_at(split, "cached_tokens") or _at(usage, "cache_read_input_tokens"))
    written = _count(
        _at(split, "cache_write_tokens")
        or _at(split, "cache_creation_tokens")
        or _at(usage, "cache_creation_input_tokens")
    )
    by_lifetime = _at(split, "cache_creation_token_details") or _at(usage, "cache_creation")
    for_hour = _count(_at(by_lifetime, "ephemeral_1h_input_tokens"))
    cached_extra = 0 if split else read + written  # Anthropic's `input_tokens` excludes cached tokens.
    return {
        "input": _count(_at(usage, "prompt_tokens")) or _count(_at(usage, "input_tokens")) + cached_extra,
        "output": _count(_at(usage, "completion_tokens") or _at(usage, "output_tokens")),
        "cacheRead": read,
        "cacheWrite": written,
        **({"cacheWriteHour": for_hour} if for_hour else {}),
    }


def _items(value: object) -> list[object]:
    return value if isinstance(value, list) else []


def _at(value: object, *names: str) -> object:
    for name in names:
        value = value.get(name) if isinstance(value, Mapping) else getattr(value, name, None)
    return value


def _count(tokens: object) -> int:
    return max(0, tokens) if isinstance(tokens, int) else 0


def _without_provider(model: str) -> str:
    """Strips the provider prefix, as LiteLLM does for sync calls, so that one price matches both kinds."""
    provider, _, rest = model.partition("/")
    return rest if rest and provider in litellm.provider_list else model


def _wait(sealed: Future[None]) -> None:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        sealed.exception()
    sealed.add_done_callback(_log_failure)


async def _wait_async(sealed: Future[None]) -> None:
    try:
        await asyncio.wrap_future(sealed)
    except LoricaError:
        _log_failure(sealed)


def _log_failure(sealed: Future[None]) -> None:
    if error := sealed.exception():
        _log.error("Lorica could not seal a call's outcome: %s", error)


def _reset_logging_pool() -> None:
    """Resets LiteLLM's logging pool after a fork, where it would wait for threads that no longer exist."""
    ThreadPoolExecutor.__init__(executor, MAX_THREADS)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_logging_pool)
