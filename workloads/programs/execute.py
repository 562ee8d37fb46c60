"""Running a program with one folder on a modelled drive.

The folder is mounted over itself with FUSE. A C server keeps the bytes in the real files underneath, tells a modelled
file system what the program does, and holds each reply until the drive has done its part.
"""

import os
import resource
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path

from ssdtwin.common.commands import Prepared, as_function
from ssdtwin.common.errors import SsdtwinError, option_error
from ssdtwin.common.latency import NS_PER_US
from ssdtwin.common.memory import available_bytes
from ssdtwin.common.native import Job, no_progress
from ssdtwin.common.notices import Notice
from ssdtwin.common.output import check_folder, make_folder, sole_writer
from ssdtwin.common.scratch_folders import scratch_folder
from ssdtwin.common.units import format_count
from ssdtwin.device_models.namespaces import refuse_namespaces
from ssdtwin.device_models.profiles import Profile
from ssdtwin.device_models.zones import refuse_zoned
from ssdtwin.simulator.emulator.command import check_command
from ssdtwin.simulator.emulator.folder.contents import read_contents, refuse_if_locked, refuse_links_out, warm_up
from ssdtwin.simulator.emulator.folder.cores import divide_cores
from ssdtwin.simulator.emulator.folder.kept_command import kept_command
from ssdtwin.simulator.emulator.folder.mounts import (
    check_fuse,
    check_writable,
    refuse_system_folders,
    stale_mounts_near,
    sync_file_system_of,
    unmount,
)
from ssdtwin.simulator.emulator.folder.server import FolderServer
from ssdtwin.simulator.emulator.folder.transport import measure_fuse
from ssdtwin.simulator.emulator.live_drive import LiveDrive, for_any_client
from ssdtwin.simulator.emulator.results import lateness_fields
from ssdtwin.simulator.targets import check_run_outputs, resolve_model
from ssdtwin.workloads.programs.options import ExecOptions
from ssdtwin.workloads.programs.results import ExecResult, emulations_bottleneck, pace_fields, program_notices

_NULL_BYTES = 2**44
_POLL_S = 0.1


def _clear_stale_mounts(folder: Path) -> Iterator[Notice]:
    for place in stale_mounts_near(folder):
        unmount(place, even_if_busy=True)
        yield Notice("stale-mount-cleared", f"cleared the mount that a killed run left on {place}", "--dir")


def _copy_of(folder: Path, stack: ExitStack) -> Path:
    if Path(tempfile.gettempdir()).resolve().is_relative_to(folder):
        raise option_error("--no-keep-changes", "the copy would be made inside the folder; set TMPDIR to another")
    copy = stack.enter_context(scratch_folder(Path(tempfile.gettempdir()))) / "files"
    done = subprocess.run(["cp", "-a", "--reflink=auto", "--", folder, copy], capture_output=True)
    if done.returncode:
        cause = done.stderr.decode(errors="replace").partition("\n")[0]
        raise SsdtwinError(f"{folder}: could not be copied ({cause}); if there is no room, set TMPDIR to another disk")
    return copy.resolve()


