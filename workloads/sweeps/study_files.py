"""A study as a TOML file: reading a user's, and recording one that has run."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import ConfigDict, Field

from ssdtwin.common.consent import CODE_KEYS, DATA_LOSS_KEYS, Consent
from ssdtwin.common.errors import InputError
from ssdtwin.common.options import checked
from ssdtwin.common.settings import Section, check_format, dotted, read_toml, validate
from ssdtwin.device_models.profiles import OTHER_NAMES, catalogue_names
from ssdtwin.device_models.schemas.base import State
from ssdtwin.simulator.seam.host import BUILT_IN_HOSTS
from ssdtwin.workloads.sweeps.commands import EXEC, find_command, option_name
from ssdtwin.workloads.sweeps.options import StudyOptions
from ssdtwin.workloads.sweeps.study import Study
from ssdtwin.workloads.sweeps.values import text_of, values_of

STUDY_FORMAT = 1
_DEVICE_OPTIONS = ("device", "index_device", "plan_for")


class StudyFile(Section):
    """Any other key is one of `StudyOptions`."""

    model_config = ConfigDict(extra="allow")

    format: Literal[1] = 1
    command: str
    set: dict[str, Any] = Field(default={})
    # What a finished sweep records of itself.
    made_by: dict[str, Any] = Field(default={})


def _names_a_file(name: str, text: str, folder: Path, inputs: Collection[str]) -> bool:
    """A bare word that is no file stays as it is, so that its option can suggest the name that was meant."""
    if name in inputs:
        return text not in (BUILT_IN_HOSTS if name == "host" else ("-",))
    if name.endswith(CODE_KEYS):
        return text.endswith((".c", ".py")) or text.rpartition(":")[0].endswith(".py")
    if name == "state":
        own_words = get_args(State)
    elif name in _DEVICE_OPTIONS:
        own_words = (*catalogue_names(), *OTHER_NAMES, "null", "physical")
    else:
        return False
    return text not in own_words and (os.sep in text or "." in text or (folder / text).is_file())


def located(name: str, value: Any, folder: Path, inputs: Collection[str]) -> Any:
    """An option's value, with any file that it names taken from `folder`. `inputs` are the options that are paths."""
    if isinstance(value, list | tuple):
        return [located(name, each, folder, inputs) for each in value]
    if not isinstance(value, str | os.PathLike):
        return value
    text = os.fspath(value)
    if name in _DEVICE_OPTIONS and text.startswith("physical:"):
        return f"physical:{folder / text.removeprefix('physical:')}"
    return str(folder / text) if _names_a_file(name, text, folder, inputs) else text


def _device_names(given: Any) -> list[str]:
    """It may be one name or several. A mistake in it is reported later, by the option or the axis that has it."""
    try:
        return [text_of(each) for each in (given, *values_of("device", given))]
    except InputError:
        return [text_of(given)]


def physical_targets(values: Mapping[str, Any], folder: Path) -> tuple[str, ...]:
    """The files and block devices, in full and with links followed, since a person decides by these names."""
    given = [each for key, each in dotted(values).items() if option_name(key.rpartition(".")[2]) == "device"]
    names = [name for each in given for name in _device_names(each)]
    paths = (folder / name.removeprefix("physical:") for name in names if name.startswith("physical:"))
    return tuple(dict.fromkeys(os.path.realpath(path) for path in paths if os.path.lexists(path) and not path.is_dir()))


def read_study(path: Path, consent: Consent, given: StudyOptions) -> tuple[StudyOptions, dict[str, Any]]:
    """The study, with its paths taken from its own folder, and what it records of the sweep that wrote it.

    What is `given` adds to the study, or takes the place of its values.
    """
    values, folder = read_toml(path), path.parent
    check_format(values, STUDY_FORMAT, str(path))
    consent = replace(consent, targets=(*consent.targets, *physical_targets(values, folder)))
    file = validate(StudyFile, values, str(path), consent=consent)
    try:
        study = checked(StudyOptions, file.model_extra or {})
    except InputError as error:
        raise error.at(str(path)) from None
    options, vary = {option_name(key): value for key, value in (study.options or {}).items()}, dotted(study.vary or {})
    named = map(option_name, [*options, *vary, *(given.options or {}), *(given.vary or {})])
    locate = partial(located, folder=folder, inputs=find_command(file.command, set(named)).inputs)
    if file.command == EXEC.name:
        options = {"cwd": os.curdir} | options
    options = {name: locate(name, value) for name, value in options.items()}
    if not isinstance(overrides := options.get("overrides", {}), Mapping):
        raise InputError(f"{path}: options.overrides: is not a table; put the profile's keys under [set]")
    if changes := dotted(overrides) | dotted(file.set):
        options["overrides"] = {key: locate(key, value) for key, value in changes.items()}
    vary = {
        key: each if each == "all" else locate(option_name(key.removeprefix("set.")), values_of(key, each))
        for key, each in vary.items()
    }
    merged = {name: value for name, value in given.given(StudyOptions).items() if value} | {
        "command": file.command,
        "options": options | dict(given.options or {}),
        "vary": vary | dict(given.vary or {}),
        "targets": study.target_list + given.target_list,
    }
    return study.model_copy(update=merged), file.made_by


def _for_toml(name: str, value: Any, inputs: Collection[str]) -> Any:
    value = located(name, value, Path.cwd(), inputs)
    if isinstance(value, Mapping):
        return {str(key): _for_toml(str(key), item, inputs) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [_for_toml("", each, inputs) for each in value]
    if isinstance(value, bool | int | float):
        return value
    return text_of(value) if isinstance(value, str) or callable(value) else f"<{type(value).__name__} given in Python>"


def study_record(
    study: Study, metric: str | None, targets: Sequence[str], made_by: Mapping[str, Any]
) -> dict[str, Any]:
    """The values of a study file that repeats it. Consent was for this run alone, and is not passed on."""
    options = {name: value for name, value in study.options.items() if name not in DATA_LOSS_KEYS}
    options["seed"] = study.seeds[0]
    for_toml = partial(_for_toml, inputs=study.command.inputs)
    return {
        "format": STUDY_FORMAT,
        "command": study.command.name,
        **({} if study.sample is None else {"sample": study.sample}),
        "repeats": len(study.seeds),
        "hold_capacity": study.hold_capacity,
        **({"metric": metric} if metric else {}),
        "targets": list(targets),
        "set": for_toml("", dotted(options.pop("overrides", {}))),
        "options": for_toml("", options),
        "vary": {axis.key: "all" if axis.is_all else for_toml(axis.name, axis.values) for axis in study.axes},
        "made_by": dict(made_by),
    }
