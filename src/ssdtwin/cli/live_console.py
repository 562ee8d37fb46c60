"""What a command with a live drive shows while it starts and when it ends, and how signals stop it."""

import signal
import sys
import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Any

from typer import Exit

from ssdtwin.cli.running import Reported, save_views
from ssdtwin.common.errors import SsdtwinError
from ssdtwin.common.notices import Notice
from ssdtwin.rendering.terminal import print_notices, progress_display, show
from ssdtwin.simulator.emulator.results import LiveResult

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class LiveConsole:
    """Turns the first signal after `begin` into a clean stop. `hooks` are the options that tie a command to it."""

    line_start = ""

    def __init__(self, stack: ExitStack, flags: Reported) -> None:
        self._flags, self._stop, self._is_stopping = flags, threading.Event(), False
        self._shown_notices: tuple[Notice, ...] = ()
        self._bar = stack.enter_context(ExitStack())
        self._progress = self._bar.enter_context(progress_display())
        self.hooks: dict[str, Any] = {
            "stop": self._stop,
            "progress": lambda stage, share_done: self._progress(stage, share_done),
            "command_output": sys.stderr.fileno() if flags.as_json else None,
        }

    def write(self, text: str) -> None:
        """The drive must outlive a terminal or a pipe that has gone."""
        with suppress(OSError):
            print(text, end="", file=sys.stderr, flush=True)

    def _on_signal(self, number: int, _frame: object) -> None:
        """A closing terminal or a supervisor may repeat its signal, so only a second Ctrl-C gives up."""
        if not self._is_stopping:
            self._is_stopping = True
            # In a signal handler, printing or setting the event could wait for a lock that the interrupted code holds.
            threading.Thread(target=self._begin_stopping, args=[number]).start()
        elif number == signal.SIGINT:
            raise SsdtwinError("stopped by a second Ctrl-C, so the model's state and the files may not be saved")

    def _begin_stopping(self, number: int) -> None:
        if number == signal.SIGINT:
            self.write(f"{self.line_start}Stopping and saving. Another Ctrl-C gives that up.\n")
        self._stop.set()

    def begin(self, notices: Sequence[Notice]) -> None:
        self._bar.close()
        self._progress = self._bar.enter_context(progress_display())
        for number in _STOP_SIGNALS:
            if number != signal.SIGHUP or signal.getsignal(number) is not signal.SIG_IGN:
                # The handlers stay to the program's end, since the report is written last.
                signal.signal(number, self._on_signal)
        self._shown_notices = tuple(notices)
        print_notices(notices)

    def end(self, result: LiveResult) -> None:
        """Exits with the status of the user's command, if that failed."""
        try:
            show(result, self._flags.as_json, already_shown=self._shown_notices)
        finally:
            save_views(result, self._flags)
        if status := result.command_status or not result.wrote_all_files:
            raise Exit(status if status > 0 else 128 - status)
