"""The options of a served drive."""

import threading
from collections.abc import Callable, Sequence
from typing import Annotated, Any

from pydantic import Field

from ssdtwin.common.options import AS_GIVEN, Flag, Number, Whole
from ssdtwin.common.output import PathLike
from ssdtwin.common.units import Quantity
from ssdtwin.simulator.emulator.results import MAX_SLOWDOWN, ServeStatus
from ssdtwin.simulator.options import DriveOptions, ModelDevice, RecordedTrace, RequestsFile, ServedState


class EmulatorOptions(DriveOptions):
    """With neither `socket` nor `port`, it listens on a private socket."""

    device: ModelDevice = Field(kw_only=False)
    state: ServedState = None
    socket: Annotated[PathLike | None, Flag("The Unix socket, which only you can open.", "PATH")] = None
    port: Annotated[
        int | None, Flag("Listen on TCP instead, with no authentication. 0 is any free port.", "N"), Whole(0, 65535)
    ] = None
    bind: Annotated[str | None, Flag("The address for --port. Default: 127.0.0.1.", "IP")] = None
    backing: Annotated[
        PathLike | None,
        Flag("Keep the data in this sparse file, and the model in FILE.state. Default: neither.", "FILE"),
    ] = None
    size: Annotated[
        Quantity | None, Flag("Serve only the start of the drive. Default: all; 1TiB of null.", "BYTES")
    ] = None
    sync: Annotated[
        bool, Flag("With --no-sync, a flush does not wait for --backing's disk, so a power cut can lose it.")
    ] = True
    slowdown: Annotated[
        float, Flag("Stretch the drive's time, if it is too fast to emulate.", "N"), Number(1, MAX_SLOWDOWN)
    ] = 1
    round_trip: Annotated[Quantity | None, Flag("Send replies this much early. Default: as measured.", "TIME")] = None
    client_timeout: Annotated[Quantity, Flag("Drop a client that holds up a message for this long.", "TIME")] = "30s"
    record_trace: RecordedTrace = None
    requests: RequestsFile = None


class ServeOptions(EmulatorOptions):
    """Serve a modelled drive until `command` ends, `stop` is set, or Ctrl-C.

    The command finds the drive's URI in place of `{uri}` in its words, and in the variable SSDTWIN_URI. It prints to
    the descriptor `command_output`, if there is one. `on_ready` gets the `Emulator` once it listens, and `on_status`
    gets a `ServeStatus` once a second.
    """

    command: Annotated[
        Sequence[PathLike],
        AS_GIVEN,
        Flag(
            "A program to run on the drive, with {uri} for its address.", "-- COMMAND", is_argument=True, repeats=True
        ),
    ] = Field(default=(), kw_only=False)
    command_output: Annotated[int | None, AS_GIVEN] = None
    stop: Annotated[threading.Event | None, AS_GIVEN] = None
    on_ready: Callable[[Any], None] | None = None
    on_status: Callable[[ServeStatus], None] | None = None
