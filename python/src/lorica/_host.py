"""What every host's client offers: the gate for its tools, and the memory."""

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

# Left out, it means all sessions. None does not, so that a user's id that is missing is refused.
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
        """Only the first outcome counts. It may come before the verdict, and is dropped if that refuses."""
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
    """Starts `lorica uplink` when first used, again if that ends, and anew in a forked process."""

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
            self._reach()  # Under `lorica run`, heartbeats are due from the start.

    @overload
    def tool(
        self, function: Callable[Parameters, Coroutine[Any, Any, Result]]
    ) -> Callable[Parameters, Coroutine[Any, Any, Result | str]]: ...
    @overload
    def tool(self, function: Callable[Parameters, Result]) -> Callable[Parameters, Result | str]: ...
    def tool(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Gates a function under its own name. If refused, it returns the refusal, for the model to read."""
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
                # What came by ** must not stand in for a named argument before the gate.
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
        """Text for a prompt, or "" if nothing fits. With a session, only from what was saved under it."""
        return self._use_memory("recall", {"query": query}, session)

    def remember(self, user: str, assistant: str | None = None, *, session: Session = ...) -> None:
        """Saves what the user said, and the answer."""
        said = {"user": user, "assistant": assistant}
        messages = [{"role": role, "content": content} for role, content in said.items() if content]
        self._use_memory("add", {"messages": messages}, session)

    def close(self) -> None:
        """Ends the run now. Otherwise it ends with the program. A later call opens another."""
        uplink, self._uplink = self._uplink, None
        if uplink:
            uplink.close()

    def _use_memory(self, operation: str, arguments: Message, session: Session) -> str:
        scope = {} if session is ... else {"session": session}
        request = {"type": "memory", "operation": operation, "arguments": arguments | scope}
        return str(self._reach().ask(request).result()["text"])

    def _propose(self, proposal: Message) -> Call:
        return Call(self._reach(), {**proposal, "host": self._name})

    def _reach(self) -> Uplink:
        # A lock for each process: a fork copies one that another thread may hold.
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
