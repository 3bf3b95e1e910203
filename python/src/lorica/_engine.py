"""The client for a `lorica logits` subprocess. One such process serves all of a program's processors."""

import atexit
import itertools
import json
import os
import struct
import subprocess
import threading
import weakref
from collections import deque
from typing import Any

from ._errors import LoricaError, SchemaError

_PREFIX = struct.Struct("<II")  # The lengths of a frame's JSON head and of its body.
_engines: dict[tuple[int, str], "Engine"] = {}


class Engine:
    """A thread-safe connection to `lorica logits`. That process stores nothing, so closing just kills it."""

    def __init__(self, program: str) -> None:
        self.is_open = True
        self.forgotten: deque[int] = deque()  # Ids to free. Finalizers add to it, so it must not need a lock.
        self.ids = itertools.count(1)
        self._program = program
        self._pid = os.getpid()
        self._lock = threading.Lock()
        self._child: subprocess.Popen[bytes] | None = None

    @staticmethod
    def shared(program: str) -> "Engine":
        """Returns this process's engine. A new one is made after a failure, and after a fork."""
        key = (os.getpid(), program)
        known = _engines.get(key)
        if known and (not known.is_open or (known._child and known._child.poll() is not None)):
            known.close()
            _engines.pop(key, None)
        return _engines.setdefault(key, Engine(program))

    def ask(
        self, request: dict[str, Any], body: bytes | memoryview = b""
    ) -> tuple[dict[str, Any], bytearray]:
        if self._pid != os.getpid():
            raise LoricaError("this generation began before a fork; start a new one")
        with self._lock:
            if not self.is_open:
                raise LoricaError("`lorica logits` has ended")
            forget = [self.forgotten.popleft() for _ in range(len(self.forgotten))]
            given = {key: value for key, value in request.items() if value is not None}
            head = json.dumps(given | {"forget": forget}, allow_nan=False).encode()
            try:
                reply, data = self._exchange(head, body)
            except BaseException as error:
                self.close()  # Also after a Ctrl-C, because half a frame may be left in a pipe.
                if isinstance(error, OSError | EOFError):
                    raise LoricaError(f"`lorica logits` failed: {error}") from error
                raise
        if "error" in reply:
            raise SchemaError(**reply["error"])
        return reply, data

    def close(self) -> None:
        self.is_open = False
        if self._child:
            self._child.kill()
            with self._child:  # Closes the pipes, and waits.
                pass

    def _exchange(self, head: bytes, body: bytes | memoryview) -> tuple[dict[str, Any], bytearray]:
        # It gets its own session, so that it survives a Ctrl-C that the program handles. The pipes are
        # unbuffered, so that a forked process never inherits half a frame.
        self._child = self._child or subprocess.Popen(
            [self._program, "logits"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
        )
        assert self._child.stdin
        for part in (_PREFIX.pack(len(head), len(body)) + head, body):
            rest = memoryview(part)
            while rest:
                rest = rest[self._child.stdin.write(rest) :]
        head_size, body_size = _PREFIX.unpack(self._read(_PREFIX.size))
        return json.loads(self._read(head_size)), self._read(body_size)

    def _read(self, size: int) -> bytearray:
        pipe: Any = self._child and self._child.stdout
        data = bytearray(size)
        rest = memoryview(data)
        while rest:
            if not (count := pipe.readinto(rest)):
                raise EOFError("it ended before it answered")
            rest = rest[count:]
        return data


class EngineObject:
    """A tokenizer or schema that is stored in the engine. It is freed when this object is collected."""

    def __init__(self, engine: Engine, request: dict[str, Any], body: bytes) -> None:
        self.engine = engine
        self.id = next(engine.ids)
        self.ask(request, body)
        weakref.finalize(self, engine.forgotten.append, self.id)

    def ask(
        self, request: dict[str, Any], body: bytes | memoryview = b""
    ) -> tuple[dict[str, Any], bytearray]:
        return self.engine.ask(request | {"id": self.id}, body)


@atexit.register
def _close_all() -> None:
    for (pid, _), engine in list(_engines.items()):
        if pid == os.getpid():
            engine.close()
