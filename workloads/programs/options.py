"""The options of `exec`."""

import threading
from collections.abc import Callable, Sequence
from typing import Annotated

from pydantic import Field

from ssdtwin.common.notices import Notice
from ssdtwin.common.options import AS_GIVEN, Flag, Input
from ssdtwin.common.output import PathLike
from ssdtwin.simulator.options import DriveOptions, ModelDevice, RecordedTrace, RequestsFile, SavedDrive, ServedState


class ExecOptions(DriveOptions):
    """Run `command`, a list of words, with the folder `dir` on a modelled drive.

    The command prints to the descriptor `command_output`, if there is one. Setting `stop` ends it early. `on_ready`
    gets the notices that are known just before it starts.
    """

    device: ModelDevice = Field(kw_only=False)
    dir: Annotated[
        PathLike, Flag("The folder to put on the drive. It is made if it is missing.", "FOLDER"), Input("folder")
    ] = Field(kw_only=False)
    command: Annotated[
        Sequence[PathLike],
        AS_GIVEN,
        Flag("The program and its arguments.", "-- COMMAND", is_argument=True, repeats=True),
    ] = Field(kw_only=False)
    cwd: Annotated[
        PathLike | None, Flag("Run the command in this folder. Default: the current one.", "FOLDER"), Input("folder")
    ] = None
    state: ServedState = None
    keep_changes: Annotated[
        bool | None,
        Flag("With --no-keep-changes, the command gets a copy of the files. Default: keep them, except in a sweep."),
    ] = None
    sync: Annotated[
        bool | None,
        Flag(
            "Whether fsync also waits for the folder's real disk, so that a power cut loses nothing. Default: if the "
            "folder has files."
        ),
    ] = None
    record_trace: RecordedTrace = None
    requests: RequestsFile = None
    save_state: SavedDrive = None
    command_output: Annotated[int | None, AS_GIVEN] = None
    stop: Annotated[threading.Event | None, AS_GIVEN] = None
    on_ready: Callable[[Sequence[Notice]], None] | None = None
