"""What a sweep is asked to do, and the combinations that follow."""

import itertools
import math
import os
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from ssdtwin.common.errors import InputError, check_integer, option_error, suggest
from ssdtwin.common.settings import fields_of, names_xml
from ssdtwin.device_models.profiles import SCHEMAS, devices
from ssdtwin.workloads.sweeps.commands import EXEC, JOB_FILE, SCENARIO, Command, find_command, option_name
from ssdtwin.workloads.sweeps.options import MAX_POINTS, StudyOptions
from ssdtwin.workloads.sweeps.values import text_of, values_of


@dataclass(frozen=True)
class Axis:
    """A varied key: an `option`, a `profile` key or a job file's `variable`, called `name` there.

    The values of one that `is_all` were not chosen by the user, so those that cannot run are no mistake.
    """

    key: str
    kind: Literal["option", "profile", "variable"]
    name: str
    values: tuple[Any, ...]
    is_all: bool = False

    @cached_property
    def cells(self) -> list[Any]:
        """The values for a table. A column has one type, so those of mixed kinds are all text."""
        kinds = {type(each) for each in self.values}
        return list(self.values if kinds <= {int, float} or kinds == {bool} else map(text_of, self.values))


@dataclass(frozen=True)
class Study:
    command: Command
    options: dict[str, Any]
    axes: tuple[Axis, ...]
    seeds: range
    sample: int | None
    hold_capacity: bool

    @property
    def grid_size(self) -> int:
        return math.prod(len(axis.values) for axis in self.axes)

    def values_of_option(self, name: str) -> tuple[Any, ...]:
        """Whether it is varied or fixed. One that is not given is None."""
        varied = (axis.values for axis in self.axes if (axis.kind, axis.name) == ("option", name))
        return next(varied, (self.options.get(name),))

    def combinations(self) -> Iterator[tuple[int, ...]]:
        """Each has a place in the values of every axis. A larger sample keeps the points of a smaller one."""
        if self.sample is None:
            return itertools.product(*(range(len(axis.values)) for axis in self.axes))
        draw = random.Random(self.seeds[0])
        chosen: set[tuple[int, ...]] = set()
        while len(chosen) < self.sample:
            chosen.add(tuple(int(draw.random() * len(axis.values)) for axis in self.axes))
        return iter(sorted(chosen))


def _job_files(options: Mapping[str, Any], vary: Mapping[str, Any]) -> list[Path]:
    varied = [values_of(key, given) for key, given in vary.items() if option_name(key) == "job_file"]
    files = varied[0] if varied else [options.get("job_file")]
    return [Path(file) for file in files if isinstance(file, str | os.PathLike)]


def _job_variables(options: Mapping[str, Any], vary: Mapping[str, Any]) -> set[str]:
    from ssdtwin.workloads.fio_jobs.syntax import variables_in

    return {name for file in _job_files(options, vary) for name in variables_in(file)}


def _every_scenario(options: Mapping[str, Any], vary: Mapping[str, Any]) -> dict[str, list[int]]:
    """Unless the study chooses among an MQSim workload's scenarios, each is a point of its own."""
    from ssdtwin.workloads.mqsim.flows import read_workload

    count = max((len(read_workload(file)) for file in _job_files(options, vary)), default=1)
    is_chosen = "scenario" in {*options, *map(option_name, vary)}
    return {} if is_chosen or count == 1 else {"scenario": list(range(1, count + 1))}


def _all_of(command: Command, name: str) -> Sequence[Any] | None:
    """A zoned drive would fail a load's writes, or run them in another order, and so cannot be ranked with others."""
    if name == "device":
        return [each.name for each in devices() if not each.zoned]
    return command.models[name].choices(name)


def _axis(command: Command, key: str, given: Any, variables: set[str]) -> Axis:
    name = "state" if key == "set.state" else option_name(key)
    if key in variables:
        return Axis(key, "variable", key, tuple(values_of(key, given)))
    if name == "seed":
        raise InputError("--vary seed: use --repeats N, which also gives confidence intervals", option="--vary")
    if name in command.models and name not in ("overrides", "variables"):
        everything = _all_of(command, name) if isinstance(given, str) and given == "all" else None
        values = tuple(command.checked(name, each) for each in values_of(key, everything or given))
        return Axis(key.removeprefix("--"), "option", name, values, bool(everything))
    known = [each for schema in SCHEMAS.values() for each, _ in fields_of(schema)]
    name = key.removeprefix("set.")
    if not any(name == each or name.startswith(f"{each}.") for each in known):
        if command is JOB_FILE:
            raise option_error(
                "--vary", f"is no key of a profile; for an option of the job, write ${{{key}}} in its file", value=key
            )
        keys = dict.fromkeys([*command.models.keys() - {"overrides", "variables"}, *sorted(variables), *known])
        remedy = suggest(key, keys, "see `--help` of the command, and `ssdtwin devices NAME`")
        raise option_error(
            "--vary", f"is neither an option of `{command.name}` nor a key of a profile; {remedy}", value=key
        )
    return Axis(key, "profile", name, tuple(values_of(key, given)))


def _check_axes(command: Command, options: Mapping[str, Any], axes: Sequence[Axis]) -> None:
    places = [(axis.kind, axis.name) for axis in axes]
    for axis in axes:
        if places.count((axis.kind, axis.name)) > 1:
            raise option_error("--vary", "is varied twice; give all its values at once", value=axis.key)
    for name in command.required:
        if options.get(name) is None and ("option", name) not in places:
            raise InputError(f"`{command.name}` needs its {name}; give it, or vary it")


def make_study(asked: StudyOptions) -> Study:
    """A varied key takes the place of the same one among the options."""
    named = {name: value for name, value in (asked.options or {}).items() if value is not None}
    vary, sample, repeats = asked.vary or {}, asked.sample, asked.repeats or 1
    has_workload = any(map(names_xml, _job_files(named, vary)))
    command = find_command(asked.command or "", {*named, *map(option_name, vary)}, has_workload)
    if command is SCENARIO:
        vary = {**_every_scenario(named, vary), **vary}
    if command is EXEC:
        # Otherwise each point would start from what the last had left.
        named = {"keep_changes": False, "cwd": os.curdir} | named
    fixed = {name: command.checked(name, value) for name, value in named.items()}
    if not vary and repeats == 1:
        raise InputError("there is nothing to sweep; give --vary KEY=A,B,... or --repeats N")
    has_job_file = command is JOB_FILE and "job_file" in {*fixed, *map(option_name, vary)}
    variables = _job_variables(fixed, vary) if has_job_file else set()
    axes = tuple(_axis(command, key, given, variables) for key, given in vary.items())
    _check_axes(command, fixed, axes)
    first_seed = check_integer("--seed", fixed.pop("seed", 0), 0, 2**63 - MAX_POINTS)
    if has_job_file:
        from ssdtwin.workloads.fio_jobs.syntax import keyword_values

        # Every worker gets this computer's values.
        environment = keyword_values() | dict(os.environ)
        inherited = {name: environment[name] for name in sorted(variables) if name in environment}
        fixed["variables"] = inherited | fixed.get("variables", {})
    seeds = range(first_seed, first_seed + repeats)
    study = Study(command, fixed, axes, seeds, sample, asked.hold_capacity)
    count = study.grid_size if sample is None else check_integer("--sample", sample, 1, study.grid_size)
    if count * repeats > MAX_POINTS:
        raise InputError(
            f"the sweep has {count * repeats:,} points, over the limit of {MAX_POINTS:,}; vary less, or --sample"
        )
    return study
