"""What `ssdtwin serve` shows while it runs."""

import shutil
import sys
import time
from contextlib import ExitStack

import ssdtwin
from ssdtwin.cli.live_console import LiveConsole
from ssdtwin.cli.running import Reported
from ssdtwin.commands.serve.summary import LATE_WARNING, is_late, opening_line, status_line
from ssdtwin.rendering.text import printable

_LOG_EVERY_S = 10
_CLEAR_LINE = "\r\x1b[K"


class Console(LiveConsole):
    def __init__(self, stack: ExitStack, flags: Reported, has_command: bool) -> None:
        super().__init__(stack, flags)
        self.hooks |= {"on_ready": self._on_ready, "on_status": self._on_status}
        self._stack, self._has_command = stack, has_command
        # A command's own output would break into a line that is rewritten.
        self._rewrites = sys.stderr.isatty() and not has_command
        self.line_start = _CLEAR_LINE * self._rewrites
        self._log_due_s, self._has_warned = 0.0, False

    def _on_ready(self, emulator: "ssdtwin.Emulator") -> None:
        self.begin(emulator.notices)
        self._stack.callback(self.write, self.line_start)
        self.write(printable(opening_line(emulator)) + ("\n" if self._has_command else " Ctrl-C stops it.\n"))

    def _on_status(self, status: "ssdtwin.ServeStatus") -> None:
        if is_late(status) and not self._has_warned:
            self._has_warned = True
            self.write(f"{self.line_start}Note: {LATE_WARNING}.\n")
        if self._rewrites:
            self.write(_CLEAR_LINE + status_line(status)[: shutil.get_terminal_size().columns - 1])
        elif status.iops and time.monotonic() >= self._log_due_s:
            self._log_due_s = time.monotonic() + _LOG_EVERY_S
            self.write(status_line(status) + "\n")
