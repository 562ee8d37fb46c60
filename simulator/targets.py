"""What `--device` names: a model's profile, or a physical drive."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ssdtwin.common.errors import InputError, option_error
from ssdtwin.common.file_endings import check_ending
from ssdtwin.common.output import PathLike, check_outputs
from ssdtwin.device_models.profiles import Profile, load_profile

Device = PathLike | Profile


@dataclass(frozen=True)
class PhysicalDrive:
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
    target: Profile | PhysicalDrive,
    outputs: Sequence[PathLike | None],
    inputs: Sequence[PathLike | None] = (),
    save_state: PathLike | None = None,
) -> None:
    """No output may replace an input, except that a drive may be saved over the state that it started from."""
    protected = [*filter(None, inputs), *(target.files if isinstance(target, Profile) else filter(None, [target.path]))]
    check_outputs([*outputs, save_state], protected)
    check_ending(save_state, "a saved drive")
    if isinstance(target, Profile) and target.saved:
        check_outputs(outputs, [target.saved.path])
    if save_state is not None and not (isinstance(target, Profile) and target.solid_drives):
        raise option_error("--save-state", f"{target.name} has no state to save; leave it out")
