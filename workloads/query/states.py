"""The drive's state for the engine, which shows only as it runs whether it will write."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from ssdtwin.common.errors import InputError
from ssdtwin.common.native import Job
from ssdtwin.device_models.profiles import Profile, for_load
from ssdtwin.engine.execution.executor import Controls, Order, execute
from ssdtwin.simulator.targets import PhysicalDrive

ResultT = TypeVar("ResultT")


def run_unrecorded(orders: Sequence[Order], controls: Controls, job: Job, seam: Any) -> None:
    """For the I/O alone."""
    quiet = [replace(each, rows_descriptor=-1, rows_to_keep=0, activity_records=None) for each in orders]
    execute(quiet, seam, controls, job)


def in_its_state(
    target: Profile | PhysicalDrive,
    controls: Controls,
    attempt: Callable[[Profile | PhysicalDrive, Controls, bool], ResultT],
    *,
    can_begin_again: bool,
) -> ResultT:
    """Runs on the drive for reads, with nowhere to spill to. If it has to spill, it runs on the drive for writes.

    The third argument of `attempt` says whether to write the outputs. A pipe cannot take back a false start.
    """
    if isinstance(target, PhysicalDrive) or for_load(target, True) == target:
        return attempt(target, controls, True)
    # Any other mistake comes up again below.
    with suppress(InputError):
        result = attempt(
            target, replace(controls, spilling=replace(controls.spilling, folder=Path(os.devnull))), can_begin_again
        )
        return result if can_begin_again else attempt(target, controls, True)
    return attempt(for_load(target, True), controls, True)
