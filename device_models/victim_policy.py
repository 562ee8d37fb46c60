"""Garbage-collection policies that users write in Python."""

import operator
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, SupportsIndex

from ssdtwin.common.consent import run_code
from ssdtwin.common.errors import InputError, option_error, suggest
from ssdtwin.common.native import Callback, ffi

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


@dataclass(frozen=True)
class Candidates:
    """The blocks of one die that garbage collection can choose from, with an element of each array for each block.

    A block has `slots` places for mapping units, of which `valid` hold current data. Its `age` is the number of
    blocks that the die has filled since this one, plus 1.
    """

    die: int
    slots: int
    block: "NDArray[np.int64]"
    valid: "NDArray[np.int64]"
    age: "NDArray[np.int64]"
    erases: "NDArray[np.int64]"


VictimPolicy = Callable[[Candidates], SupportsIndex]
"""Returns the victim's position in the arrays."""


def find_policy(value: object) -> tuple[VictimPolicy | None, Path | None]:
    """The function that a value of `ftl.gc` is or names as FILE.py:NAME, and that file."""
    if callable(value):
        return value, None
    text = os.fspath(value) if isinstance(value, str | os.PathLike) else ""
    file, _, name = text.rpartition(":")
    if text.endswith(".py"):
        raise InputError(f"--set ftl.gc: add the function's name, like {value}:choose", option="--set")
    if not file.endswith(".py"):
        return None, None
    try:
        defined = run_code("ftl.gc", text)
    except Exception as error:
        raise InputError(
            f"--set ftl.gc: cannot load {file}: {type(error).__name__}: {error}", option="--set"
        ) from error
    if not callable(defined.get(name)):
        functions = [key for key, item in defined.items() if callable(item)]
        raise InputError(f"--set ftl.gc: {file} has no function {name!r}; {suggest(name, functions)}", option="--set")
    return defined[name], Path(file)


def policy_callback(policy: VictimPolicy) -> Callback:
    import numpy as np

    def choose(native: Any) -> int:
        arrays = (native.blocks, native.valid, native.ages, native.erases)
        columns = (np.frombuffer(ffi.buffer(array, 4 * native.count), np.uint32).astype(np.int64) for array in arrays)
        try:
            choice = policy(Candidates(native.die, native.slots, *columns))
        except Exception as error:
            raise option_error("ftl.gc", f"the policy raised {type(error).__name__}: {error}") from error
        if (
            isinstance(choice, bool)
            or not isinstance(choice, SupportsIndex)
            or not 0 <= operator.index(choice) < native.count
        ):
            raise option_error(
                "ftl.gc",
                f"the policy returned {choice!r}; return a position in the arrays, from 0 to "
                f"{native.count - 1}, as blocks.valid.argmin() does",
            )
        return operator.index(choice)

    return Callback("victim_chooser", choose, -1)
