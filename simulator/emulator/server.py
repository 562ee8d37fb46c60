"""The C server, on a thread of its own."""

import threading
from collections.abc import Mapping
from typing import Any

from ssdtwin.common.latency import Histogram, used_bins
from ssdtwin.common.native import call, ffi, lib


class Server:
    """`settings` has the fields of `nbd_settings`, and what it names must outlive this.

    Arrange for `close` before `start`, so that no signal can leave the thread running.
    """

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self._settings = dict(settings)
        self._pointer = call(lib.nbd_server_open, ffi.new("nbd_settings *", self._settings))
        self._failure: BaseException | None = None
        self._ended = threading.Event()
        # Taken by the thread, or by `_end` if that comes first: after a signal, the thread may or may not start.
        self._turn_to_run = threading.Lock()

    def adopt(self, descriptor: int) -> None:
        """A connected socket, which the server closes."""
        call(lib.nbd_server_adopt, self._pointer, descriptor)

    def start(self) -> None:
        threading.Thread(target=self._run, name="ssdtwin-serve", daemon=True).start()

    def _run(self) -> None:
        if not self._turn_to_run.acquire(blocking=False):
            return
        try:
            call(lib.nbd_server_run, self._pointer)
        except BaseException as failure:
            self._failure = failure
        finally:
            self._ended.set()

    @property
    def has_ended(self) -> bool:
        return self._ended.is_set()

    def totals(self) -> Any:
        """An `nbd_status`."""
        return lib.nbd_server_status(self._pointer)

    def _end(self) -> None:
        """Ctrl-C is deferred, since the model must not be freed under the thread."""
        if self._turn_to_run.acquire(blocking=False):
            self._ended.set()
        lib.nbd_server_stop(self._pointer)
        try:
            self._ended.wait()
        finally:
            self._ended.wait()

    def stop(self) -> Histogram:
        """Completes the requests that it has, and gives how late its replies were."""
        self._end()
        if self._failure:
            raise self._failure
        return Histogram(used_bins(lib.nbd_server_lateness(self._pointer)), self.totals().late_max_ns)

    def close(self) -> None:
        self._end()
        lib.nbd_server_close(self._pointer)
