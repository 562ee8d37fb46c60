"""The rates and latencies that a data sheet quotes, in TOML, as points."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from ssdtwin.common.errors import InputError
from ssdtwin.common.settings import TIME, check_format, read_toml, size_within, validate
from ssdtwin.common.units import KIB, MIB, NS_PER_S
from ssdtwin.device_models.schemas.base import Iops, Published
from ssdtwin.validation.readers.flags import with_flags
from ssdtwin.validation.readers.limits import MAX_JOBS, check_point
from ssdtwin.validation.readers.points import Direction, DriveState, Load, Measurements, Point

# A sequential rate is taken to be for requests of 1 MiB at this depth, as in `ssdtwin devices --check`.
_SEQUENTIAL_DEPTH = 8
_KEY = re.compile(
    r"""^[ \t]*(?:\[published\]|["']?(?:format|capacity|sequential_\w+|random_\w+_iops\w*|\w+_latency)["']?[ \t]*=)""",
    re.MULTILINE,
)


class DataSheet(Published):
    format: Literal[1] = 1
    jobs: int = Field(default=1, ge=1, le=MAX_JOBS)
    read_latency: Annotated[int | None, TIME] = None
    write_latency: Annotated[int | None, TIME] = None
    random_read_iops_qd1: Iops = None
    random_write_iops_qd1: Iops = None
    capacity: Annotated[int | None, size_within(MIB, 2**50)] = None
    interface: Annotated[Literal["sata", "nvme"] | None, BeforeValidator(lambda name: str(name).lower())] = None
    rpm: Annotated[int, Field(ge=1000, le=30000)] | None = None
    steady: bool = False


def looks_like_data_sheet(text: str) -> bool:
    return bool(_KEY.search(text))


def is_profile(values: dict[str, Any]) -> bool:
    return "kind" in values and "format" in values


def _sheet(path: Path) -> DataSheet:
    values = read_toml(path)
    check_format(values, 1, str(path))
    published = values.pop("published", {})
    if not isinstance(published, dict):
        raise InputError(f"{path}: published: should be a section, [published], and not a single value")
    # A profile's published random writes are by definition those of the steady state.
    values = {"steady": True} if is_profile(values) else values
    if twice := sorted(values.keys() & published.keys()):
        raise InputError(f"{path}: {twice[0]}: is both at the top and under [published]; keep one")
    return validate(DataSheet, values | published, str(path))


def _quoted_loads(sheet: DataSheet, op: str) -> Iterator[tuple[str, Load, Direction]]:
    share = float(op == "read")
    state: DriveState | None = "steady" if sheet.steady and op == "write" else None
    if bytes_per_s := getattr(sheet, key := f"sequential_{op}"):
        yield key, Load(False, share, MIB, _SEQUENTIAL_DEPTH), Direction(bytes_per_s / MIB)
    if iops := getattr(sheet, key := f"random_{op}_iops"):
        yield key, Load(True, share, 4 * KIB, sheet.depth, sheet.jobs, state=state), Direction(iops)
    iops, latency_ns = getattr(sheet, key := f"random_{op}_iops_qd1"), getattr(sheet, f"{op}_latency")
    if latency_ns == 0:
        raise InputError(f'{op}_latency: is 0; write it like "80us", or leave it out')
    if iops or latency_ns:
        # A quoted latency is that of a write which finds room in the cache, whatever the drive can sustain.
        state = "filled" if state and not iops else state
        side = Direction(iops or NS_PER_S / latency_ns, latency_ns and latency_ns / 1000)
        yield key if iops else f"{op}_latency", Load(True, share, 4 * KIB, 1, state=state), side


def read_data_sheet(path: Path) -> Measurements:
    sheet = _sheet(path)
    try:
        points = [
            check_point(Point(str(path), key, load, *((side, Direction()) if op == "read" else (Direction(), side))))
            for op in ("read", "write")
            for key, load, side in _quoted_loads(sheet, op)
        ]
    except InputError as error:
        raise error.at(str(path)) from None
    stated = {key: getattr(sheet, key) for key in ("capacity", "interface", "rpm") if getattr(sheet, key)}
    if not points and not stated:
        raise InputError(f'{path}: quotes no figures; add some, like sequential_read = "550MB/s"')
    return Measurements(tuple(with_flags(point, {}) for point in points), stated | {"data_sheet": True})
