"""The commands that a sweep can run, and the options that each takes."""

import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from datetime import date, time
from functools import cached_property
from importlib import import_module
from types import NoneType
from typing import Any, get_args

from ssdtwin.common.errors import InputError, check_choice, option_error, suggest
from ssdtwin.traces.options import TraceOptions
from ssdtwin.workloads.sweeps.values import text_of

# Every point would write the same file.
OUTPUTS = ("requests", "save_state", "record_trace", "rows", "report", "perfetto", "perfetto_window")
_NOT_OPTIONS = ("progress", "keep", "keep_rows", "reading", *OUTPUTS)
STORAGE_OPTIONS = {"layout": str, "page_size": str | int, "compress": bool}


def _as_kind(flag: str, annotation: Any, value: Any) -> Any:
    kinds = {*(get_args(annotation) or [annotation])} - {NoneType}
    if kinds <= {int, float, bool}:
        if type(value) not in kinds and not (type(value) is int and float in kinds):
            wanted = "true or false" if bool in kinds else "a number" if float in kinds else "a whole number"
            raise option_error(flag, f"{text_of(value)!r} is not {wanted}")
        return value
    # By name, because a trace's annotation is only text.
    takes_list, takes_table = ("Sequence" in str(annotation)), ("Mapping" in str(annotation))
    if isinstance(value, list | tuple) and takes_list:
        return [_as_kind(flag, str, each) for each in value]
    if takes_table and str not in kinds and not isinstance(value, Mapping):
        raise option_error(flag, f"{text_of(value)} is not a table; give keys with their values")
    if isinstance(value, list | tuple) or (isinstance(value, Mapping) and not takes_table):
        raise option_error(flag, f"{text_of(value)} is a list or a table; give a single value, or vary it")
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    is_meant_as_text = kinds.isdisjoint({int, float}) if is_number else isinstance(value, bool | date | time)
    return text_of(value) if is_meant_as_text else value


@dataclass(frozen=True)
class Command:
    name: str
    module: str
    function_name: str

    @property
    def function(self) -> Callable[..., Any]:
        found: Callable[..., Any] = getattr(import_module(f"ssdtwin.workloads.{self.module}"), self.function_name)
        return found

    @cached_property
    def option_types(self) -> dict[str, Any]:
        parameters = inspect.signature(self.function).parameters
        own = {name: each.annotation for name, each in parameters.items() if name not in _NOT_OPTIONS}
        return own | (TraceOptions.__annotations__ if "trace" in own else STORAGE_OPTIONS if "db" in own else {})

    @property
    def result_type(self) -> Any:
        return inspect.signature(self.function).return_annotation

    @property
    def required(self) -> list[str]:
        parameters = inspect.signature(self.function).parameters.values()
        return [each.name for each in parameters if each.default is each.empty and each.kind != each.VAR_KEYWORD]

    def typed(self, name: str, value: Any) -> Any:
        """Values come from TOML and the command line, where `8` may be meant as text and `8k` as a number."""
        flag = f"--{name.replace('_', '-')}"
        if name in OUTPUTS:
            remedy = "put it before the --" if name == "report" else "leave it out, and run the one point that you need"
            raise option_error(flag, f"every point would write that file; {remedy}")
        if self is JOB_FILE and name not in self.option_types and name in COMMANDS["run"].option_types:
            raise InputError(f"--{name}: the job file describes the load; set it there, or leave the job file out")
        if name not in self.option_types:
            raise InputError(f"{name}: is not an option of `{self.name}`; {suggest(name, self.option_types)}")
        return None if value is None else _as_kind(flag, self.option_types[name], value)


COMMANDS = {
    "replay": Command("replay", "replay.replay", "replay"),
    "run": Command("run", "synthetic.run", "run"),
    "query": Command("query", "query.query", "query"),
    "partition": Command("partition", "query.partition", "partition"),
}
JOB_FILE = Command("run", "fio_jobs.run", "run_job_file")


def option_name(key: str) -> str:
    return key.removeprefix("--").replace("-", "_")


def find_command(command: str | Callable[..., Any], given: Collection[str]) -> Command:
    """`given` has the options that are fixed or varied."""
    name = text_of(command)
    if name == JOB_FILE.function_name or (name == "run" and "job_file" in given):
        return JOB_FILE
    return COMMANDS[check_choice("the sweep's command", name, COMMANDS)]
