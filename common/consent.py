"""The one gate for running users' code and for losing their data. Only a person can open it, and never a file.

A person consents on the command line or in a Python argument. Every file of settings, whatever its format, is checked
by `settings.validate`, which passes it through `check_file`, with no consent unless the caller holds some.
The gate knows a setting by the end of its key, at any depth and however it is quoted, so it needs no knowledge of the
format. And code gets in only by `run_code` and `read_code`, which take no key or value that `check_file` would
have let by.
"""

import os
import re
import runpy  # noqa: TID251
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ssdtwin.common.errors import InputError

CODE_KEYS = ("ftl.gc", "ftl.policy")
DATA_LOSS_KEYS = ("destroy_data",)
PROGRAM_COMMAND = "exec"
_ALLOW_CODE = "if you have read and trust it, add --allow-code (in Python, allow_code=True)"

# No built-in choice has one of these. A backslash counts, since text can be parsed again and an escape hide the others.
_PATH_MARK = re.compile(r"[.:/\\]")


def _leaves(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    pending = [(key, value)]
    while pending:
        key, value = pending.pop()
        if isinstance(value, Mapping):
            pending += [(f"{key}.{name}" if key else str(name), item) for name, item in value.items()]
        elif isinstance(value, list | tuple):
            pending += [(key, item) for item in value]
        else:
            yield key, value


def _is_one_of(key: str, names: Iterable[str]) -> bool:
    """An option may also be spelt as its flag."""
    spelt = "." + ".".join(part.lstrip("-") for part in key.replace("_", "-").split("."))
    return any(spelt.endswith("." + name.replace("_", "-")) for name in names)


def _names_code(key: str, value: Any) -> bool:
    return isinstance(value, str) and _is_one_of(key, CODE_KEYS) and bool(_PATH_MARK.search(value))


@dataclass(frozen=True)
class Consent:
    """What a person allows one file to do. `targets` are the places that its data loss would overwrite."""

    allow_code: bool = False
    destroy_data: bool = False
    targets: tuple[str, ...] = ()


def check_file(values: Mapping[str, Any], source: str, given: Consent | None) -> None:
    """`given` is None for a kind of file that no flag can allow anything."""
    for key, value in _leaves("", values):
        if _names_code(key, value) and not (given and given.allow_code):
            form = "FILE" if key.endswith("policy") else "FILE.py:NAME"
            remedy = _ALLOW_CODE if given else f"if you trust it, remove that key and give --set {key}={form}"
            raise InputError(f"{source}: {key}: names the code {value!r}, and a file alone runs no code; {remedy}")
        if _is_one_of(key, ["command"]) and value == PROGRAM_COMMAND and not (given and given.allow_code):
            remedy = _ALLOW_CODE if given else "remove that key"
            raise InputError(f"{source}: {key}: exec runs any program, and a file alone runs no code; {remedy}")
        if _is_one_of(key, DATA_LOSS_KEYS) and value is not False and not (given and given.destroy_data):
            raise data_loss_refusal(f"{source}: {key}", given)


def data_loss_refusal(place: str, given: Consent | None) -> InputError:
    """It names every target, since the flag that it suggests would overwrite them all."""
    flag = "if you can lose all that is there, add --destroy-data (in Python, destroy_data=True)"
    targets = ", ".join(given.targets if given else ()) or "its target"
    remedy = flag if given else "remove that key"
    return InputError(f"{place}: would overwrite {targets}, and a file cannot allow that; {remedy}")


def _assert_gated(key: str, file: str) -> None:
    assert _names_code(key, file), f"add {key} to CODE_KEYS, so that no file can set it"


def run_code(key: str, file: str) -> dict[str, Any]:
    """All that a Python file defines, where it was given for `key`."""
    _assert_gated(key, file)
    return runpy.run_path(file)


def read_code(key: str, file: str) -> str:
    """The text of a C file that was given for `key`, and is to be compiled."""
    from ssdtwin.common.settings import read_small_file

    _assert_gated(key, file)
    return read_small_file(Path(file), "a policy")


def library_symbol(library: Path, name: str) -> int:
    """Loads what was compiled from the text of `read_code`, and gives the address of one of its objects."""
    import ctypes

    return ctypes.addressof(ctypes.c_char.in_dll(ctypes.CDLL(str(library)), name))


def refuse_files_named_as_flags(words: Iterable[str]) -> None:
    """The shell turns `*` into the names of files, so one called --destroy-data would count as typed."""
    for word in words:
        if re.match(r"--\w", word) and os.path.lexists(word):
            raise InputError(
                f"{word}: is an option and also a file in {Path.cwd()}, so a * may have put it here; rename that file"
            )
