"""A window of the dies' activity, in the JSON trace format that Perfetto opens."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from ssdtwin.common.errors import option_error
from ssdtwin.common.native import enum_name, ffi, lib
from ssdtwin.common.notices import Notice
from ssdtwin.common.output import atomic_output
from ssdtwin.common.units import NS_PER_S, format_time, parse_option, parse_time_ns
from ssdtwin.device_models.drive import Drive, Member
from ssdtwin.device_models.profiles import Profile
from ssdtwin.simulator.drivers.driver import NEVER_NS
from ssdtwin.simulator.options import PerfettoOptions, Window
from ssdtwin.simulator.results.flash_activity import drive_time_ns, members_with_dies
from ssdtwin.simulator.targets import PhysicalDrive

MAX_SLICES = 500_000
MAX_TRACKS = 65_536

_OPTION = "--perfetto-window"


def _window_ns(window: Window) -> tuple[int, int]:
    ends = window.split("..") if isinstance(window, str) else window
    if not isinstance(ends, Sequence) or len(ends) != 2:
        raise option_error(_OPTION, f"{window!r} is not a window; write it like 10ms..25ms, ..5ms or 2s..")
    start_ns, end_ns = (
        default if end in (None, "") else min(parse_option(_OPTION, parse_time_ns, end), NEVER_NS)
        for end, default in zip(ends, (0, NEVER_NS), strict=True)
    )
    if start_ns >= end_ns:
        raise option_error(_OPTION, f"{window!r} does not end after it starts; put the earlier time first")
    return start_ns, end_ns


def _shape(geometry: dict[str, int]) -> tuple[int, int]:
    """The channels, and the dies on all of them."""
    return geometry["channels"], geometry["channels"] * geometry["packages"] * geometry["dies"]


def _microseconds(time_ns: int) -> str:
    return f"{time_ns // 1000}.{time_ns % 1000:03}"


def _naming(kind: str, ids: str, name: str, place: int) -> Iterator[str]:
    yield f'{{"ph":"M",{ids},"name":"{kind}_name","args":{{"name":"{name}"}}}}'
    yield f'{{"ph":"M",{ids},"name":"{kind}_sort_index","args":{{"sort_index":{place}}}}}'


def _events(members: Sequence[Member], log: Any) -> Iterator[str]:
    """A channel is a process, and a die is one of its threads. No two of either share an id."""
    tracks: dict[tuple[int, int], str] = {}
    next_id = 1
    for number, member in members_with_dies(members).items():
        channels, dies = _shape(member.values["geometry"])
        for channel in range(channels):
            pid = next_id
            name = f"member {number}, channel {channel}" if members[1:] else f"channel {channel}"
            yield from _naming("process", f'"pid":{pid}', name, pid)
            for index, die in enumerate(range(channel, dies, channels)):
                tracks[number, die] = f'"pid":{pid},"tid":{pid + 1 + index}'
                yield from _naming("thread", tracks[number, die], f"die {index}", index)
            next_id += 1 + dies // channels
    actions = [enum_name("turn_action", action) for action in range(lib.TURN_ERASE + 1)]
    for turn in log.turns[0 : log.count]:
        name, category = (f"gc {actions[turn.action]}", "gc") if turn.collecting else (actions[turn.action], "host")
        details = "" if turn.action == lib.TURN_ERASE else f',"pages":{turn.pages}'
        details += ',"slc":true' * turn.slc + ',"suspended":true' * turn.suspended
        yield (
            f'{{"ph":"X",{tracks[turn.member, turn.die]},"ts":{_microseconds(turn.start_ns)},'
            f'"dur":{_microseconds(turn.end_ns - turn.start_ns)},"name":"{name}","cat":"{category}",'
            f'"args":{{{details[1:]}}}}}'
        )


class PerfettoExport:
    """Checks the options, `watch`es a drive, and `write`s the file after the run. With no path it does nothing."""

    def __init__(self, options: PerfettoOptions, target: Profile | PhysicalDrive) -> None:
        path, window = options.perfetto, options.perfetto_window
        options.refuse_unless(path is not None, "--perfetto FILE.json", "perfetto_window")
        self._path = path
        self._start_ns, self._end_ns = _window_ns(".." if window is None else window)
        if path is None:
            return
        drives = target.solid_drives if isinstance(target, Profile) else []
        if not drives:
            raise option_error(
                "--perfetto",
                f"{target.name} has no modelled dies to show; choose a model of a solid-state drive, or leave this out",
            )
        self._dies = sum(_shape(drive.native_values()["geometry"])[1] for drive in drives)
        if self._dies > MAX_TRACKS:
            raise option_error(
                "--perfetto", f"{self._dies:,} dies are over the limit of {MAX_TRACKS:,}; use fewer drives"
            )

    def watch(self, drive: object) -> None:
        if self._path is None or not isinstance(drive, Drive):
            return
        self._turns = ffi.new("die_turn[]", MAX_SLICES)
        window = {"start_ns": self._start_ns, "end_ns": self._end_ns}
        room = {"cut_count": MAX_SLICES - self._dies, "capacity": MAX_SLICES, "turns": self._turns}
        self._drive, self._log = drive, ffi.new("turn_log *", window | room)
        for number, member in members_with_dies(drive.members).items():
            lib.flash_begin_log(member.pointer, self._log, number)

    def _notices(self, run_end_ns: int) -> Iterator[Notice]:
        if self._log.end_ns < min(self._end_ns, run_end_ns):
            yield Notice(
                "perfetto-cut-short",
                f"the Perfetto trace stops at {format_time(self._log.end_ns / NS_PER_S)}, at its limit of "
                f"{MAX_SLICES:,} slices; {_OPTION} chooses another part",
                _OPTION,
            )
        elif not self._log.count:
            yield Notice(
                "perfetto-empty",
                f"the Perfetto trace is empty, because no die worked in its window; the run ended at "
                f"{format_time(run_end_ns / NS_PER_S)}",
                _OPTION,
            )

    def write(self, elapsed_s: float) -> tuple[Notice, ...]:
        """Call while the drive is open. Returns a notice if the trace is cut short or empty."""
        if self._path is None:
            return ()
        drive, log = self._drive, self._log
        now_ns = drive_time_ns(drive, round(elapsed_s * NS_PER_S))
        run_end_ns = max(lib.flash_end_log(each.pointer, now_ns) for each in members_with_dies(drive.members).values())
        end_ns = max(min(log.end_ns, run_end_ns), log.start_ns)
        about = json.dumps({"device": drive.profile.name, "modelled": True, "start_ns": log.start_ns, "end_ns": end_ns})
        with atomic_output(self._path) as stream:
            stream.write(b'{"traceEvents":[')
            for number, event in enumerate(_events(drive.members, log)):
                stream.write(f"{',' if number else ''}\n{event}".encode())
            stream.write(f'\n],"displayTimeUnit":"ns","otherData":{about}}}\n'.encode())
        return tuple(self._notices(run_end_ns))
