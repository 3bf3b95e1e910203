"""Finds the `lorica` command, which the clients start as a subprocess."""

import os
import shutil
from typing import TypeAlias

from ._errors import LoricaError

Path: TypeAlias = str | os.PathLike[str]


def find_command(command: Path) -> str:
    program = shutil.which(command)
    if program is None:
        raise LoricaError(
            f"the command {os.fspath(command)!r} was not found; "
            "install Lorica and put `lorica` on the PATH, or pass its path as `command`"
        )
    return os.path.abspath(program)
