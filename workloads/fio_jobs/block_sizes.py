"""The sizes of a job's requests.

`bs`, `bssplit` and `bsrange` all become one form, so that the C code needs only one: a list in which each entry is as
likely as any other. A size with a share of 30% fills 30% of the entries. A list of several sizes is repeated and then
shuffled, always in the same way.
"""

import random
from functools import lru_cache

from ssdtwin.common.native import lib
from ssdtwin.common.units import GIB
from ssdtwin.workloads.fio_jobs.values import JobOptions, Setting

_DEFAULT_BYTES = 4096
# A long list keeps the sizes from falling into step with the drive's stripes.
_TARGET_ENTRIES, _MOST_ENTRIES = 1000, 4096


def block_bytes(setting: Setting) -> int:
    size_bytes = setting.amount(1, GIB)
    if size_bytes % lib.SECTOR_BYTES:
        remedy = "write it like 4k"
        if size_bytes % 1000 == 0:
            remedy = "write 4KiB for 4,096" if setting.kb_base == 1000 else "to fio 4KiB is 4,000, so write it like 4k"
        raise setting.error(f"{size_bytes:,} bytes is not a multiple of 512; {remedy}")
    return size_bytes


def _shuffled(sizes_bytes: list[int]) -> tuple[int, ...]:
    if len(set(sizes_bytes)) == 1:
        return (sizes_bytes[0],)
    entries = sizes_bytes * max(_TARGET_ENTRIES // len(sizes_bytes), 1)
    draw = random.Random(0).random
    return tuple(sorted(entries, key=lambda _: draw()))


@lru_cache(maxsize=16)
def _split(setting: Setting) -> tuple[int, ...]:
    entries = [part.parts("/") for part in setting.parts(":") if part.value]
    if not entries or any(len(entry) > 2 for entry in entries):
        raise setting.error("expected sizes with their percentages, like 4k/70:64k/30")
    sizes_bytes = [block_bytes(entry[0]) for entry in entries]
    # A percentage of 0 is a blank one to fio.
    percents = [entry[1].amount(0, 100) if entry[1:] and entry[1].value else 0 for entry in entries]
    blanks, rest = percents.count(0), 100 - sum(percents)
    if rest < 0 or (rest and not blanks):
        raise setting.error(f"the percentages add up to {sum(percents)}; make that 100, or leave one blank")
    percents = [percent or rest // blanks for percent in percents]
    percents[max(range(len(percents)), key=lambda at: (percents[at], at))] += 100 - sum(percents)
    least_bytes = min(sizes_bytes)
    if any(size_bytes % least_bytes for size_bytes in sizes_bytes):
        raise setting.error(f"fio would round the sizes down to multiples of {least_bytes:,}; write such multiples")
    return _shuffled([size for size, percent in zip(sizes_bytes, percents, strict=True) for _ in range(percent)])


@lru_cache(maxsize=16)
def _range(setting: Setting) -> tuple[int, ...]:
    ends = setting.parts("-:")
    if len(ends) != 2:
        raise setting.error("expected the least and the greatest size, like 4k-64k")
    least_bytes, most_bytes = sorted(map(block_bytes, ends))
    steps, leftover_bytes = divmod(most_bytes, least_bytes)
    count = _MOST_ENTRIES if leftover_bytes else min(steps, _MOST_ENTRIES)
    multiples = (1 + most_bytes * (2 * at + 1) // (2 * count * least_bytes) for at in range(count))
    sizes_bytes = [min(multiple * least_bytes, most_bytes) for multiple in multiples]
    return _shuffled([least_bytes, *sizes_bytes[1:]])


def sizes_of(options: JobOptions, direction: int) -> tuple[int, ...]:
    """As in fio, bssplit and bsrange outrank bs wherever they stand."""
    split, span = options.for_direction(direction, "bssplit"), options.for_direction(direction, "bsrange")
    if split and span:
        raise split.error(f"the job also has bsrange, from line {span.line}; keep one of them")
    if split:
        return _split(split)
    if span:
        return _range(span)
    fixed = options.for_direction(direction, "bs")
    return (block_bytes(fixed) if fixed else _DEFAULT_BYTES,)
