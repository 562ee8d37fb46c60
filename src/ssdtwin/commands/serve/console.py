"""What `ssdtwin serve` shows while it runs, and how signals stop it."""

import shutil
import signal
import sys
import threading
import time
from contextlib import ExitStack, suppress

import ssdtwin
from ssdtwin.commands.serve.summary import LATE_WARNING, is_late, opening_line, status_line
from ssdtwin.common.errors import SsdtwinError
from ssdtwin.common.notices import Notice
from ssdtwin.rendering.terminal import print_notices, progress_display
from ssdtwin.rendering.text import printable

_LOG_EVERY_S = 10
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_CLEAR_LINE = "\r\x1b[K"


class Console:
    """Shows a server's start and its status, and turns the first signal into a clean stop."""

    def __init__(self, stack: ExitStack, has_command: bool) -> None:
        self.stop = threading.Event()
        self.shown_notices: tuple[Notice, ...] = ()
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
            # In a signal handler, printing or setting the event could wait for a lock that the interrupted code holds.
            threading.Thread(target=self._begin_stopping, args=[number]).start()
        elif number == signal.SIGINT:
            raise SsdtwinError("stopped by a second Ctrl-C, so the model's state and the files may not be saved")

    def _begin_stopping(self, number: int) -> None:
        if number == signal.SIGINT:
            self._write(f"{_CLEAR_LINE * self._rewrites}Stopping and saving. Another Ctrl-C gives that up.\n")
        self.stop.set()

    def on_ready(self, emulator: "ssdtwin.Emulator") -> None:
        self._bar.close()
        self._progress = self._bar.enter_context(progress_display())
        for number in _STOP_SIGNALS:
            if number != signal.SIGHUP or signal.getsignal(number) is not signal.SIG_IGN:
                # The handlers stay to the program's end, since the report is written last.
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
        if is_late(status) and not self._has_warned:
            self._has_warned = True
            self._write(f"{_CLEAR_LINE * self._rewrites}Note: {LATE_WARNING}.\n")
        if self._rewrites:
            self._write(_CLEAR_LINE + status_line(status)[: shutil.get_terminal_size().columns - 1])
        elif status.iops and time.monotonic() >= self._log_due_s:
            self._log_due_s = time.monotonic() + _LOG_EVERY_S
            self._write(status_line(status) + "\n")
