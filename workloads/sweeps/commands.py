"""The commands that a sweep can run. Their options, and so what can be varied, come from their models."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from datetime import date, time
from functools import cached_property
from importlib import import_module
from numbers import Real
from typing import Any, get_args

from ssdtwin.common.commands import Prepared, options_of, result_of
from ssdtwin.common.consent import PROGRAM_COMMAND
from ssdtwin.common.errors import check_choice, option_error, suggest
from ssdtwin.common.options import AS_GIVEN, Input, Options, Output, checked, checked_value
from ssdtwin.workloads.sweeps.values import text_of

# These are for copies of a query's database, which the sweep loads.
STORAGE_OPTIONS = ("layout", "page_size", "compress")
_SET_BY_THE_SWEEP = ("progress", "keep", "keep_rows", "range_threads", "command_output", "stop", "on_ready")


@dataclass(frozen=True)
class Command:
    """`module` has its `prepare`, and loads only if the command is swept."""

    name: str
    function_name: str
    module: str

    def prepare(self, arguments: Mapping[str, Any]) -> Prepared[Any]:
        prepared: Prepared[Any] = self._prepare(checked(options_of(self._prepare), arguments))
        return prepared

    @property
    def _prepare(self) -> Any:
        return import_module(f"ssdtwin.workloads.{self.module}").prepare

    @property
    def result_type(self) -> Any:
        return result_of(self._prepare)

    @cached_property
    def models(self) -> dict[str, type[Options]]:
        """The model that declares each option."""
        own = options_of(self._prepare)
        models = {name: own for name in own.model_fields if name not in _SET_BY_THE_SWEEP}
        if "db" in models:
            from ssdtwin.workloads.database.options import StorageOptions

            models |= dict.fromkeys(STORAGE_OPTIONS, StorageOptions)
        return models

    @property
    def required(self) -> list[str]:
        return [name for name, model in self.models.items() if model.model_fields[name].is_required()]

    @cached_property
    def inputs(self) -> dict[str, str]:
        """The options that are paths to read, each with its kind."""
        return {name: mark.kind for name, model in self.models.items() if (mark := model.mark(name, Input))}

    def checked(self, name: str, value: Any) -> Any:
        if self in (JOB_FILE, SCENARIO) and name not in self.models and name in COMMANDS["run"].models:
            raise option_error(f"--{name}", "the job file describes the load; set it there, or leave the job file out")
        if name not in self.models:
            raise option_error(name, f"is not an option of `{self.name}`; {suggest(name, self.models)}")
        model = self.models[name]
        if model.mark(name, Output):
            remedy = "leave it out, and run the one point that you need"
            raise option_error(model.flag(name), f"every point would write that file; {remedy}")
        # TOML and --vary read true or 2024-01-31 as what it looks like, though it may name a file or a table.
        field = model.model_fields[name]
        takes_text = AS_GIVEN in field.metadata or str in (field.annotation, *get_args(field.annotation))
        is_misread = isinstance(value, bool | date | time) or (AS_GIVEN in field.metadata and isinstance(value, Real))
        return checked_value(model, name, text_of(value) if takes_text and is_misread else value)


COMMANDS = {
    "replay": Command("replay", "replay", "replay.replay"),
    "run": Command("run", "run", "synthetic.run"),
    "query": Command("query", "query", "query.query"),
    "partition": Command("partition", "partition", "query.partition"),
    PROGRAM_COMMAND: Command(PROGRAM_COMMAND, "exec", "programs.execute"),
}
EXEC = COMMANDS[PROGRAM_COMMAND]
JOB_FILE = Command("run", "run_job_file", "fio_jobs.run")
SCENARIO = Command("run", "run_scenario", "mqsim.scenario")


def option_name(key: str) -> str:
    return key.removeprefix("--").replace("-", "_")


def find_command(command: str | Callable[..., Any], given: Collection[str], has_workload: bool = False) -> Command:
    """`given` has the options that are fixed or varied. With `has_workload`, the job file is MQSim's."""
    name = text_of(command)
    if name in (SCENARIO.function_name, "run_workload") or (name == "run" and has_workload):
        return SCENARIO
    if name == JOB_FILE.function_name or (name == "run" and "job_file" in given):
        return JOB_FILE
    return COMMANDS[check_choice("the sweep's command", name, COMMANDS)]
