"""What a sweep is asked to do, from arguments or a TOML file, and the combinations that follow."""

import itertools
import math
import os
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import Field

from ssdtwin.common.errors import InputError, check_integer, suggest
from ssdtwin.common.settings import Section, check_format, dotted, fields_of, read_toml, validate
from ssdtwin.device_models.profiles import SCHEMAS, catalogue_names
from ssdtwin.device_models.schemas.base import State
from ssdtwin.workloads.sweeps.commands import JOB_FILE, OUTPUTS, Command, find_command, option_name
from ssdtwin.workloads.sweeps.values import text_of, values_of

STUDY_FORMAT = 1
MAX_POINTS = 100_000
_FILE_OPTIONS = ("trace", "job_file", "db", "host", "spill_dir")
_NAME_OR_FILE_OPTIONS = ("device", "index_device", "state")


class StudyFile(Section):
    format: Literal[1] = 1
    command: str
    options: dict[str, Any] = Field(default={})
    set: dict[str, Any] = Field(default={})
    vary: dict[str, Any] = Field(default={})
    sample: int | None = None
    repeats: int | None = None
    hold_capacity: bool = False
    metric: str | None = None
    targets: list[str] = Field(default=[])
    # What a finished sweep records of itself.
    made_by: dict[str, Any] = Field(default={})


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

    def combinations(self) -> Iterator[tuple[int, ...]]:
        """Each has a place in the values of every axis. A larger sample keeps the points of a smaller one."""
        if self.sample is None:
            return itertools.product(*(range(len(axis.values)) for axis in self.axes))
        draw = random.Random(self.seeds[0])
        chosen: set[tuple[int, ...]] = set()
        while len(chosen) < self.sample:
            chosen.add(tuple(int(draw.random() * len(axis.values)) for axis in self.axes))
        return iter(sorted(chosen))


def _all_values(name: str) -> Sequence[str] | None:
    if name == "device":
        return catalogue_names()
    if name in ("join", "scan", "layout"):
        from ssdtwin.engine.catalog import Layout
        from ssdtwin.engine.joins import ALGORITHMS
        from ssdtwin.engine.scans import ScanName

        return list(ALGORITHMS) if name == "join" else get_args(ScanName if name == "scan" else Layout)
    return None


def _job_variables(options: Mapping[str, Any], vary: Mapping[str, Any]) -> set[str]:
    from ssdtwin.workloads.fio_jobs.syntax import variables_in

    varied = [values_of(key, given) for key, given in vary.items() if option_name(key) == "job_file"]
    return {name for file in (varied[0] if varied else [options["job_file"]]) for name in variables_in(Path(file))}


def _axis(command: Command, key: str, given: Any, variables: set[str]) -> Axis:
    name = "state" if key == "set.state" else option_name(key)
    if key in variables:
        return Axis(key, "variable", key, tuple(values_of(key, given)))
    if name == "seed":
        raise InputError("--vary seed: use --repeats N, which also gives confidence intervals")
    if (name in command.option_types and name not in ("overrides", "variables")) or name in OUTPUTS:
        everything = _all_values(name) if isinstance(given, str) and given == "all" else None
        values = tuple(command.typed(name, each) for each in values_of(key, everything or given))
        return Axis(key.removeprefix("--"), "option", name, values, bool(everything))
    known = [each for schema in SCHEMAS.values() for each, _ in fields_of(schema)]
    name = key.removeprefix("set.")
    if not any(name == each or name.startswith(f"{each}.") for each in known):
        if command is JOB_FILE:
            raise InputError(
                f"--vary {key}: is no key of a profile; for an option of the job, write ${{{key}}} in its file"
            )
        choices = dict.fromkeys([*command.option_types, *sorted(variables), *known])
        remedy = suggest(key, choices)
        remedy = remedy if remedy.startswith("did") else "see `--help` of the command, and `ssdtwin devices NAME`"
        raise InputError(f"--vary {key}: is neither an option of `{command.name}` nor a key of a profile; {remedy}")
    return Axis(key, "profile", name, tuple(values_of(key, given)))


def _check_axes(command: Command, options: Mapping[str, Any], axes: Sequence[Axis]) -> None:
    places = [(axis.kind, axis.name) for axis in axes]
    for axis in axes:
        if places.count((axis.kind, axis.name)) > 1:
            raise InputError(f"--vary {axis.key}: is varied twice; give all its values at once")
    for name in command.required:
        if options.get(name) is None and ("option", name) not in places:
            raise InputError(f"`{command.name}` needs its {name}; give it, or vary it")


