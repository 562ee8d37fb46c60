"""Feeding a stream of requests to a modelled drive."""

from collections.abc import Sequence
from typing import Any

from ssdtwin.common.native import Job, call, ffi, lib
from ssdtwin.device_models.drive import Drive

NEVER_NS = 2**63 - 1


class Driver:
    """One run on a drive. `requests_descriptor` is a file for a CSV line on each request, or -1."""

    def __init__(self, drive: Drive, job: Job, requests_descriptor: int) -> None:
        self.statistics = ffi.new("run_statistics *")
        queues = max((member.settings.host.queues for member in drive.members), default=1)
        self.statistics.queue_count = queues if queues > 1 else 0
        self._run = ffi.new("driver_run *", [drive.pointer, self.statistics, job.control, requests_descriptor])
        self.steady_requests = 0

    @property
    def wrapped(self) -> int:
        return int(self._run.wrapped)

    @property
    def held_back(self) -> int:
        return int(self._run.held_back)

    def at_recorded_times(self, source: Any) -> None:
        call(lib.drive_at_recorded_times, self._run, source)

    def at_fixed_depth(self, sources: Sequence[Any], depth: int, stop_ns: int | None, expected_requests: int) -> None:
        pointers = ffi.new("request_source *[]", sources)
        loop = ffi.new("closed_loop *", [pointers, len(sources), depth, stop_ns or NEVER_NS, expected_requests])
        call(lib.drive_at_fixed_depth, self._run, loop)

    def steadily(self, sources: Sequence[Any], depth: int, warm_up: int, measured: int, are_streams: bool) -> int:
        """Records `measured` requests at the full depth, and returns the nanoseconds that they took."""
        pointers = ffi.new("request_source *[]", sources)
        loop = ffi.new("closed_loop *", [pointers, len(sources), depth, NEVER_NS, warm_up + measured, are_streams])
        self.steady_requests += warm_up + measured + depth * len(sources)
        return int(call(lib.drive_steadily, self._run, loop, warm_up, measured))
