"""The file that holds a drive's state.

It has four parts: a magic line, a header of one line of JSON, the tables of each solid-state drive as C writes them,
and a CRC-32 of all that. The header has the profile's keys that decide where data lies. A state loads under any profile
that agrees on those keys, so that timings and policies can change between runs. Since format 2 the header also carries
the profile itself, so that the drive outlives a change to the catalogue.
"""

import json
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, get_args

from ssdtwin.common.errors import InputError, option_error
from ssdtwin.common.native import Callback, ffi
from ssdtwin.common.output import PathLike, atomic_output
from ssdtwin.common.settings import check_format
from ssdtwin.common.units import format_count
from ssdtwin.device_models.schemas.base import State

STATE_FORMAT = 2
_MAGIC = b"ssdtwin saved drive\n"
_MAX_HEADER_BYTES = 2**24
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
_ALL_LAYOUT_KEYS = {*_LAYOUT_KEYS, "ftl.map_cache", "used"}
# A header has each of these only where it differs from this value.
_USUAL_LAYOUT: dict[str, Any] = {
    "zones": None,
    "ftl.streams": 1,
    "ftl.isolation": "initial",
    "ftl.reclaim_unit_dies": None,
    "namespaces.own": [],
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
    placed = None
    if zones := values.get("zones"):
        shape = zones["shape"]
        placed = {
            "size": shape["size_bytes"],
            "capacity": shape["capacity_bytes"],
            "count": shape["count"],
            "dies": zones["dies"],
        }
    layout = {"zones": placed} | layout
    layout |= {f"ftl.{key}": values["ftl"][key] for key in ("streams", "isolation", "reclaim_unit_dies")}
    # Namespaces that own nothing change no unit's place.
    divided = values["namespaces"]
    owners = [list(each) for each in zip(divided["shares"], divided["own"], strict=True)]
    layout["namespaces.own"] = owners if set(divided["own"]) - {"nothing"} else []
    return layout | {"ftl.map_cache": values["ftl"]["map_cache_bytes"] > 0, "used": values["used"]}


def _saved_value(saved_drive: Mapping[str, Any], key: str) -> Any:
    return saved_drive["layout"].get(key, _USUAL_LAYOUT.get(key))


def _as_saved(layout: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in layout.items() if (key, value) not in _USUAL_LAYOUT.items()}


def misfit(saved_drive: Mapping[str, Any], values: dict[str, Any]) -> str | None:
    """The first key in which a drive's native values differ from the layout of a saved one."""
    return next((key for key, value in layout_of(values).items() if _saved_value(saved_drive, key) != value), None)


class CarriedProfile(NamedTuple):
    """`profiles` has what the files of a drive, and of any members, would hold. The drive's own is named `device`.

    `drives` names the profile of each drive that keeps tables.
    """

    device: str
    profiles: dict[str, dict[str, Any]]
    drives: tuple[str, ...]


class SavedState(NamedTuple):
    """`drives` has the starting state and the layout of each drive that keeps tables. `runs` counts its runs.

    Format 1 carries no profile.
    """

    path: Path
    device: str
    drives: tuple[dict[str, Any], ...]
    runs: int
    carried: CarriedProfile | None

    def check_count(self, device: str, count: int) -> None:
        if count != len(self.drives):
            held = format_count(len(self.drives), "solid-state drive")
            raise UnusableStateError(self.path, f"holds the state of {held}, and {device} has {count}", _SAME_PROFILE)

    def check_fits(self, device: str, drives: Sequence[dict[str, Any]]) -> None:
        self.check_count(device, len(drives))
        for saved, values in zip(self.drives, drives, strict=True):
            if key := misfit(saved, values):
                was, now = json.dumps(_saved_value(saved, key)), json.dumps(layout_of(values)[key])
                cause = f"was saved with {key} = {was}, and {device} has {now}"
                raise UnusableStateError(self.path, cause, _SAME_PROFILE)


def _is_drive(drive: object) -> bool:
    return (
        isinstance(drive, dict)
        and drive.get("state") in get_args(State)
        and isinstance(drive.get("layout"), dict)
        and drive["layout"].keys() - _USUAL_LAYOUT == _ALL_LAYOUT_KEYS
    )


def _carried_in(header: dict[str, Any]) -> CarriedProfile | None:
    """None if the header does not have a profile for each name."""
    profiles, names = header.get("profiles"), tuple(drive.get("profile") for drive in header["drives"])
    if not isinstance(profiles, dict) or not all(isinstance(values, dict) for values in profiles.values()):
        return None
    is_whole = all(isinstance(name, str) and name in profiles for name in (header["device"], *names))
    return CarriedProfile(header["device"], profiles, names) if is_whole else None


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
    device, drives, runs = header.get("device"), header.get("drives"), header.get("runs", 1)
    if not (isinstance(device, str) and type(runs) is int and isinstance(drives, list) and all(map(_is_drive, drives))):
        raise damaged
    carried = None
    if header.get("format") != 1 and not (carried := _carried_in(header)):
        raise damaged
    return SavedState(path, device, tuple(drives), runs, carried)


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


def is_saved_drive(path: Path) -> bool:
    """It leaves a pipe unread, since a profile may come through one."""
    try:
        if not path.is_file():
            return False
        with path.open("rb") as stream:
            return stream.read(len(_MAGIC)) == _MAGIC
    except OSError:
        return False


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
def writing_tables(
    path: PathLike, carried: CarriedProfile, runs: int, drives: Sequence[dict[str, Any]]
) -> Iterator[Callback]:
    described = [
        {"state": values["state"], "layout": _as_saved(layout_of(values)), "profile": name}
        for name, values in zip(carried.drives, drives, strict=True)
    ]
    fields = {"format": STATE_FORMAT, "device": carried.device, "runs": runs, "drives": described}
    line = json.dumps(fields | {"profiles": carried.profiles}, default=str).encode() + b"\n"
    if len(line) > _MAX_HEADER_BYTES:
        raise option_error("--save-state", "the drive's profiles are over the limit of 16 MiB together; shorten them")
    header = _MAGIC + line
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
