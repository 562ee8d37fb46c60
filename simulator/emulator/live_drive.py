"""A model that follows the machine's clock, with the files that record it. Every transport serves one."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from ssdtwin.common.errors import SsdtwinError
from ssdtwin.common.latency import NS_PER_US
from ssdtwin.common.native import Job, call, ffi, lib, owned
from ssdtwin.common.notices import Notice
from ssdtwin.common.output import PathLike, output_descriptor
from ssdtwin.common.units import KIB, MIB
from ssdtwin.device_models.drive import open_drive
from ssdtwin.device_models.long_run import MOVING_ON
from ssdtwin.device_models.profiles import Profile
from ssdtwin.device_models.starting_states import for_load, may_have_gaps
from ssdtwin.simulator.drivers.driver import Driver
from ssdtwin.simulator.results.flash_activity import drive_time_ns, members_with_dies
from ssdtwin.simulator.results.run import result_fields

SMALL_BYTES, LARGE_BYTES = 4 * KIB, 128 * KIB


@dataclass(frozen=True)
class Delays:
    """What a transport adds to a request, on the machine's clock.

    A reply leaves early by the round trip, and by `us_per_mib` for a read's data. Most of the round trip is the time
    to wake the client, which takes `slow_wake_us` more after a long wait.
    """

    round_trip_us: float
    slow_wake_us: float
    us_per_mib: float


def delays_from(small_ns: float, large_ns: float, slow_ns: float) -> tuple[float, float, float]:
    """The fields of `Delays`, from what was added to small and large reads, and to small ones after a long wait."""
    ns_per_byte = max(large_ns - small_ns, 0) / (LARGE_BYTES - SMALL_BYTES)
    trip_ns = max(small_ns - SMALL_BYTES * ns_per_byte, 0)
    return trip_ns / NS_PER_US, max(slow_ns - small_ns, 0) / NS_PER_US, ns_per_byte * MIB / NS_PER_US


@contextmanager
def fixed_delay(delay_ns: int) -> Iterator[dict[str, Any]]:
    """The `timing_settings` of a drive on which every request takes this long, for measuring a transport."""
    with ExitStack() as stack:
        null = stack.enter_context(owned(call(lib.null_device_open), lib.device_close))
        path = ffi.new("host_path *", {"delay_ns": delay_ns, "cores": 1})
        drive = stack.enter_context(owned(call(lib.host_cpu_open, null, path), lib.device_close))
        counts = ffi.new("run_statistics *")
        live = ffi.new("live_settings *", [drive, counts, 1.0, -1, -1])
        yield {"model": stack.enter_context(owned(call(lib.live_drive_open, live), lib.live_drive_close))}


def for_any_client(profile: Profile) -> Profile:
    """What the clients will do is not known, so the drive starts as for a load that writes."""
    return profile if profile.saved else for_load(profile, True)


class LiveDrive:
    """`logs` are the files for the trace and the list of requests. It lasts as long as `stack`."""

    def __init__(
        self, profile: Profile, seed: int, slowdown: float, logs: list[PathLike | None], job: Job, stack: ExitStack
    ) -> None:
        self._job = job
        self._log_files = [stack.enter_context(ExitStack()) for _ in logs]
        descriptors = [
            each.enter_context(output_descriptor(path)) for each, path in zip(self._log_files, logs, strict=True)
        ]
        self.drive = job.run(lambda: stack.enter_context(open_drive(profile, seed, job)))
        # On the stack, so that it outlives the server even if this object is dropped.
        self.statistics = stack.enter_context(Driver(self.drive, job, -1).statistics)
        self.flash_drives = [member.pointer for member in members_with_dies(self.drive.members).values()]
        self._flash_array = stack.enter_context(ffi.new("device *[]", self.flash_drives))
        live = ffi.new("live_settings *", [self.drive.pointer, self.statistics, slowdown, *descriptors])
        self._model = stack.enter_context(owned(call(lib.live_drive_open, live), lib.live_drive_close))

    def preload(self, extents: Iterable[tuple[int, int]]) -> None:
        """For data from before the run. A drive with gaps would otherwise read it without touching its flash."""
        if not may_have_gaps(self.drive.profile):
            return
        for each in self.flash_drives:
            lib.flash_preload_only_gaps(each)
        for start_bytes, end_bytes in extents:
            if end_bytes > start_bytes:
                call(lib.device_preload, self.drive.pointer, start_bytes, end_bytes - start_bytes)

    def timing_settings(self, delays: Delays) -> dict[str, Any]:
        return {
            "model": self._model,
            "flash_drives": self._flash_array,
            "flash_drive_count": len(self.flash_drives),
            "round_trip_ns": round(delays.round_trip_us * NS_PER_US),
            "slow_wake_ns": round(delays.slow_wake_us * NS_PER_US),
            "reply_ns_per_byte": delays.us_per_mib * NS_PER_US / MIB,
        }

    @property
    def elapsed_ns(self) -> int:
        return drive_time_ns(self.drive, self.statistics.last_completion_ns)

    def save(self, path: PathLike | None) -> None:
        self._job.run(lambda: self.drive.save(path, self._job))

    def _write_files(self, state_path: PathLike | None) -> Iterator[Notice]:
        """A failure becomes a notice, so that a full disk does not also lose the result."""
        try:
            self.save(state_path)
        except (SsdtwinError, OSError) as error:
            yield Notice("state-not-saved", f"the drive was not saved: {error}")
        finishers = (lib.live_drive_finish_trace, lib.live_drive_finish_requests)
        for file, finish in zip(self._log_files, finishers, strict=True):
            try:
                with file:
                    call(finish, self._model)
            except (SsdtwinError, OSError) as error:
                yield Notice("file-not-written", f"a file was not written: {error}")

    def finish(
        self, notices: tuple[Notice, ...], state_path: PathLike | None, failures: tuple[Notice, ...] = ()
    ) -> dict[str, Any]:
        """Saves the drive and the logs. Gives the fields of a `LiveResult`, but for those of lateness.

        `failures` tell of files that the caller could not write.
        """
        fields = result_fields(self.statistics, self.drive, self.elapsed_ns, notices, continuation=MOVING_ON)
        failures += tuple(self._write_files(state_path))
        is_saved = state_path and all(each.code != "state-not-saved" for each in failures)
        return fields | {
            "notices": failures + fields["notices"],
            "saved_state": str(state_path) if is_saved else None,
            "wrote_all_files": not failures,
        }
