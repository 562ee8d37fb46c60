"""A C server, on a thread of its own."""

import threading
from collections.abc import Mapping
from typing import Any

from ssdtwin.common.latency import Histogram, used_bins
from ssdtwin.common.native import call, ffi, lib


class Server:
    """`kind` is "nbd" or "folder", with which the names of its C functions and settings begin.

    What the `settings` name must outlive this. Arrange for `close` before `start`, so that no signal can leave the
    thread running.
    """

    def __init__(self, kind: str, settings: Mapping[str, Any]) -> None:
        self._kind, self._settings = kind, dict(settings)
        self.pointer = call(self._function("open"), ffi.new(f"{kind}_settings *", self._settings))
        self._failure: BaseException | None = None
        self._ended = threading.Event()
        # Taken by the thread, or by `_end` if that comes first: after a signal, the thread may or may not start.
        self._turn_to_run = threading.Lock()

    def _function(self, name: str) -> Any:
        return getattr(lib, f"{self._kind}_server_{name}")

    def start(self) -> None:
        threading.Thread(target=self._run, name="ssdtwin-serve", daemon=True).start()

    def _run(self) -> None:
        if not self._turn_to_run.acquire(blocking=False):
            return
        try:
            call(self._function("run"), self.pointer)
        except BaseException as failure:
            self._failure = failure
        finally:
            self._ended.set()

    @property
    def has_ended(self) -> bool:
        return self._ended.is_set()

    def totals(self) -> Any:
        """Its C status."""
        return self._function("status")(self.pointer)

    def _end(self) -> None:
        """Ctrl-C is deferred, since the model must not be freed under the thread."""
        if self._turn_to_run.acquire(blocking=False):
            self._ended.set()
        self._function("stop")(self.pointer)
        try:
            self._ended.wait()
        finally:
            self._ended.wait()

    def stop(self) -> Histogram:
        """Completes the requests that it has, and gives how late its replies were."""
        self._end()
        if self._failure:
            raise self._failure
        return Histogram(used_bins(self._function("lateness")(self.pointer)), self.totals().timing.late_max_ns)

    def close(self) -> None:
        self._end()
        self._function("close")(self.pointer)
