"""Calling C: its errors become exceptions, and long calls show progress and stop on Ctrl-C."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import ssdtwin._native as _native
from ssdtwin._native import ffi, lib
from ssdtwin.common.errors import InputError, SsdtwinError

__all__ = ["Callback", "Job", "Progress", "call", "enum_name", "enum_value", "ffi", "lib", "new_struct", "owned"]

Progress = Callable[[str, float], None]
"""Called now and then with what is being done, and the share of it that is finished."""


def no_progress(_stage: str, _share_done: float) -> None:
    """For a caller that gave no `Progress`."""


ResultT = TypeVar("ResultT")

_POLL_S = 0.1


def call(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a C function whose last parameter is an error report."""
    report = ffi.new("error_report *")
    result = function(*arguments, report)
    if report.kind == lib.ERROR_NONE:
        return result
    message = ffi.string(report.message).decode(errors="replace")
    raise InputError(message) if report.kind == lib.ERROR_INPUT else SsdtwinError(message)


@contextmanager
def owned(pointer: Any, close: Callable[[Any], None]) -> Iterator[Any]:
    try:
        yield pointer
    finally:
        close(pointer)


class Callback:
    """A Python function for C to call. If it raises, C is given `failed` instead, and stops."""

    def __init__(self, c_type: Any, function: Callable[..., Any], failed: Any) -> None:
        self._failures: list[BaseException] = []
        self.pointer = ffi.callback(c_type, function, failed, lambda _, failure, __: self._failures.append(failure))

    @contextmanager
    def failures_raised(self) -> Iterator[Any]:
        """Replaces the error that C then reports with the function's own."""
        try:
            yield self.pointer
        except SsdtwinError:
            if self._failures:
                raise self._failures[0] from self._failures[0].__cause__
            raise


def extension_path() -> Path:
    return Path(_native.__file__)


class Job:
    """Runs long work on a thread of its own, because Python sees Ctrl-C only between calls to C."""

    def __init__(self, progress: Progress | None = None) -> None:
        self.control = ffi.new("job_control *")
        self._progress = progress
        self._stage = ""

    def begin(self, stage: str) -> None:
        lib.job_set_progress(self.control, 0, 1)
        self._stage = stage

    def run(self, work: Callable[[], ResultT]) -> ResultT:
        results: list[ResultT] = []
        failures: list[BaseException] = []
        finished, turn_to_run = threading.Event(), threading.Lock()

        def attempt() -> None:
            if not turn_to_run.acquire(blocking=False):
                return
            try:
                results.append(work())
            except BaseException as failure:
                failures.append(failure)
            finally:
                finished.set()

        worker = threading.Thread(target=attempt, name="ssdtwin")
        try:
            # On a busy machine, the work can be well under way before this returns.
            worker.start()
            while not finished.wait(_POLL_S):
                if self._progress:
                    self._progress(self._stage, lib.job_fraction_done(self.control))
        except BaseException:
            lib.job_cancel(self.control)
            # Whichever takes the turn first decides whether there is any work to wait for.
            if not turn_to_run.acquire(blocking=False):
                finished.wait()
            raise
        if failures:
            raise failures[0]
        return results[0]


@cache
def _enum_names(enum_type: Any) -> dict[str, int]:
    """An enum's values by their names in Python: DOMAIN_DIE is "die", and VICTIM_COST_BENEFIT "cost-benefit"."""
    names = list(enum_type.relements)
    prefix = names[0].split("_")
    while not all(name.startswith("_".join(prefix) + "_") for name in names):
        prefix.pop()
    return {"-".join(name.lower().split("_")[len(prefix) :]): value for name, value in enum_type.relements.items()}


def enum_name(type_name: str, value: int) -> str:
    return next(name for name, number in _enum_names(ffi.typeof(type_name)).items() if number == value)


def enum_value(type_name: str, name: str) -> int:
    return _enum_names(ffi.typeof(type_name))[name]


def _initializer(c_type: Any, value: Any) -> Any:
    if c_type.kind == "struct":
        return {name: _initializer(field.type, value[name]) for name, field in c_type.fields}
    if c_type.kind == "enum":
        return _enum_names(c_type)[value]
    if c_type.kind == "array":
        return [_initializer(c_type.item, item) for item in value]
    return 0 if value is None else value


def new_struct(type_name: str, values: Mapping[str, Any]) -> Any:
    """A C struct with every field taken from the like-named value. Enums are given by name, and None is 0."""
    return ffi.new(f"{type_name} *", _initializer(ffi.typeof(type_name), values))
