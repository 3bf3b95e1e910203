"""Makes every kind of LiteLLM call, each under a model name of its own, and prints what the caller saw.

It is one program because importing LiteLLM takes seconds.
"""

import asyncio
import gc
import json
import multiprocessing
import sys
import time
import weakref
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import litellm
from lorica import CallStopped
from lorica.litellm import LoricaCallback

litellm.suppress_debug_info = True
lorica = LoricaCallback(policy=sys.argv[1])
litellm.callbacks = [lorica]
seen: dict[str, str] = {}
HEADERS = {"extra_headers": {"x-team": "violet-header"}}
STREAM = {"stream": True, "stream_options": {"include_usage": True}}


def chat(model: str, **more: Any) -> dict[str, Any]:
    messages = [{"role": "user", "content": f"hello {model}"}]
    return {"model": f"openai/{model}", "messages": messages, "max_retries": 0, **HEADERS, **more}


def text(model: str, **more: Any) -> dict[str, Any]:
    return {"model": f"openai/{model}", "input": f"hello {model}", **HEADERS, **more}


def failing(name: str, call: Callable[[], object]) -> None:
    try:
        call()
    except (Exception, CallStopped) as error:
        seen[name] = f"{type(error).__name__}: {error}"


async def failing_async(name: str, call: Awaitable[object]) -> None:
    try:
        await call
    except Exception as error:
        seen[name] = f"{type(error).__name__}: {error}"


async def drain(stream: Awaitable[Any]) -> None:
    async for _ in await stream:
        pass


def sync_calls() -> None:
    litellm.completion(**chat("sync"))
    litellm.completion(**chat("sync-unlogged"), **{"no-log": True})
    list(litellm.completion(**chat("sync-stream", **STREAM)))
    litellm.responses(**text("sync-responses"))
    list(litellm.responses(**text("sync-responses-stream", stream=True)))
    litellm.embedding(**text("sync-embedding"))
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: litellm.completion(**chat("threads")), range(16)))
    failing("sync fails", lambda: litellm.completion(**chat("fails")))
    failing("sync breaks", lambda: list(litellm.completion(**chat("breaks", **STREAM))))
    failing("sync refused", lambda: litellm.completion(**chat("unpriced", num_retries=2)))
    failing("sync stream refused", lambda: list(litellm.completion(**chat("unpriced", **STREAM))))
    failing("sync responses refused", lambda: litellm.responses(**text("unpriced")))
    failing("sync embedding refused", lambda: litellm.embedding(**text("unpriced")))
    stream = litellm.completion(**chat("stalls", **STREAM))
    next(stream)
    logged = weakref.ref(stream.logging_obj)
    del stream
    while logged():
        gc.collect()
        time.sleep(0.1)


async def async_calls() -> None:
    await asyncio.gather(*(litellm.acompletion(**chat("tasks")) for _ in range(16)))
    await drain(litellm.acompletion(**chat("async-stream", **STREAM)))
    await litellm.aresponses(**text("async-responses"))
    await drain(litellm.aresponses(**text("async-responses-stream", stream=True)))
    await litellm.aembedding(**text("async-embedding"))
    await failing_async("async fails", litellm.acompletion(**chat("fails")))
    await failing_async("async breaks", drain(litellm.acompletion(**chat("breaks", **STREAM))))
    await failing_async("async refused", litellm.acompletion(**chat("unpriced")))

    stream = await litellm.acompletion(**chat("stalls", **STREAM))
    await anext(stream)
    logged = weakref.ref(stream.logging_obj)
    await failing_async("cancelled", asyncio.wait_for(anext(stream), 0.1))
    del stream
    while logged():
        gc.collect()
        await asyncio.sleep(0.1)

    litellm.cache = litellm.Cache()
    litellm.completion(**chat("async-cached"))
    await litellm.acompletion(**chat("async-cached"))
    litellm.cache = None

    models = ("fails", "async-fallback", "unpriced")
    deployments = [{"model_name": name, "litellm_params": {"model": f"openai/{name}"}} for name in models]
    router = litellm.Router(model_list=deployments, num_retries=0, fallbacks=[{"fails": ["async-fallback"]}])
    await router.acompletion(**chat("") | {"model": "fails"})
    retrying = litellm.Router(model_list=deployments, num_retries=2)
    await failing_async(
        "router refused", retrying.acompletion(model="unpriced", messages=chat("")["messages"])
    )

    await drain(litellm.acompletion(**chat("async-last", **STREAM)))  # The loop ends right after it.


def forked() -> None:
    litellm.completion(**chat("forked"))


sync_calls()
child = multiprocessing.get_context("fork").Process(target=forked)
child.start()
child.join()
asyncio.run(async_calls())
litellm.completion(**chat("sync-last"))  # The program ends right after it.
print(json.dumps(seen))
