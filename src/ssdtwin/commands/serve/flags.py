"""The command that serves a modelled drive to other programs."""

import shutil
import signal
import sys
import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import ssdtwin
from ssdtwin.cli import options
from ssdtwin.common.errors import InputError, SsdtwinError
from ssdtwin.rendering.terminal import print_notices, progress_display, save_report, show
from ssdtwin.rendering.text import printable

_LOG_EVERY_S = 10
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_CLEAR_LINE = "\r\x1b[K"


class _Console:
    """Shows a server's start and its status, and turns the first signal into a clean stop."""

    def __init__(self, stack: ExitStack, has_command: bool) -> None:
        self.stop = threading.Event()
        self.shown_notices: tuple[str, ...] = ()
        self._stack, self._has_command = stack, has_command
        # A command's own output would break into a line that is rewritten.
        self._rewrites = sys.stderr.isatty() and not has_command
        self._bar = stack.enter_context(ExitStack())
        self._progress = self._bar.enter_context(progress_display())
        self._log_due_s, self._has_warned, self._is_stopping = 0.0, False, False

    def progress(self, stage: str, share_done: float) -> None:
        self._progress(stage, share_done)

    def _on_signal(self, number: int, _frame: object) -> None:
        """A closing terminal or a supervisor may repeat its signal, so only a second Ctrl-C gives up."""
        if not self._is_stopping:
            self._is_stopping = True
            # Either could wait here for a lock that the interrupted code holds.
            threading.Thread(target=self._begin_stopping, args=[number]).start()
        elif number == signal.SIGINT:
            raise SsdtwinError("stopped by a second Ctrl-C, so the model's state and the files may not be saved")

    def _begin_stopping(self, number: int) -> None:
        if number == signal.SIGINT:
            self._write(f"{_CLEAR_LINE * self._rewrites}Stopping and saving. Another Ctrl-C gives that up.\n")
        self.stop.set()

    def on_ready(self, emulator: "ssdtwin.Emulator") -> None:
        from ssdtwin.commands.serve.summary import opening_line

        self._bar.close()
        self._progress = self._bar.enter_context(progress_display())
        for number in _STOP_SIGNALS:
            if number != signal.SIGHUP or signal.getsignal(number) is not signal.SIG_IGN:
                # They stay to the program's end, since the report is written last.
                signal.signal(number, self._on_signal)
        self._stack.callback(self._write, _CLEAR_LINE * self._rewrites)
        self.shown_notices = emulator.notices
        print_notices(emulator.notices)
        self._write(printable(opening_line(emulator)) + ("\n" if self._has_command else " Ctrl-C stops it.\n"))

    def _write(self, text: str) -> None:
        """The drive must outlive a terminal or a pipe that has gone."""
        with suppress(OSError):
            print(text, end="", file=sys.stderr, flush=True)

    def on_status(self, status: "ssdtwin.ServeStatus") -> None:
        from ssdtwin.commands.serve.summary import LATE_WARNING, is_late, status_line

        if is_late(status) and not self._has_warned:
            self._has_warned = True
            self._write(f"{_CLEAR_LINE * self._rewrites}Note: {LATE_WARNING}.\n")
        if self._rewrites:
            self._write(_CLEAR_LINE + status_line(status)[: shutil.get_terminal_size().columns - 1])
        elif status.iops and time.monotonic() >= self._log_due_s:
            self._log_due_s = time.monotonic() + _LOG_EVERY_S
            self._write(status_line(status) + "\n")


def serve(
    device: options.Device,
    command: Annotated[
        list[str] | None,
        Argument(help="A program to run on the drive, with {uri} for its address.", metavar="-- COMMAND"),
    ] = None,
    socket: Annotated[Path | None, Option(help="The Unix socket, which only you can open.", metavar="PATH")] = None,
    port: Annotated[
        int | None, Option(help="Listen on TCP instead, with no authentication. 0 is any free port.", metavar="N")
    ] = None,
    bind: Annotated[str | None, Option(help="The address for --port. Default: 127.0.0.1.", metavar="IP")] = None,
    backing: Annotated[
        Path | None,
        Option(
            help="Keep the data in this sparse file, and the model in FILE.state. Default: neither.", metavar="FILE"
        ),
    ] = None,
    size: Annotated[
        str | None, Option(help="Serve only the start of the drive. Default: all; 1TiB of null.", metavar="BYTES")
    ] = None,
    no_sync: Annotated[
        bool, Option("--no-sync", help="A flush does not wait for --backing's disk, so a power cut can lose it.")
    ] = False,
    slowdown: Annotated[float, Option(help="Stretch the drive's time, if it is too fast to emulate.", metavar="N")] = 1,
    round_trip: Annotated[
        str | None, Option(help="Send replies this much early. Default: as measured.", metavar="TIME")
    ] = None,
    client_timeout: Annotated[
        str, Option(help="Drop a client that holds up a message for this long.", metavar="TIME")
    ] = "30s",
    overrides: options.Overrides = None,
    state: options.State = None,
    seed: options.Seed = 0,
    record_trace: options.RecordTrace = None,
    requests: options.Requests = None,
    as_json: options.Json = False,
    report: options.Report = None,
) -> None:
    """Serve a modelled drive as a Network Block Device that stores real bytes, until Ctrl-C or a command's end.

    Give --socket, --port or a command. With a command, the exit status is the command's.
    """
    from ssdtwin.simulator.emulator.backing import state_path_of

    if socket is None and port is None and not command:
        raise InputError("say where clients will find the drive: give --socket PATH, --port N, or -- COMMAND")
    in_use = [socket, backing, backing and state_path_of(backing), record_trace, requests]
    profile = options.load_model(device, overrides, state, report, in_use)
    with ExitStack() as stack:
        console = _Console(stack, bool(command))
        result = ssdtwin.serve(
            profile,
            command or (),
            command_output=sys.stderr.fileno() if as_json else None,
            stop=console.stop,
            on_ready=console.on_ready,
            on_status=console.on_status,
            socket=socket,
            port=port,
            bind=bind,
            backing=backing,
            size=size,
            sync=not no_sync,
            slowdown=slowdown,
            round_trip=round_trip,
            client_timeout=client_timeout,
            seed=seed,
            record_trace=record_trace,
            requests=requests,
            progress=console.progress,
        )
    unseen = tuple(notice for notice in result.notices if notice not in console.shown_notices)
    try:
        show(result if as_json else replace(result, notices=unseen), as_json)
    finally:
        save_report(result, report)
    if status := result.command_status or not result.wrote_all_files:
        raise Exit(status if status > 0 else 128 - status)
