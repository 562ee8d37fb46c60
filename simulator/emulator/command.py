"""The user's command that runs on a served drive, and ending it with all that it has started.

The command stays in the server's process group, since only there can it read the terminal. So it cannot be signalled as
a group, and its descendants are found by their parents' ids in /proc. They get SIGTERM, and after a grace period
SIGKILL.
"""

import os
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from ssdtwin.common.environment import users_environment
from ssdtwin.common.errors import InputError
from ssdtwin.common.output import PathLike

_GRACE_PERIOD_S, _POLL_S = 10, 0.05


class _Process(NamedTuple):
    """The start time distinguishes a process from a later one with the same id."""

    id: int
    start_ticks: int


def check_command(command: Sequence[PathLike], folder: PathLike = "") -> None:
    """`folder` is where it will run."""
    if isinstance(command, str | os.PathLike):
        raise InputError("command: no shell reads it; give a list of words, such as ['ls', '-l']")
    if not isinstance(command, Sequence) or not command or not all(isinstance(w, str | os.PathLike) for w in command):
        raise InputError("command: give the program and its arguments, as a list of text")
    if not shutil.which(Path(folder, command[0]).absolute() if os.sep in os.fspath(command[0]) else command[0]):
        raise InputError(f"{os.fspath(command[0])}: is not a program on the PATH; install it, or give its path")


def _parent_ids() -> dict[_Process, int]:
    """The parent's id for every process that is still running."""
    parents = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, ValueError):  # It ended meanwhile.
            state, parent, *rest = (folder / "stat").read_bytes().rpartition(b")")[2].split()
            if state != b"Z":
                parents[_Process(int(folder.name), int(rest[17]))] = int(parent)
    return parents


def _with_descendants(processes: set[_Process]) -> set[_Process]:
    """These processes and their descendants, without those that have ended."""
    parents = _parent_ids()
    family, newest = set[_Process](), processes & parents.keys()
    while newest:
        family |= newest
        ids = {each.id for each in newest}
        newest = {each for each, parent in parents.items() if parent in ids} - family
    return family


def _send(number: signal.Signals, processes: set[_Process]) -> None:
    """The oldest first, so that a script does not go on to its next line when its child ends."""
    for process in sorted(processes, key=lambda each: (each.start_ticks, each.id)):
        with suppress(ProcessLookupError, PermissionError):
            os.kill(process.id, number)


def _end(processes: set[_Process]) -> int:
    """Returns how many there were, with their descendants."""
    family = _with_descendants(processes)
    count, deadline_s = len(family), time.monotonic() + _GRACE_PERIOD_S
    try:
        _send(signal.SIGTERM, family)
        while (family := _with_descendants(family)) and time.monotonic() < deadline_s:
            time.sleep(_POLL_S)
    finally:
        _send(signal.SIGKILL, family)
    return count


def end_descendants(process_id: int) -> int:
    """Returns how many there were."""
    return _end({each for each, parent in _parent_ids().items() if parent == process_id})


def cannot_run(program: PathLike, cause: str | None) -> InputError:
    return InputError(
        f"{os.fspath(program)}: cannot run it: {cause}; if it is a script, check its #! line or put sh before it"
    )


@contextmanager
def running(
    command: Sequence[PathLike], variables: Mapping[str, str], output: int | None
) -> Iterator["subprocess.Popen[bytes]"]:
    """A command that is still running at the end is asked to stop while the drive can still take its last writes."""
    try:
        child = subprocess.Popen(command, stdout=output, env={**users_environment(), **variables})
    except OSError as error:
        raise cannot_run(command[0], error.strerror) from None
    try:
        yield child
    finally:
        try:
            if child.poll() is None:
                _end({each for each in _parent_ids() if each.id == child.pid})
        finally:
            child.kill()
            child.wait()
