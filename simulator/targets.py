"""What `--device` names: a model's profile, or a physical drive."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ssdtwin.common.errors import InputError, option_error
from ssdtwin.common.output import PathLike, check_outputs
from ssdtwin.device_models.profiles import Profile, load_profile

Device = PathLike | Profile


class PhysicalDrive(NamedTuple):
    name: str
    path: Path | None


def is_physical(device: str) -> bool:
    return device.partition(":")[0] == "physical"


def resolve_target(
    device: Device, overrides: Mapping[str, Any] | None, state: PathLike | None, option: str = "--device"
) -> Profile | PhysicalDrive:
    if isinstance(device, Profile):
        if overrides or state:
            raise InputError("a loaded profile cannot be changed; give overrides and state to load_profile")
        return device
    if not isinstance(device, str | os.PathLike):
        raise option_error(option, f"{device!r} is not one drive; give a name or a path, or vary it")
    name = os.fspath(device)
    if not is_physical(name):
        return load_profile(name, overrides, state, option=option)
    if overrides or state:
        raise InputError("--set and --state change a model, not a physical drive; leave them out", option="--set")
    path = name.partition(":")[2]
    return PhysicalDrive(name, Path(path) if path else None)


def resolve_model(device: Device, overrides: Mapping[str, Any] | None, state: PathLike | None) -> Profile:
    target = resolve_target(device, overrides, state)
    if isinstance(target, PhysicalDrive):
        raise option_error(
            "--device",
            "this needs a model, such as generic-sata; `query`, `partition`, `replay` and "
            "`probe` run on a physical drive",
            value=target.name,
        )
    return target


def check_run_outputs(
    target: Profile | PhysicalDrive, outputs: Mapping[str, PathLike], inputs: Sequence[PathLike | None] = ()
) -> None:
    """No output may replace an input, except that `save_state` may replace the state that the drive started from."""
    protected = [*filter(None, inputs), *(target.files if isinstance(target, Profile) else filter(None, [target.path]))]
    check_outputs(outputs.values(), protected)
    if isinstance(target, Profile) and target.saved:
        check_outputs([path for name, path in outputs.items() if name != "save_state"], [target.saved.path])
    if "save_state" in outputs and not (isinstance(target, Profile) and target.solid_drives):
        raise option_error("--save-state", f"{target.name} has no state to save; leave it out")
