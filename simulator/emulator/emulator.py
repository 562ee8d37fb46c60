"""A modelled drive that is served in the background.

A C server speaks NBD on a thread of its own. It keeps the data in the backing file, passes each request to the model,
and holds the reply until the model's completion time, less the time that the socket will add. This module does what
comes before and after: it opens the file, the socket and the model, measures the socket (`transport.py`), checks that
the machine can keep up (`headroom.py`), and at the end saves the drive and builds the result.
"""

import os
import weakref
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from ssdtwin.common.commands import as_constructor
from ssdtwin.common.errors import InputError, SsdtwinError, option_error, refuse_unused
from ssdtwin.common.latency import NS_PER_US
from ssdtwin.common.native import Job, ffi, lib
from ssdtwin.common.notices import Notice
from ssdtwin.common.units import NS_PER_S, SECTOR_BYTES, Quantity, format_time, parse_option, parse_time_ns, size_option
from ssdtwin.device_models.namespaces import refuse_namespaces
from ssdtwin.device_models.profiles import Profile
from ssdtwin.device_models.zones import refuse_zoned
from ssdtwin.simulator.emulator.backing import continued, data_extents, opened_backing, state_path_of
from ssdtwin.simulator.emulator.endpoint import listening
from ssdtwin.simulator.emulator.headroom import estimate_headroom
from ssdtwin.simulator.emulator.live_drive import LiveDrive, for_any_client
from ssdtwin.simulator.emulator.options import EmulatorOptions
from ssdtwin.simulator.emulator.results import ServeResult, ServeStatus, serving_fields, status_between
from ssdtwin.simulator.emulator.server import Server
from ssdtwin.simulator.emulator.transport import given_trip_notices, measure_transport
from ssdtwin.simulator.targets import check_run_outputs, resolve_model

_NULL_DEFAULT_BYTES, _NULL_MAX_BYTES = 2**40, 2**60
_PREFERRED_BLOCK_BYTES = 4096


def _time_option_ns(option: str, value: Quantity, least_ns: int, most_ns: int) -> int:
    time_ns = parse_option(option, partial(parse_time_ns, bare_is_seconds=True), value)
    if not least_ns <= time_ns <= most_ns:
        limits = f"{format_time(least_ns / NS_PER_S)} to {format_time(most_ns / NS_PER_S)}"
        raise option_error(option, f"{value!r} is outside the limits of {limits}")
    return time_ns


@dataclass(frozen=True)
class Setup:
    """What follows from the options, once they have been checked."""

    profile: Profile
    state_path: Path | None
    trip_ns: int | None
    timeout_ns: int