def make_study(
    command_name: Any,
    options: Mapping[str, Any],
    vary: Mapping[str, Any],
    sample: int | None,
    repeats: int,
    hold_capacity: bool,
) -> Study:
    """A varied key takes the place of the same one among the options."""
    named = {option_name(key): value for key, value in options.items() if value is not None}
    command = find_command(command_name, {*named, *map(option_name, vary)})
    fixed = {name: command.typed(name, value) for name, value in named.items()}
    if not vary and repeats == 1:
        raise InputError("there is nothing to sweep; give --vary KEY=A,B,... or --repeats N")
    has_job_file = "job_file" in {*fixed, *map(option_name, vary)}
    variables = _job_variables(fixed, vary) if has_job_file else set()
    axes = tuple(_axis(command, key, given, variables) for key, given in vary.items())
    _check_axes(command, fixed, axes)
    first_seed = check_integer("--seed", fixed.pop("seed", 0), 0, 2**63 - MAX_POINTS)
    if has_job_file:
        inherited = {name: os.environ[name] for name in sorted(variables) if name in os.environ}
        fixed["variables"] = inherited | fixed.get("variables", {})
    seeds = range(first_seed, first_seed + check_integer("--repeats", repeats, 1, MAX_POINTS))
    study = Study(command, fixed, axes, seeds, sample, hold_capacity)
    count = study.grid_size if sample is None else check_integer("--sample", sample, 1, study.grid_size)
    if count * repeats > MAX_POINTS:
        raise InputError(
            f"the sweep has {count * repeats:,} points, over the limit of {MAX_POINTS:,}; vary less, or --sample"
        )
    return study


def located(name: str, value: Any, folder: Path) -> Any:
    """An option's value, with any file that it names taken from `folder`."""
    if name not in (*_FILE_OPTIONS, *_NAME_OR_FILE_OPTIONS, "ftl.gc"):
        return value
    if isinstance(value, list | tuple):
        return [located(name, each, folder) for each in value]
    if not isinstance(value, str | os.PathLike):
        return value
    text = os.fspath(value)
    if text.startswith("physical:"):
        return f"physical:{folder / text.removeprefix('physical:')}"
    is_file = text != "-" if name in _FILE_OPTIONS else os.sep in text or "." in text or (folder / text).is_file()
    return (
        str(folder / text)
        if is_file and text not in (*catalogue_names(), *get_args(State), "null", "physical")
        else text
    )


def read_study(path: Path) -> StudyFile:
    """Its paths are taken from its own folder."""
    values = read_toml(path)
    check_format(values, STUDY_FORMAT, str(path))
    file, folder = validate(StudyFile, values, str(path)), path.parent
    options = {key: located(option_name(key), value, folder) for key, value in file.options.items()}
    if file.set:
        options["overrides"] = {key: located(key, value, folder) for key, value in dotted(file.set).items()}
    vary = {
        key: given if given == "all" else located(option_name(key), values_of(key, given), folder)
        for key, given in dotted(file.vary).items()
    }
    return file.model_copy(update={"options": options, "vary": vary})


def _for_toml(name: str, value: Any) -> Any:
    value = located(name, value, Path.cwd())
    if isinstance(value, Mapping):
        return {str(key): _for_toml(str(key), item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [_for_toml("", each) for each in value]
    if isinstance(value, bool | int | float):
        return value
    return text_of(value) if isinstance(value, str) or callable(value) else f"<{type(value).__name__} given in Python>"


def study_record(
    study: Study, metric: str | None, targets: Sequence[str], made_by: Mapping[str, Any]
) -> dict[str, Any]:
    """The values of a study file that repeats it."""
    options = {**study.options, "seed": study.seeds[0]}
    return {
        "format": STUDY_FORMAT,
        "command": study.command.name,
        **({} if study.sample is None else {"sample": study.sample}),
        "repeats": len(study.seeds),
        "hold_capacity": study.hold_capacity,
        **({"metric": metric} if metric else {}),
        "targets": list(targets),
        "set": _for_toml("", dotted(options.pop("overrides", {}))),
        "options": _for_toml("", options),
        "vary": {axis.key: "all" if axis.is_all else _for_toml(axis.name, axis.values) for axis in study.axes},
        "made_by": dict(made_by),
    }
