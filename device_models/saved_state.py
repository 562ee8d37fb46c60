"""The file that holds a drive's state.

It has four parts: a magic line, a header of one line of JSON, the tables of each solid-state drive as C writes them,
and a CRC-32 of all that. The header has the profile's keys that decide where data lies. A state loads under any profile
that agrees on those keys, so that timings and policies can change between runs.
"""

import json
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from io import BufferedReader
from pathlib import Path
from typing import Any, BinaryIO, get_args

from ssdtwin.common.errors import InputError, option_error
from ssdtwin.common.native import Callback, ffi
from ssdtwin.common.output import PathLike, atomic_output
from ssdtwin.common.settings import check_format
from ssdtwin.common.units import format_count
from ssdtwin.device_models.schemas.base import State

STATE_FORMAT = 1
_MAGIC = b"ssdtwin saved drive\n"
_MAX_HEADER_BYTES = 2**20
_CHECKSUM_BYTES = 4

# The keys that decide where data lies, and where each is among a drive's native values.
_LAYOUT_KEYS = {
    **{f"geometry.{key}": ("geometry", key) for key in ("channels", "packages", "dies", "planes", "blocks", "pages")},
    "geometry.page_size": ("geometry", "page_bytes"),
    "striping.chunk_size": ("striping", "chunk_bytes"),
    "striping.domain": ("striping", "domain"),
    "striping.order": ("striping", "order"),
    "flash.cell": ("flash", "cell"),
    "flash.multi_plane": ("flash", "multi_plane"),
    "ftl.mapping_unit": ("ftl", "unit_bytes"),
    **{f"ftl.{key}": ("ftl", key) for key in ("overprovisioning", "mapping", "log_blocks", "placement", "hot_cold")},
    "slc_cache.size": ("slc_cache", "size_bytes"),
}
_SAME_PROFILE = "use the profile and --set that it was saved with"


class UnusableStateError(InputError):
    """`cause` is the message without its remedy, for a caller that has a better one."""

    def __init__(self, path: Path, cause: str, remedy: str) -> None:
        self.cause = f"{path}: {cause}"
        super().__init__(f"{self.cause}; {remedy}", code="unusable-state", option="--state")


def layout_of(values: dict[str, Any]) -> dict[str, Any]:
    layout = {key: values[section][name] for key, (section, name) in _LAYOUT_KEYS.items()}
    layout["ftl.mapping_unit"] = layout["ftl.mapping_unit"] or layout["geometry.page_size"]
    row_bytes = max(layout["ftl.mapping_unit"], layout["geometry.page_size"])
    layout["striping.chunk_size"] = layout["striping.chunk_size"] or row_bytes
    return layout | {"ftl.map_cache": values["ftl"]["map_cache_bytes"] > 0, "used": values["used"]}


@dataclass(frozen=True)
class SavedState:
    """`drives` has the starting state and the layout of each drive that keeps tables. `runs` counts its runs."""

    path: Path
    drives: tuple[dict[str, Any], ...]
    runs: int

    def check_fits(self, device: str, drives: Sequence[dict[str, Any]]) -> None:
        if len(drives) != len(self.drives):
            held = format_count(len(self.drives), "solid-state drive")
            cause = f"holds the state of {held}, and {device} has {len(drives)}"
            raise UnusableStateError(self.path, cause, _SAME_PROFILE)
        for saved, values in zip(self.drives, drives, strict=True):
            for key, value in layout_of(values).items():
                if saved["layout"].get(key) != value:
                    was, now = json.dumps(saved["layout"].get(key)), json.dumps(value)
                    cause = f"was saved with {key} = {was}, and {device} has {now}"
                    raise UnusableStateError(self.path, cause, _SAME_PROFILE)


def _read_header(stream: BinaryIO, path: Path) -> SavedState:
    if stream.read(len(_MAGIC)) != _MAGIC:
        raise UnusableStateError(path, "is not a saved drive", "make one with --save-state")
    damaged = UnusableStateError(path, "its header is damaged", "save the drive again")
    try:
        header = json.loads(stream.readline(_MAX_HEADER_BYTES))
    except (ValueError, RecursionError):
        raise damaged from None
    if not isinstance(header, dict):
        raise damaged
    check_format(header, STATE_FORMAT, str(path))
    drives = header.get("drives")
    if not isinstance(drives, list) or not all(
        isinstance(drive, dict) and drive.get("state") in get_args(State) and isinstance(drive.get("layout"), dict)
        for drive in drives
    ):
        raise damaged
    if type(runs := header.get("runs", 1)) is not int:
        raise damaged
    return SavedState(path, tuple(drives), runs)


@contextmanager
def _opened(path: Path) -> Iterator[BufferedReader]:
    if not path.is_file():
        raise option_error(
            "--state", "is not a file; give a state such as rested, or a file from --save-state", value=path
        )
    try:
        stream = path.open("rb")
    except OSError as error:
        raise option_error("--state", f"cannot read it: {error.strerror}", value=path) from None
    with stream:
        yield stream


def find_saved_state(path: Path) -> SavedState:
    with _opened(path) as stream:
        return _read_header(stream, path)


def _verify_checksum(stream: BinaryIO, path: Path) -> None:
    remaining_bytes, checksum = stream.seek(0, 2) - _CHECKSUM_BYTES, 0
    stream.seek(0)
    while remaining_bytes > 0 and (piece := stream.read(min(remaining_bytes, 2**20))):
        checksum = zlib.crc32(piece, checksum)
        remaining_bytes -= len(piece)
    if stream.read() != checksum.to_bytes(_CHECKSUM_BYTES, "little"):
        raise InputError(
            f"{path}: is cut short or damaged; copy or save it again", code="unusable-state", option="--state"
        )
    stream.seek(0)


@contextmanager
def reading_tables(saved: SavedState) -> Iterator[Callback]:
    with _opened(saved.path) as stream:
        _verify_checksum(stream, saved.path)
        if _read_header(stream, saved.path) != saved:
            raise InputError(f"{saved.path}: has changed since the profile was loaded; load it again")
        yield Callback("state_transfer", lambda data, size: stream.readinto(ffi.buffer(data, size)) == size, False)


@contextmanager
def writing_tables(path: PathLike, device: str, runs: int, drives: Sequence[dict[str, Any]]) -> Iterator[Callback]:
    described = [{"state": values["state"], "layout": layout_of(values)} for values in drives]
    header = (
        _MAGIC
        + json.dumps({"format": STATE_FORMAT, "device": device, "runs": runs, "drives": described}).encode()
        + b"\n"
    )
    checksum = zlib.crc32(header)
    with atomic_output(path, durable=True) as stream:

        def write(data: Any, size_bytes: int) -> bool:
            nonlocal checksum
            checksum = zlib.crc32(ffi.buffer(data, size_bytes), checksum)
            stream.write(ffi.buffer(data, size_bytes))
            return True

        stream.write(header)
        callback = Callback("state_transfer", write, False)
        with callback.failures_raised():
            yield callback
        stream.write(checksum.to_bytes(_CHECKSUM_BYTES, "little"))
