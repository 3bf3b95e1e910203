"""What the clients for all libraries share: gated tools, and the agent's memory."""

import asyncio
import functools
import inspect
import os
import re
import threading
from collections.abc import Callable, Coroutine, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from types import EllipsisType
from typing import Any, ParamSpec, TypeAlias, TypeVar, overload

from ._command import Path, find_command
from ._errors import CallRefused
from ._uplink import Message, Uplink

# The default, `...`, means all sessions. None is refused, so a missing user id cannot expose every session.
Session: TypeAlias = str | EllipsisType
Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


class Call:
    """One proposal, from the request for a verdict to its outcome."""

    def __init__(self, uplink: Uplink, proposal: Message) -> None:
        self.verdict = uplink.ask(proposal)
        self._uplink = uplink
        self._ended = threading.Lock()

    @property
    def has_ended(self) -> bool:
        return self._ended.locked()

    def end(self, outcome: Message) -> Future[None]:
        """Reports the outcome, once only. It is sent after the verdict, and dropped if that is a refusal."""
        sealed: Future[None] = Future()
        sealed.set_running_or_notify_cancel()

        def report(verdict: Future[Message]) -> None:
            if verdict.exception():
                sealed.set_result(None)
            else:
                self._uplink.report(verdict.result()["call"], outcome).add_done_callback(finish)

        def finish(reply: Future[Message]) -> None:
            if error := reply.exception():
                sealed.set_exception(error)
            else:
                sealed.set_result(None)

        if self._ended.acquire(blocking=False):
            self.verdict.add_done_callback(report)
        else:
            sealed.set_result(None)
        return sealed


class Host:
    """A client's base class. It starts `lorica uplink` on first use, and again after it exits or a fork."""

    def __init__(
        self,
        name: str,
        *,
        agent: str | None = None,
        home: Path | None = None,
        policy: Path | None = None,
        workspace: Path | None = None,
        command: Path = "lorica",
    ) -> None:
        self._name = name
        self._command = [find_command(command), "uplink", name]
        self._command += [f"--agent={agent}"] if agent else []
        self._command += [f"--policy={os.path.abspath(policy)}"] if policy else []
        self._workspace = os.path.abspath(workspace or ".")
        self._home = {"LORICA_HOME": os.path.abspath(home)} if home else {}
        self._uplink: Uplink | None = None
        self._locks: dict[int, threading.Lock] = {}
        if "LORICA_POLICY" in os.environ:
            self._connect()  # Under `lorica run`, the warden expects heartbeats from the start.

    @overload
    def tool(
        self, function: Callable[Parameters, Coroutine[Any, Any, Result]]
    ) -> Callable[Parameters, Coroutine[Any, Any, Result | str]]: ...
    @overload
    def tool(self, function: Callable[Parameters, Result]) -> Callable[Parameters, Result | str]: ...
    def tool(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Decorates a function so that each call must pass the gate, as a tool with the function's name.

        A refused call does not run, and returns the refusal as text for the model to read.
        """
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError(
                f"{function.__name__} is a generator, which would act after its outcome is sealed"
            )
        signature = inspect.signature(function)
        name = re.sub(r"[^\w.:/-]|^(?=lorica__)", "_", function.__name__, flags=re.ASCII)[:200]

        def propose(args: Sequence[object], kwargs: Mapping[str, object]) -> Call:
            bound = signature.bind(*args, **kwargs)
            bound.apply_defaults()
            arguments: Message = {}
            for key, value in bound.arguments.items():
                is_rest = signature.parameters[key].kind is inspect.Parameter.VAR_KEYWORD
                # A key in **kwargs must not replace a named argument in what the gate sees.
                arguments = {**value, **arguments} if is_rest else {**arguments, key: value}
            return self._propose({"type": "proposal", "tool": name, "arguments": arguments})

        @functools.wraps(function)
        def gated(*args: object, **kwargs: object) -> object:
            call = propose(args, kwargs)
            with _reporting_failure(call):
                if isinstance(refusal := call.verdict.exception(), CallRefused):
                    return str(refusal)
                call.verdict.result()
                result = function(*args, **kwargs)
            call.end({"ok": True, "result": result}).result()
            return result

        @functools.wraps(function)
        async def gated_async(*args: object, **kwargs: object) -> object:
            call = propose(args, kwargs)
            with _reporting_failure(call):
                try:
                    await asyncio.wrap_future(call.verdict)
                except CallRefused as refusal:
                    return str(refusal)
                result = await function(*args, **kwargs)
            await asyncio.wrap_future(call.end({"ok": True, "result": result}))
            return result

        return gated_async if inspect.iscoroutinefunction(function) else gated

    def recall(self, query: str, *, session: Session = ...) -> str:
        """Returns relevant memories as text for a prompt, or "". `session` limits the search to that one."""
        return self._use_memory("recall", {"query": query}, session)

    def remember(self, user: str, assistant: str | None = None, *, session: Session = ...) -> None:
        """Saves the user's message and the assistant's answer as a memory."""
        said = {"user": user, "assistant": assistant}
        messages = [{"role": role, "content": content} for role, content in said.items() if content]
        self._use_memory("add", {"messages": messages}, session)

    def close(self) -> None:
        """Ends the run now, instead of when the program exits. A later call starts a new run."""
        uplink, self._uplink = self._uplink, None
        if uplink:
            uplink.close()

    def _use_memory(self, operation: str, arguments: Message, session: Session) -> str:
        scope = {} if session is ... else {"session": session}
        request = {"type": "memory", "operation": operation, "arguments": arguments | scope}
        return str(self._connect().ask(request).result()["text"])

    def _propose(self, proposal: Message) -> Call:
        return Call(self._connect(), {**proposal, "host": self._name})

    def _connect(self) -> Uplink:
        # Each process has its own lock, because a fork may copy one while another thread holds it.
        with self._locks.setdefault(os.getpid(), threading.Lock()):
            if self._uplink is None or not self._uplink.is_open:
                self._uplink = Uplink(self._command, self._workspace, os.environ | self._home)
            return self._uplink


@contextmanager
def _reporting_failure(call: Call) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        call.end({"ok": False, "result": f"{type(error).__name__}: {error}"})
        raise
