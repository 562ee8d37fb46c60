"""fio's JSON and json+ output, wherever it stands among other text."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ssdtwin.common.errors import InputError
from ssdtwin.common.units import KIB
from ssdtwin.validation.readers.fio_jobs import (
    LEAST_OVERLAP,
    P50,
    P99,
    P999,
    TOTAL_ROW,
    UNIFIED,
    DiskCounts,
    Job,
    Report,
    Transfers,
    amount,
    commonest_level,
    continues,
    same_jobs,
    total_latency_us,
)
from ssdtwin.validation.readers.fio_json_options import Pairs, global_states, with_options, with_printed_options
from ssdtwin.validation.readers.fio_options import time_s, whole_number

Table = dict[str, Any]
Printed = Mapping[tuple[str, int], dict[str, str]]

# The other keys come first once a tool has sorted them.
_START = re.compile(r'\{\s*"(?:fio version|client_stats|disk_util|global options|jobs)"\s*:')
_LEVEL_KEYS = ("1", "2", "4", "8", "16", "32", ">=64")
# `timestamp` and `elapsed` are whole seconds.
_CLOCK_SLACK_S = 1
# The number of jobs is their summed runtime over the group's, which is too rough in a shorter run.
_LEAST_MS_TO_COUNT_JOBS = 250


class _Object(dict[str, Any]):
    """fio repeats a key for an option that was given twice, so `pairs` keeps them all."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.pairs = pairs


def _table(parent: Table, key: str) -> Table:
    table = parent.get(key, {})
    if not isinstance(table, dict):
        raise InputError(f'"{key}" is not a JSON object; use fio\'s output unchanged')
    return table


def _number(table: Table, key: str, default: float | None = None) -> float:
    return amount(table.get(key, default), f'"{key}"')


def _latency(side: Table, kind: str) -> tuple[Table, float]:
    """The statistics, and µs for each of their units: fio 2.x has microseconds."""
    return (_table(side, f"{kind}_ns"), 1e-3) if f"{kind}_ns" in side else (_table(side, kind), 1.0)


def _percentile_us(latencies: list[tuple[Table, float]], spelling: str) -> float | None:
    found = (
        amount(value, f"the percentile {key}") * unit_us
        for table, unit_us in latencies
        for key, value in _table(table, "percentile").items()
        if re.fullmatch(spelling, key)
    )
    return next(filter(None, found), None)


def _transfers(side: Table) -> Transfers:
    if not side:
        return Transfers()
    latencies = [_latency(side, kind) for kind in ("slat", "clat", "lat")]
    completion, unit_us = latencies[1]
    means_us = [_number(table, "mean", 0) * unit_us for table, unit_us in latencies]
    return Transfers(
        iops=_number(side, "iops"),
        # Until io_kbytes was added, io_bytes was in KiB.
        total_bytes=_number(side, "io_bytes") * (1 if "io_kbytes" in side else KIB),
        runtime_ms=_number(side, "runtime"),
        requests=_number(side, "total_ios", 0) or None,
        mean_us=total_latency_us(*means_us),
        p50_us=total_latency_us(means_us[0], *(_percentile_us([each], P50) or 0 for each in latencies[1:])),
        p99_us=_percentile_us(latencies[1:], P99),
        p999_us=_percentile_us(latencies[1:], P999),
        range_us=(_number(completion, "min", 0) * unit_us, _number(completion, "max", 0) * unit_us),
    )


def _pairs(parent: Table, key: str) -> Pairs:
    return getattr(_table(parent, key), "pairs", ())


def _members(entry: Table, options: dict[str, str], runtime_ms: float, copies: int) -> tuple[int | None, str]:
    """How many jobs an entry sums up, and a caveat if they may not have been alike."""
    timed = None
    if "job_runtime" in entry and runtime_ms >= _LEAST_MS_TO_COUNT_JOBS:
        timed = max(1, round(_number(entry, "job_runtime") / runtime_ms))
    if "numjobs" not in options:
        return timed, ""
    # An option with no value, as group_reporting usually is, may not be listed. Without it each job has an entry.
    stated = whole_number("numjobs", options["numjobs"]) if copies == 1 else 1
    if timed and timed > stated:
        return timed, f"{timed} jobs are reported as one, with the options of only {stated}; use one section a group"
    return stated, ""


def _results(document: Table, entry: Table) -> Job:
    if "mixed" in entry and "read" not in entry:
        raise InputError(UNIFIED)
    levels = _table(entry, "iodepth_level")
    return Job(
        name=str(entry.get("jobname", "")),
        group=int(_number(entry, "groupid", 0)),
        read=_transfers(_table(entry, "read")),
        write=_transfers(_table(entry, "write")),
        options={"iodepth": str(entry["latency_depth"])} if entry.get("latency_depth") else {},
        depth_level=commonest_level([_number(levels, key, 0) for key in _LEVEL_KEYS]),
        cpu_share=(_number(entry, "usr_cpu") + _number(entry, "sys_cpu")) / 100 if "usr_cpu" in entry else None,
        error=int(_number(entry, "error", 0)),
        trims=_number(_table(entry, "trim"), "io_bytes", 0) > 0,
        host=f"{entry['hostname']}:{entry.get('port', '')}" if "hostname" in entry else "",
        is_modelled=document.get("modelled") is True,
        flushes=_number(_table(_table(entry, "sync"), "lat_ns"), "N", 0),
    )


