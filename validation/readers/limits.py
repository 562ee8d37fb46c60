"""What results may hold. The limits of a load are those of `ssdtwin run`, so that every point can be modelled."""

from ssdtwin.common.errors import InputError, check_integer
from ssdtwin.common.units import GIB, MIB, SECTOR_BYTES
from ssdtwin.validation.readers.points import Point

MAX_FILE_BYTES = 64 * MIB
MAX_FILES = 100_000
MAX_POINTS = 100_000
MAX_DEPTH = 65536
MAX_JOBS = 4096
MAX_OUTSTANDING = 2**20
MAX_SIDE_BY_SIDE = 16
_IOPS = (0.001, 10**9)
_LATENCY_US = (0.001, 10**10)
_RUNTIME_S = (0.001, 10**9)


def _check_range(what: str, value: float | None, least: float, most: float) -> None:
    if value is not None and not least <= value <= most:
        raise InputError(f"{what} of {value:g} is outside the limits of {least:g} to {most:,}; check it and its unit")


def check_block_size(bs_bytes: int) -> int:
    if not 0 < bs_bytes <= GIB or bs_bytes % SECTOR_BYTES:
        raise InputError(f"a block size of {bs_bytes:,} bytes is not a multiple of 512 up to 1 GiB; use one like 4k")
    return bs_bytes


def check_point(point: Point) -> Point:
    load = point.load
    check_block_size(load.bs_bytes)
    check_integer("iodepth", load.iodepth, 1, MAX_DEPTH)
    check_integer("numjobs", load.numjobs, 1, MAX_JOBS)
    if load.outstanding > MAX_OUTSTANDING:
        raise InputError(f"iodepth × numjobs is over the limit of {MAX_OUTSTANDING:,}; measure with fewer")
    _check_range("an IOPS value", point.iops, *_IOPS)
    _check_range("an offered rate", load.rate_iops, *_IOPS)
    _check_range("a runtime in seconds", point.runtime_s, *_RUNTIME_S)
    for direction in (point.read, point.write):
        _check_range("a mean latency in µs", direction.mean_us, *_LATENCY_US)
        _check_range("a median latency in µs", direction.p50_us, *_LATENCY_US)
        _check_range("a p99 latency in µs", direction.p99_us, *_LATENCY_US)
        _check_range("a p99.9 latency in µs", direction.p999_us, *_LATENCY_US)
    return point