@contextmanager
def _many_descriptors() -> Iterator[None]:
    """The server holds one for each file that the kernel remembers."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


def _run_command(options: ExecOptions, server: FolderServer, guard: int, stack: ExitStack) -> tuple[int, float]:
    """Its status and its time in seconds."""
    stop, endings = options.stop or threading.Event(), list[tuple[int, float]]()

    def await_end() -> None:
        endings.append((command.wait(), time.perf_counter() - started_s))
        server.note_command_ended()

    # By its name, since the working folder that it would inherit can lie under the mount.
    cwd = Path(options.cwd or os.curdir).absolute()
    with kept_command(options.command, options.command_output, cwd, guard) as command:
        # Only now, so that the command keeps the usual limit.
        stack.enter_context(_many_descriptors())
        started_s = time.perf_counter()
        server.note_command_began()
        command.start()
        (waiter := threading.Thread(target=await_end)).start()
        with suppress(KeyboardInterrupt):
            while not endings and not stop.is_set() and not server.has_ended:
                waiter.join(_POLL_S)
        has_ended = bool(endings)
        if (count := command.end()) and has_ended:
            text = f"the command left {format_count(count, 'process')} running, which had to be stopped"
            server.notices.append(Notice("processes-stopped", text))
        waiter.join()
    return endings[0]


def _run(options: ExecOptions, profile: Profile, folder: Path) -> ExecResult:
    notices = list(_clear_stale_mounts(folder))
    make_folder(folder)
    job, keeps = Job(options.progress), options.keep_changes is not False
    with sole_writer(folder, f"--dir: another run is using {folder}; wait for it"), ExitStack() as stack:
        contents = read_contents(folder)
        refuse_if_locked(contents)
        if not keeps:
            refuse_links_out(contents, folder)
        notices += contents.notices
        source = folder if keeps else _copy_of(folder, stack)
        contents = contents if keeps else read_contents(source)
        syncs = keeps and (bool(contents.files) if options.sync is None else options.sync)
        transport = measure_fuse(cores := divide_cores())
        live = LiveDrive(profile, options.seed, 1.0, [options.record_trace, options.requests], job, stack)
        own = {"syncs": syncs, "quick_trip_ns": round(transport.quick_trip_us * NS_PER_US)}
        server = FolderServer(
            source, profile.capacity_bytes or _NULL_BYTES, live.timing_settings(transport), cores, **own
        )
        stack.enter_context(closing(server))
        live.preload([(0, server.add(contents))])
        warm_up(contents, available_bytes(), options.progress or no_progress)
        if options.on_ready:
            options.on_ready([*notices, *profile.notices])
        with server.mounted_on(folder) as guard, server.drained(folder):
            command_status, command_s = _run_command(options, server, guard, stack)
        status = server.totals()
        is_safe = syncs or not keeps or not status.syncs or sync_file_system_of(folder)
        failures = () if is_safe else (Notice("backing-failed", "the folder's real disk failed a sync", "--dir"),)
        pace = pace_fields(status, command_s)
        notices += [*server.notices, *program_notices(status, pace, syncs, live.elapsed_ns)]
        fields = live.finish(tuple(notices), options.save_state, failures)
        fields["bottleneck"] = emulations_bottleneck(pace["limit"]) or fields["bottleneck"]
        return ExecResult(
            **fields,
            **lateness_fields(status.timing, server.stop(), 1.0),
            **pace,
            dir=str(folder),
            command=tuple(os.fspath(word) for word in options.command),
            command_status=command_status,
            synced=syncs,
            kept_changes=keeps,
            used_bytes=status.used_bytes,
            unsynced_bytes=status.unsynced_bytes,
            transport=transport,
        )


def prepare(options: ExecOptions) -> Prepared[ExecResult]:
    profile = resolve_model(options.device, options.overrides, options.state)
    refuse_zoned(profile, "the modelled file system overwrites in place")
    refuse_namespaces(profile, "a folder lies on one block device")
    check_run_outputs(profile, options.outputs)
    if options.keep_changes is False and options.sync is not None:
        raise option_error("--sync", "has no effect on a copy that is thrown away; leave it out", code="no-effect")
    check_fuse()
    folder = Path(os.path.realpath(options.dir))
    refuse_system_folders(folder)
    if not stale_mounts_near(folder):
        check_folder("--dir", options.dir)
        check_writable(folder)
        if options.cwd is not None:
            check_folder("--cwd", options.cwd, must_exist=Path(os.path.realpath(options.cwd)) != folder)
        check_command(options.command, options.cwd or "")
    return Prepared(partial(_run, options, for_any_client(profile), folder))


exec = as_function("exec", ExecOptions, prepare)
