"""The client for a `lorica uplink` subprocess. docs/reference/uplink.md describes the protocol."""

import atexit
import contextlib
import dataclasses
import hashlib
import itertools
import json
import os
import subprocess
import threading
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, TypeAlias

from ._errors import CallRefused, LoricaError

Message: TypeAlias = dict[str, Any]

_ENVELOPE_BYTES = 1024
_EXIT_SECONDS_MAX = 30
_uplinks: set["Uplink"] = set()
# Blocks a fork while a subprocess is starting. The child would inherit pipes that it could not find to close.
_starting = threading.Lock()


class Uplink:
    """Safe to use from any thread or finalizer, because `ask` only queues. Two background threads do I/O."""

    def __init__(self, command: Sequence[str], cwd: str | None, env: Mapping[str, str]) -> None:
        self.is_open = True
        self._ids = itertools.count(1)
        self._outbox: SimpleQueue[Message | None] = SimpleQueue()
        self._waiting: dict[int, Future[Message]] = {}
        self._unreported: set[str] = set()
        self._greeted = threading.Event()
        self._limit = 0
        self._close_reason = "the connection to the warden is closed"
        self._is_exiting = False
        self._child: subprocess.Popen[bytes] | None = None
        self._reader = threading.Thread(
            target=self._run, args=(command, cwd, env), name="lorica", daemon=True
        )
        _uplinks.add(self)
        self._reader.start()

    def ask(self, request: Message) -> Future[Message]:
        """Queues a request. The future of its reply may fail with `CallRefused` or `LoricaError`."""
        reply: Future[Message] = Future()
        reply.set_running_or_notify_cancel()  # So that cancelling a task does not cancel the reply.
        number = next(self._ids)
        self._waiting[number] = reply
        self._outbox.put({**request, "id": number})
        if not self.is_open:
            self._fail(number, self._close_reason)
        return reply

    def report(self, call: str, outcome: Message) -> Future[Message]:
        sealed = self.ask({"type": "result", "call": call, **outcome})
        self._unreported.discard(call)
        if self._is_exiting and threading.current_thread() is threading.main_thread():
            self.flush_at_exit()
        return sealed

    def close(self) -> None:
        """Returns once the run is closed."""
        self._outbox.put(None)
        self._reader.join(_EXIT_SECONDS_MAX)

    def flush_at_exit(self) -> None:
        """Waits for pending replies, and closes the run unless a call still has no outcome.

        The library's own exit handler may run later and report that outcome.
        """
        self._is_exiting = True
        for reply in list(self._waiting.values()):
            with contextlib.suppress(Exception):
                reply.result(_EXIT_SECONDS_MAX)
        if not self._unreported:
            self.close()

    def disown(self) -> None:
        """Closes the pipes in a forked child. The parent's run could not end while the child held them."""
        self.is_open = False
        self._waiting.clear()
        for pipe in (self._child.stdin, self._child.stdout) if self._child else ():
            if pipe:
                pipe.close()

    def _run(self, command: Sequence[str], cwd: str | None, env: Mapping[str, str]) -> None:
        try:
            # It gets its own session, so that it survives a Ctrl-C that the program handles. The pipes are
            # unbuffered, so that a forked process never inherits a held buffer lock.
            with _starting:
                self._child = child = subprocess.Popen(
                    command,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    bufsize=0,
                    cwd=cwd,
                    env=env,
                    start_new_session=True,
                )
            assert child.stdin and child.stdout
            threading.Thread(target=self._write, args=(child.stdin,), name="lorica", daemon=True).start()
            rest = b""
            while chunk := child.stdout.read(1 << 16):
                *lines, rest = (rest + chunk).split(b"\n")
                for line in lines:
                    self._handle_message(json.loads(line))
        except (OSError, ValueError) as error:
            self._close_reason = f"`lorica uplink` failed: {error}"
        finally:
            self._end()

    def _end(self) -> None:
        self.is_open = False
        self._outbox.put(None)
        self._greeted.set()
        for number in list(self._waiting):
            self._fail(number, self._close_reason)
        if self._child and self._child.stdout:
            self._child.stdout.close()
            self._child.wait()
        _uplinks.discard(self)

    def _handle_message(self, message: Message) -> None:
        kind = message.get("type")
        if kind == "hello":
            self._limit = message["limit"]
            self._greeted.set()
        elif kind == "challenge":
            bound = f"{message['nonce']}:{os.environ.get('LORICA_POLICY', '')}"
            answer = hashlib.sha256(bound.encode()).hexdigest()
            self._outbox.put({"type": "heartbeat", "nonce": message["nonce"], "answer": answer})
        elif kind == "error" and "id" not in message:
            self._close_reason = message["message"]
        elif kind == "error":
            self._fail(message["id"], message["message"])
        elif kind == "reply" and (reply := self._waiting.get(message["id"])):
            if message.get("allowed") is False:
                reply.set_exception(CallRefused(message["message"]))
            else:
                if message.get("allowed") and "text" not in message:
                    self._unreported.add(message["call"])
                reply.set_result(message)
            del self._waiting[message["id"]]

    def _write(self, pipe: Any) -> None:
        self._greeted.wait()
        # A broken pipe is ignored here. The reader sees its pipe close too, and fails all pending requests.
        with contextlib.suppress(OSError), pipe:
            while (message := self._outbox.get()) is not None and self.is_open:
                try:
                    line = memoryview(self._encode(message))
                except Exception as error:
                    self._fail(message["id"], f"this call cannot be put to the gate: {error}")
                    continue
                while line:
                    line = line[pipe.write(line) :]

    def _encode(self, message: Message) -> bytes:
        for field in ("prompt", "result"):
            if field in message:
                message[field] = self._sendable(message[field])
        line = f"{_to_json(message)}\n".encode()
        if len(line) > self._limit:
            raise ValueError(f"a message holds at most {self._limit} bytes")
        return line

    def _sendable(self, value: object) -> object:
        """Replaces a prompt or result that cannot be sent with a placeholder, so the call is still recorded.

        This is safe because no verdict depends on the exact value.
        """
        try:
            size = len(_to_json(value))
        except Exception as error:
            return f"[a value that is not JSON: {type(error).__name__}]"
        return value if size < self._limit - _ENVELOPE_BYTES else f"[a value of {size} bytes]"

    def _fail(self, number: int, why: str) -> None:
        if reply := self._waiting.pop(number, None):
            reply.set_exception(LoricaError(why))


def _to_json(value: object) -> str:
    return json.dumps(value, default=_to_json_value, allow_nan=False, separators=(",", ":"))


def _to_json_value(value: object) -> object:
    """Converts a value to JSON types. Rules must see a collection's members, which `str` may abridge."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset | deque):
        return list(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    dump: Callable[[], object] | None = getattr(value, "model_dump", None) or getattr(value, "tolist", None)
    return dump() if dump else str(value)


@atexit.register
def _flush_all_at_exit() -> None:
    for uplink in list(_uplinks):
        uplink.flush_at_exit()


def _disown_all() -> None:
    _starting.release()
    while _uplinks:
        _uplinks.pop().disown()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_starting.acquire, after_in_parent=_starting.release, after_in_child=_disown_all
    )