def check_options(options: EmulatorOptions) -> Setup:
    profile, backing = resolve_model(options.device, options.overrides, options.state), options.backing
    refuse_zoned(profile, "NBD has no zone commands")
    refuse_namespaces(profile, "the emulator serves one block device")
    refuse_unused(("--no-sync", None if options.sync else True, backing, "--backing"))
    options.refuse_unless(options.port is not None, "--port", "bind")
    if options.socket is not None and options.port is not None:
        raise InputError("--socket and --port: the emulator listens on one; leave out the other", option="--socket")
    if options.slowdown != 1 and not profile.settings:
        raise option_error(
            "--slowdown", "null takes no time, so there is none to stretch; leave it out", code="no-effect"
        )
    state_path = state_path_of(backing) if backing is not None and profile.solid_drives else None
    own_files = {name: path for name, path in (("backing", backing), ("save_state", state_path)) if path is not None}
    check_run_outputs(profile, own_files | options.outputs, [options.socket])
    trip = options.round_trip
    return Setup(
        profile,
        state_path,
        None if trip is None else _time_option_ns("--round-trip", trip, 0, NS_PER_S // 10),
        _time_option_ns("--client-timeout", options.client_timeout, NS_PER_S // 10, 86400 * NS_PER_S),
    )


class Emulator:
    """Serves from when it is made until `stop`, or the end of a `with` block. Clients connect to `uri`.

    `notices` has the warnings that are known at the start, and `result` is None until it has stopped.
    """

    @as_constructor(EmulatorOptions)
    def __init__(self, options: EmulatorOptions) -> None:
        setup = check_options(options)
        profile, trip_ns = setup.profile, setup.trip_ns
        self.slowdown = float(options.slowdown)
        self._syncs = options.sync and options.backing is not None
        self._state_path = setup.state_path
        self._job = Job(options.progress)
        self.result: ServeResult | None = None
        with ExitStack() as stack:
            self._backing = stack.enter_context(opened_backing(options.backing))
            profile = continued(profile, self._backing)
            self.size_bytes = self._export_bytes(options.size, profile)
            profile = for_any_client(profile)
            endpoint = stack.enter_context(listening(options.socket, options.port, options.bind))
            self.uri = endpoint.uri
            logs = [options.record_trace, options.requests]
            self._live = LiveDrive(profile, options.seed, self.slowdown, logs, self._job, stack)
            if self._backing.is_newer_than_its_state:
                self._live.preload(data_extents(self._backing.descriptor))
            self.transport = measure_transport(endpoint.listener)
            trip_notices = () if trip_ns is None else tuple(given_trip_notices(trip_ns, self.transport))
            if trip_ns is not None:
                self.transport = replace(self.transport, round_trip_us=trip_ns / NS_PER_US, slow_wake_us=0.0)
            self._headroom = self._job.run(lambda: estimate_headroom(profile, self.slowdown, self.transport, self._job))
            of_timing = (*trip_notices, *(each.notice for each in self._headroom.reads))
            self.notices = (*endpoint.notices, *profile.notices, *of_timing)
            self._backing.grow_to(self.size_bytes)
            if self._syncs:
                self._backing.sync()
            if self._state_path and not self._state_path.exists():
                # Saved now, so that the starting state survives if the server is killed.
                self._live.save(self._state_path)
                # Files' times are coarse, and the first write may come within the same tick.
                os.utime(self._state_path, (0, os.fstat(self._backing.descriptor).st_mtime - 1))
            settings = self._server_settings(endpoint.listener.fileno(), setup.timeout_ns)
            self._server = stack.enter_context(closing(Server("nbd", settings)))
            self._server.start()
            self._last_totals = self._server.totals()
            self._stack = stack.pop_all()
        # An emulator that is garbage collected must not serve from freed memory. It ends as after a failure, and
        # writes no files.
        self._abandon = weakref.finalize(self, self._stack.__exit__, SystemExit, SystemExit(), None)

    def _export_bytes(self, size: Quantity | None, profile: Profile) -> int:
        most_bytes = profile.capacity_bytes or _NULL_MAX_BYTES
        found_bytes = self._backing.found.st_size // SECTOR_BYTES * SECTOR_BYTES if self._backing.found else 0
        size_bytes = size_option("--size", size, SECTOR_BYTES, most_bytes)
        size_bytes = size_bytes or profile.capacity_bytes or found_bytes or _NULL_DEFAULT_BYTES
        if size_bytes % SECTOR_BYTES:
            raise option_error("--size", f"{size_bytes:,} bytes is not a multiple of 512; write it like 256MiB")
        self._backing.check_size(size_bytes, most_bytes)
        return size_bytes

    def _server_settings(self, listener: int, timeout_ns: int) -> dict[str, Any]:
        profile = self._live.drive.profile
        description = f"{profile.name}, modelled by ssdtwin".encode(errors="replace")[-lib.MAX_DESCRIPTION_BYTES :]
        return {
            "timing": self._live.timing_settings(self.transport),
            "listener": listener,
            "backing_descriptor": self._backing.descriptor,
            "syncs": self._syncs,
            "size_bytes": self.size_bytes,
            "preferred_block_bytes": _PREFERRED_BLOCK_BYTES,
            "is_rotational": len(self._live.flash_drives) < len(self._live.drive.members),
            "description": ffi.new("char[]", description.decode(errors="ignore").encode()),
            "client_timeout_ns": timeout_ns,
        }

    def status(self) -> ServeStatus:
        """Raises the server's error, if one has ended it."""
        if self._abandon.alive and self._server.has_ended:
            self.stop()
        if not self._abandon.alive:
            raise InputError(f"the emulator at {self.uri} has stopped; its metrics are in its result")
        before, self._last_totals = self._last_totals, self._server.totals()
        return status_between(before, self._last_totals, self.slowdown)

    def _sync_backing(self) -> tuple[Notice, ...]:
        """A state is saved only beside data that is safe."""
        try:
            if self._syncs:
                self._backing.sync()
        except OSError as error:
            self._state_path = None
            return (Notice("state-not-saved", f"the drive was not saved: {error}"),)
        return ()

    def stop(self) -> ServeResult:
        """Completes the requests that it has, closes the connections, and saves the drive and the files."""
        if self.result:
            return self.result
        if not self._abandon.detach():
            raise SsdtwinError(f"the emulator at {self.uri} failed, so it has no result")
        with self._stack:
            lateness = self._server.stop()
            statistics, shortfalls = self._live.statistics, self._headroom.reads
            if statistics.counts.requests[lib.OP_WRITE]:
                shortfalls += self._headroom.writes
            times_ns = statistics.last_completion_ns, self._live.elapsed_ns
            own, notices = serving_fields(
                self._server.totals(), lateness, self.slowdown, self._syncs, shortfalls, *times_ns
            )
            failures = self._sync_backing()
            self.result = ServeResult(
                **self._live.finish(notices, self._state_path, failures),
                **own,
                uri=self.uri,
                size_bytes=self.size_bytes,
                transport=self.transport,
            )
        return self.result

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._abandon.alive:
            self.stop()
