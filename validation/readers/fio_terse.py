"""fio's terse output, versions 2 to 5: a line of numbers for each job, with no options.

Nothing marks where one report ends and the next begins, and --status-interval prints many for one run. So a new report
is taken to begin after other text, where the group's number falls, or where it repeats with other disk statistics. A
report whose totals can have grown from those of the one before replaces it.
"""

import re
from dataclasses import dataclass, replace
from itertools import groupby

from ssdtwin.common.errors import InputError
from ssdtwin.common.units import KIB
from ssdtwin.validation.readers.fio_jobs import (
    DEPTH_LEVELS,
    TOTAL_ROW,
    UNIFIED,
    DiskCounts,
    Job,
    Report,
    Transfers,
    amount,
    commonest_level,
    continues,
    total_latency_us,
)

_START = re.compile(r"(?:(2)|([345]);fio-[^;]*);([^;]*);(\d{1,9});(\d{1,9});(?=\d+;\d+;\d+;\d+;.*%=)")
# Places among the fields of one direction.
_KIB, _IOPS, _RUNTIME, _GROUP_SHARE = 0, 2, 3, 38
_SLAT_MEAN, _CLAT_MIN, _CLAT_MAX, _CLAT_MEAN, _LAT_MEAN = 6, 8, 9, 10, 34
_PERCENTILES = slice(12, 32)
_DIRECTION_FIELDS = {"2": 41, "3": 41, "4": 41, "5": 47}
_CPU_FIELDS = 5
_LATENCY_LEVELS = 22
# A line with this share of its group's bandwidth is the whole group.
_ALONE = 0.9
# A name, the reads and writes, their merges, three times and the utilisation. An array has more after that.
_DISK = re.compile(r";([a-z][^;]*);(\d{1,20});(\d{1,20});(\d{1,20});(\d{1,20});\d+;\d+;\d+;[\d.]+%")


@dataclass(frozen=True)
class _Line:
    """`disks` is the same on every line of a report. `shares` are of the group's reads and writes."""

    number: int
    job: Job
    disks: list[str]
    shares: tuple[float, float]


def _number(field: str) -> float:
    # fio divides by zero for the shares of a job that has yet to begin.
    return 0.0 if field.endswith("nan%") else amount(field.removesuffix("%"), "a field")


def _transfers(fields: list[str]) -> Transfers:
    if not _number(fields[_KIB]):
        return Transfers()
    percentiles = {_number(key): _number(value) for key, _, value in (f.partition("=") for f in fields[_PERCENTILES])}
    return Transfers(
        iops=_number(fields[_IOPS]),
        total_bytes=_number(fields[_KIB]) * KIB,
        runtime_ms=_number(fields[_RUNTIME]),
        mean_us=total_latency_us(*(_number(fields[at]) for at in (_SLAT_MEAN, _CLAT_MEAN, _LAT_MEAN))),
        # Percentiles are cut down to whole microseconds, so a median of 0 is a value.
        p50_us=(_number(fields[_SLAT_MEAN]) + percentiles[50] or None) if 50 in percentiles else None,
        p99_us=percentiles.get(99) or None,
        p999_us=percentiles.get(99.9) or None,
        range_us=(_number(fields[_CLAT_MIN]), _number(fields[_CLAT_MAX])),
    )


def _line(number: int, start: re.Match[str], following: str) -> _Line:
    version = start[1] or start[2]
    fields, width = start.string[start.end() :].rstrip().split(";"), _DIRECTION_FIELDS[version]
    sides = []
    while len(fields) > width and "%=" in fields[_PERCENTILES.start]:
        sides.append(fields[:width])
        fields = fields[width:]
    end = _CPU_FIELDS + len(DEPTH_LEVELS) + _LATENCY_LEVELS
    if len(fields) < end or not sides or not all(field.endswith("%") for field in fields[_CPU_FIELDS:end]):
        raise InputError("the terse line is cut short or damaged; run fio again with --output=FILE")
    if len(sides) == 1:
        raise InputError(UNIFIED)
    job = Job(
        name=start[3],
        group=int(start[4]),
        read=_transfers(sides[0]),
        write=_transfers(sides[1]),
        depth_level=commonest_level([_number(field) for field in fields[_CPU_FIELDS:end]]),
        cpu_share=(_number(fields[0]) + _number(fields[1])) / 100,
        error=int(start[5]),
        trims=version != "3" and len(sides) > 2 and _number(sides[2][_KIB]) > 0,
        # The description is last, or in version 2 on a line of its own.
        description=following if following.startswith(";") else ";".join(fields[end:]),
    )
    last_disk = max((at for at, field in enumerate(fields) if re.fullmatch(r"[\d.]+%", field)), default=0)
    shares = _number(sides[0][_GROUP_SHARE]) / 100, _number(sides[1][_GROUP_SHARE]) / 100
    return _Line(number, job, fields[end : last_disk + 1], shares)


def _split_by_shares(lines: list[_Line]) -> list[list[_Line]]:
    """Without disk statistics, only this tells a group's jobs from repeated reports: their shares add up to one."""
    count = round(max(sum(line.shares[side] for line in lines) for side in (0, 1)))
    if count < 2 or len(lines) % count or lines[0].job.group != lines[-1].job.group:
        return [lines]
    size = len(lines) // count
    return [lines[at : at + size] for at in range(0, len(lines), size)]


def _disks(fields: list[str]) -> tuple[DiskCounts, ...]:
    return tuple(
        DiskCounts(name, (int(reads) + int(read_merges), int(writes) + int(write_merges)))
        for name, reads, writes, read_merges, write_merges in _DISK.findall(";".join(["", *fields]))
    )


def _report(lines: list[_Line]) -> Report:
    jobs: list[Job] = []
    for _, group in groupby((line.job for line in lines), lambda job: job.group):
        members = list(group)
        # A group's only line may sum up many jobs.
        jobs += members if len(members) == 1 else [replace(job, members=1) for job in members]
    return Report(lines[0].number, tuple(jobs), _disks(lines[-1].disks))


def terse_reports(lines: list[str], problems: list[str]) -> list[Report]:
    """The last report of each run."""
    batches: list[list[_Line]] = []
    damaged: set[tuple[int, int]] = set()
    last = None
    for number, text in enumerate(lines, 1):
        start = _START.match(text.lstrip())
        if not start or start[3] == TOTAL_ROW:
            last = last if text[:1] in ("", ";") else None
            continue
        try:
            line = _line(number, start, lines[number] if number < len(lines) else "")
        except InputError as error:
            problems.append(f"line {number}: {error}")
            # The rest of its group, in this batch or the next, would pass for a load of fewer jobs.
            damaged |= {(len(batches) - 1, int(start[4])), (len(batches), int(start[4]))}
            continue
        # Every report begins with the lowest group, and disk statistics move on while an interim one is printed.
        if last is None or line.job.group < last.job.group + (line.disks != last.disks):
            batches.append([])
        batches[-1].append(last := line)

    reports: list[Report] = []
    for at, batch in enumerate(batches):
        whole = [line for line in batch if (at, line.job.group) not in damaged or max(line.shares) > _ALONE]
        for report in map(_report, _split_by_shares(whole) if whole else []):
            if reports and continues(reports[-1], report):
                reports.pop()
            reports.append(report)
    return reports
