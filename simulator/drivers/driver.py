"""Feeding a stream of requests to a modelled drive."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol

from ssdtwin.common.native import Job, call, ffi, lib, owned
from ssdtwin.common.notices import Notice
from ssdtwin.device_models.drive import Drive, Member
from ssdtwin.simulator.results.flash_activity import members_with_dies
from ssdtwin.simulator.results.namespace_service import new_statistics

NEVER_NS = 2**63 - 1
# Warm-ups count as ending together if they end within this share of the run.
_NOTABLE_SHARE = 0.01


class RequestTarget(Protocol):
    """A modelled or a real drive."""

    @property
    def pointer(self) -> Any: ...
    @property
    def members(self) -> Sequence[Member]: ...
    def uncounted(self) -> AbstractContextManager[None]: ...


@dataclass(frozen=True)
class Stream:
    """A job or a tenant, as C's `request_stream` describes it."""

    source: Any
    statistics: Any = ffi.NULL
    is_open_loop: bool = False
    delay_ns: int = 0
    ramp_ns: int = 0
    runtime_ns: int = NEVER_NS
    asks_below: int = 0
    fills_runtime: bool = False
    ends_with_flush: bool = False
    flush_offset_bytes: int = 0
    ends_by_itself: bool = False
    pads_to_pages: bool = False
    first_awaited: int = 0
    awaited_count: int = 0
    ends: int = lib.STREAM_ENDS_NONE
    ends_only_by_failing: bool = False
    group: int = 0
    flow_id: int = 0
    flow_weight: int = 0
    flow_sleep_ns: int = 0


class StreamRun(NamedTuple):
    """When a stream's counted part began and ended, on the clock of its statistics. They are -1 if it had none."""

    began_ns: int
    ended_ns: int
    warm_up_requests: int
    issued_by_depth: tuple[int, ...]
    was_stopped: bool = False


def warm_up_notices(runs: Sequence[StreamRun]) -> Iterator[Notice]:
    """For streams that ran side by side."""
    first_ns, last_ns = min(run.began_ns for run in runs), max(run.ended_ns for run in runs)
    if any(run.warm_up_requests and run.began_ns - first_ns > _NOTABLE_SHARE * (last_ns - first_ns) for run in runs):
        yield Notice(
            "uneven-warm-ups",
            "the warm-ups ended at different times, so the totals understate the drive's rate; see each job's or "
            "tenant's own results",
        )


class Driver:
    """One run on a drive. `requests_descriptor` is a file for a CSV line on each request, or -1."""

    def __init__(self, drive: RequestTarget, job: Job, requests_descriptor: int, logs_sources: bool = False) -> None:
        self.statistics = new_statistics(drive.profile if isinstance(drive, Drive) else None)
        queues = max((member.settings.host.queues for member in drive.members), default=1)
        self.statistics.queue_count = queues if queues > 1 else 0
        self._run = ffi.new(
            "driver_run *", [drive.pointer, self.statistics, job.control, requests_descriptor, logs_sources]
        )
        self._drive = drive
        self.steady_requests = 0

    @property
    def wrapped(self) -> int:
        return int(self._run.wrapped)

    @property
    def held_back(self) -> int:
        return int(self._run.held_back)

    @contextmanager
    def phases(self) -> Iterator[Callable[[Sequence[Stream]], list[StreamRun]]]:
        """Gives a function that runs streams side by side to their ends. Each call begins where the last ended."""
        with owned(call(lib.streams_open, self._run), lib.streams_close) as pointer:
            yield partial(self._run_phase, pointer)
            call(lib.streams_finish, pointer)

    def _run_phase(self, pointer: Any, streams: Sequence[Stream]) -> list[StreamRun]:
        native = ffi.new("request_stream[]", [vars(each) for each in streams])
        recording = members_with_dies(self._drive.members).values()
        for member in recording:
            lib.flash_pause_activity(member.pointer, lib.device_now_ns(self._drive.pointer))
        with self._drive.uncounted():
            call(lib.streams_warm_up, pointer, native, len(streams))
        for member in recording:
            now_ns = lib.device_now_ns(self._drive.pointer)
            lib.flash_resume_activity(member.pointer, now_ns, lib.streams_uncounted_ns(pointer))
        call(lib.streams_run, pointer)
        return [
            StreamRun(
                each.began_ns, each.ended_ns, each.warm_up_requests, tuple(each.issued_by_depth), each.was_stopped
            )
            for each in native
        ]

    def at_fixed_depth(self, sources: Sequence[Any], depth: int, stop_ns: int | None, expected_requests: int) -> None:
        pointers = ffi.new("request_source *[]", sources)
        loop = ffi.new("closed_loop *", [pointers, len(sources), depth, stop_ns or NEVER_NS, expected_requests])
        call(lib.drive_at_fixed_depth, self._run, loop)

    def steadily(self, sources: Sequence[Any], depth: int, warm_up: int, measured: int, are_streams: bool) -> int:
        """After `warm_up` requests, records `measured` more at the full depth, and returns their span in ns."""
        pointers = ffi.new("request_source *[]", sources)
        loop = ffi.new("closed_loop *", [pointers, len(sources), depth, NEVER_NS, warm_up + measured, are_streams])
        self.steady_requests += warm_up + measured + depth * len(sources)
        return int(call(lib.drive_steadily, self._run, loop, warm_up, measured))

    def times_to_reach(self, sources: Sequence[Any], depth: int, marks: Sequence[int]) -> list[int]:
        """The time in ns at which each of these rising numbers of requests has completed. It records nothing."""
        pointers, times_ns = ffi.new("request_source *[]", sources), ffi.new("int64_t[]", len(marks))
        loop = ffi.new("closed_loop *", [pointers, len(sources), depth, NEVER_NS, marks[-1]])
        call(lib.drive_to_marks, self._run, loop, list(marks), times_ns, len(marks))
        return list(times_ns)