def _with_their_options(document: Table, entries: list[Table], printed: Printed) -> Iterator[Job]:
    states = global_states(_pairs(document, "global options"))
    jobs = [_results(document, entry) for entry in entries]
    had_copies: set[str] = set()
    for job, entry in zip(jobs, entries, strict=True):
        if "job options" not in entry and job.host in had_copies:
            yield with_printed_options(job, states[-1], printed.get((job.name, job.group)))
        elif "job options" not in entry and "global options" not in document:
            yield replace(job, options=job.options | printed.get((job.name, job.group), {}))
        else:
            is_last = (job.name, job.group) == (jobs[-1].name, jobs[-1].group)
            known = with_options(job, states[-1:] if is_last else states, _pairs(entry, "job options"))
            copies = _members(entry, known.options, job.runtime_ms, 1)[0] or 1
            had_copies |= {job.host} if job.host and copies > 1 else set()
            yield known


def _completed(job: Job, entry: Table, copies: int) -> Job:
    members, deviation = _members(entry, job.options, job.runtime_ms, copies)
    description = str(entry.get("desc") or job.options.get("description", ""))
    return replace(job, members=members, description=description, deviation=job.deviation or deviation)


def _entries(document: Table) -> list[Table]:
    entries = document.get("jobs") or document.get("client_stats")
    if not isinstance(entries, list) or not entries or not all(isinstance(entry, dict) for entry in entries):
        raise InputError("the JSON has no list of jobs; check that fio ran, and use its output unchanged")
    return [entry for entry in entries if entry.get("jobname") != TOTAL_ROW]


def _jobs(document: Table, entries: list[Table], printed: Printed) -> tuple[Job, ...]:
    names = [repr([entry.get(key) for key in ("jobname", "groupid", "hostname", "port")]) for entry in entries]
    copies = Counter(names)
    described = zip(_with_their_options(document, entries, printed), entries, names, strict=True)
    jobs = tuple(_completed(job, entry, copies[name]) for job, entry, name in described)
    longest_ms: dict[int, float] = {}
    for job in jobs:
        longest_ms[job.group] = max(longest_ms.get(job.group, 0), job.runtime_ms)
    # new_group, which starts a group without waiting, may not be listed either.
    elapsed_s = max((_number(entry, "elapsed", 0) for entry in entries), default=0)
    if len(longest_ms) > 1 and 0 < elapsed_s < sum(longest_ms.values()) / 1000 - _CLOCK_SLACK_S:
        ramp_s = time_s(jobs[0].options, "ramp_time") or 0
        if elapsed_s - ramp_s - 2 * _CLOCK_SLACK_S <= min(longest_ms.values()) / 1000 / LEAST_OVERLAP:
            return tuple(replace(job, overlaps_all=True) for job in jobs)
        return tuple(replace(job, deviation="groups ran at the same time; put stonewall between them") for job in jobs)
    return jobs


def _disk(entry: Table) -> DiskCounts:
    reads, writes = (_number(entry, f"{side}_ios") + _number(entry, f"{side}_merges") for side in ("read", "write"))
    sectors = _number(entry, "read_sectors", 0), _number(entry, "write_sectors", 0)
    return DiskCounts(str(entry.get("name")), (reads, writes), sectors if any(sectors) else None)


def _disks(document: Table) -> tuple[DiskCounts, ...]:
    """Empty if they are damaged, since the jobs' own results can still be used."""
    entries = document.get("disk_util")
    with suppress(InputError):
        if isinstance(entries, list) and all(isinstance(entry, dict) for entry in entries):
            return tuple(map(_disk, entries))
    return ()


def _clock(document: Table, entries: list[Table]) -> tuple[float, float] | None:
    """When the run began, and how long it has run."""
    if "timestamp" not in document or not entries or "elapsed" not in entries[0]:
        return None
    elapsed_s = _number(entries[0], "elapsed")
    return _number(document, "timestamp") - elapsed_s, elapsed_s


def _is_same_run(
    earlier: Report, later: Report, then: tuple[float, float] | None, now: tuple[float, float] | None
) -> bool:
    if not same_jobs(earlier, later) or [job.options for job in earlier.jobs] != [job.options for job in later.jobs]:
        return False
    if then and now:
        return abs(now[0] - then[0]) <= _CLOCK_SLACK_S and (now[1] > max(then[1], 2) or continues(earlier, later))
    return continues(earlier, later)


def json_reports(text: str, printed: Printed, problems: list[str]) -> list[Report]:
    """The last report of each run. `printed` has what fio announced of each job, by its name and group."""
    decoder = json.JSONDecoder(object_pairs_hook=_Object, strict=False)
    reports: list[Report] = []
    position, counted, line, last_clock = 0, 0, 1, None
    while start := _START.search(text, position):
        line, counted = line + text.count("\n", counted, start.start()), start.start()
        position = start.end()
        try:
            document, position = decoder.raw_decode(text, start.start())
            entries = _entries(document)
            report, clock = Report(line, _jobs(document, entries, printed), _disks(document)), _clock(document, entries)
        except InputError as error:
            problems.append(f"line {line}: {error}")
        except (ValueError, RecursionError) as error:
            place = getattr(error, "lineno", line)
            problems.append(f"line {place}: the JSON is cut short or damaged; run fio again with --output=FILE")
        else:
            if reports and _is_same_run(reports[-1], report, last_clock, clock):
                reports.pop()
            reports.append(report)
            last_clock = clock
    return reports
