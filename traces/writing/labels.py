"""What each format calls a trace's devices and processes, and the notices where that differs from the trace."""

import os
import re
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from ssdtwin.common.errors import option_error
from ssdtwin.common.notices import Notice
from ssdtwin.common.output import PathLike
from ssdtwin.common.text import spreadsheet_text
from ssdtwin.common.units import format_count, format_list
from ssdtwin.traces.reader import TraceProcess

DEFAULT_IOLOG_FILE = "ssdtwin-replay.dat"

_LISTED_DEVICES = 8
_MINOR_BITS = 20
# Linux sets this major number aside for local use, so it names no real drive.
_LOCAL_DEVICE = 240 << _MINOR_BITS
# Linux gives out no pid this large.
_FIRST_MADE_UP_PID = 1 << 22
# fio reads up to 256 bytes of a file's name, and our suffix for a device takes up to 6.
_MOST_FILE_NAME_BYTES = 240

Label = tuple[int, str]


class Labels:
    """A number or a text for each device and process, as the format has it. This base class gives neither."""

    def __init__(self) -> None:
        self._renamed: dict[str, str] = {}

    def device(self, name: str) -> Label:
        return 0, ""

    def process(self, process: TraceProcess) -> Label:
        return 0, ""

    def notices(self) -> Iterator[Notice]:
        if self._renamed:
            pairs = format_list([f"{old} is {new}" for old, new in self._renamed.items()], _LISTED_DEVICES, "; ")
            yield Notice("devices-renamed", f"renamed {format_count(len(self._renamed), 'device')}: {pairs}")


class CsvLabels(Labels):
    def __init__(self) -> None:
        super().__init__()
        self._formulas: set[str] = set()

    def _field(self, text: str) -> str:
        if (safe := spreadsheet_text(text)) != text:
            self._formulas.add(text)
            text = safe
        # Some readers trim a field that is not quoted.
        return '"' + text.replace('"', '""') + '"' if re.search(r'[",\r\n]|^\s|\s$', text) else text

    def device(self, name: str) -> Label:
        return 0, self._field(name)

    def process(self, process: TraceProcess) -> Label:
        return process.pid, self._field(process.name)

    def notices(self) -> Iterator[Notice]:
        if self._formulas:
            names = format_count(len(self._formulas), "name")
            yield Notice(
                "formulas-marked",
                f"put ' before {names} that a spreadsheet would run as a formula; parquet keeps names as they are",
            )


class IologLabels(Labels):
    """fio writes to the files that a log names, so they never come from the trace."""

    def __init__(self, file_name: str) -> None:
        super().__init__()
        self._file_name = file_name
        self._files = 0

    def device(self, name: str) -> Label:
        self._renamed[name] = self._file_name + (f".{self._files}" if self._files else "")
        self._files += 1
        return 0, self._renamed[name]


class MqsimLabels(Labels):
    def __init__(self, first_spare: int = 0) -> None:
        super().__init__()
        self._taken: set[int] = set()
        self._spare = (number for number in count(first_spare) if number not in self._taken)

    def _own_number(self, name: str) -> int | None:
        return int(name) if re.fullmatch(r"[0-9]{1,9}", name) else None

    def _name_of(self, number: int) -> str:
        return str(number)

    def device(self, name: str) -> Label:
        number = self._own_number(name)
        if number is None or number in self._taken:
            number = next(self._spare)
        self._taken.add(number)
        if self._name_of(number) != name:
            self._renamed[name] = self._name_of(number)
        return number, ""


class BlktraceLabels(MqsimLabels):
    def __init__(self) -> None:
        super().__init__(_LOCAL_DEVICE)
        self._made_up_pids = 0
        self._name_of_pid: dict[int, str] = {}
        self._pids_with_several_names: set[int] = set()

    def _own_number(self, name: str) -> int | None:
        match = re.fullmatch(r"(?:([0-9]{1,4})[,:])?([0-9]{1,7})", name)
        if not match or int(match[2]) >> _MINOR_BITS or int(match[1] or 0) >> (32 - _MINOR_BITS):
            return None
        return (int(match[1]) << _MINOR_BITS if match[1] else _LOCAL_DEVICE) | int(match[2])

    def _name_of(self, number: int) -> str:
        return f"{number >> _MINOR_BITS},{number % 2**_MINOR_BITS}"

    def process(self, process: TraceProcess) -> Label:
        pid = process.pid
        # The idle task really has pid 0.
        if not pid and process.name and not re.fullmatch(r"swapper(/\d+)?|<idle>", process.name):
            pid = _FIRST_MADE_UP_PID + self._made_up_pids
            self._made_up_pids += 1
        if process.name and self._name_of_pid.setdefault(pid, process.name) != process.name:
            self._pids_with_several_names.add(pid)
        return pid, process.name

    def notices(self) -> Iterator[Notice]:
        yield from super().notices()
        if self._made_up_pids:
            names = format_count(self._made_up_pids, "process name")
            yield Notice("pids-made-up", f"made up a pid, from {_FIRST_MADE_UP_PID:,}, for {names} that had none")
        if self._pids_with_several_names:
            pids = format_count(len(self._pids_with_several_names), "pid")
            yield Notice(
                "processes-renamed",
                f"{pids} changed name: the file notes each name, but its readers show only the first",
            )


def check_iolog_file(file_name: PathLike, in_use: list[PathLike]) -> str:
    name = os.fspath(file_name)
    if not name.isprintable() or " " in name or not 0 < len(name.encode()) <= _MOST_FILE_NAME_BYTES or name == "-":
        raise option_error(
            "--iolog-file",
            f"fio cannot take {name!r} from a log; give a file's name of 1 to {_MOST_FILE_NAME_BYTES} "
            "bytes without spaces",
        )
    places = (Path(os.path.normpath("/" + name.lstrip("/")) if name.startswith("/") else name), Path(name).resolve())
    if Path(name).is_block_device() or any(
        place.is_relative_to("/dev") and not place.is_relative_to("/dev/shm") for place in places
    ):
        raise option_error(
            "--iolog-file",
            f"{name} is a device, which anyone who replays the log would overwrite; name a plain file, "
            "and give fio --replay_redirect when you mean to use a device",
        )
    if any(Path(path).resolve() == places[1] for path in in_use):
        raise option_error(
            "--iolog-file", f"replaying the log would overwrite {name}, which this command uses; name another"
        )
    return name
