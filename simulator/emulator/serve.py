"""Serving a drive in the foreground, until it is stopped or a command has run on it."""

import threading
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from typing import Any

from ssdtwin.common.output import PathLike
from ssdtwin.simulator.emulator.command import check_command, running
from ssdtwin.simulator.emulator.emulator import Emulator
from ssdtwin.simulator.emulator.results import ServeResult, ServeStatus
from ssdtwin.simulator.targets import Device

_LOOK_EVERY_S, _LOOKS_TO_A_STATUS = 0.1, 10


def serve(
    device: Device,
    command: Sequence[PathLike] = (),
    *,
    command_output: int | None = None,
    stop: threading.Event | None = None,
    on_ready: Callable[[Emulator], None] | None = None,
    on_status: Callable[[ServeStatus], None] | None = None,
    **options: Any,
) -> ServeResult:
    """Serve a drive until `command` ends, `stop` is set, or Ctrl-C. `options` are those of `Emulator`.

    The command finds the drive's URI in place of `{uri}` in its words, and in the variable SSDTWIN_URI. It prints to
    the descriptor `command_output`, if there is one. `on_status` is called once a second.
    """
    if command:
        check_command(command)
    stop = stop or threading.Event()
    child = None
    with Emulator(device, **options) as emulator, suppress(KeyboardInterrupt):
        if on_ready:
            on_ready(emulator)
        with running(command, emulator.uri, command_output) if command else nullcontext() as child:
            looks = 0
            while not stop.wait(_LOOK_EVERY_S) and (child is None or child.poll() is None):
                looks += 1
                if not looks % _LOOKS_TO_A_STATUS:
                    status = emulator.status()
                    if on_status:
                        on_status(status)
    return replace(emulator.stop(), command_status=child.returncode if child else None)
