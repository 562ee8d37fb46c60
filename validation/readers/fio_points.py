"""fio's reports as points: each measurement once, however many jobs and formats report it.

One file may hold the same run as JSON, terse and normal output. These are matched by their jobs' names, runtimes and
rates, and merged. The jobs of a run are then divided into those that ran at the same time, and jobs with the same load
are summed into one point. Different loads that shared the drive are set beside each other.
"""

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate

from ssdtwin.common.errors import InputError
from ssdtwin.validation.readers.fio_disks import judged_by_disks
from ssdtwin.validation.readers.fio_jobs import LEAST_OVERLAP, Job, Report, Transfers
from ssdtwin.validation.readers.fio_json import json_reports
from ssdtwin.validation.readers.fio_loads import Caveats, load_of
from ssdtwin.validation.readers.fio_logs import FioLogs
from ssdtwin.validation.readers.fio_options import devices_of, is_set, other_loads, time_s
from ssdtwin.validation.readers.fio_posixaio import with_posix_depths
from ssdtwin.validation.readers.fio_terse import terse_reports
from ssdtwin.validation.readers.fio_text import printed_options, text_reports
from ssdtwin.validation.readers.flags import with_flags
from ssdtwin.validation.readers.limits import check_point
from ssdtwin.validation.readers.points import PREPARING, Direction, Flag, Load, Point
from ssdtwin.validation.readers.side_by_side import side_by_side

# A percentile of several jobs lies between theirs, so it is known only if those are close.
_MOST_PERCENTILE_SPREAD = 1.25
# Normal output rounds a rate to about three digits.
_PRINTED_IOPS_TOLERANCE = 0.01

Pairs = list[tuple[Job, Job]]


def _paired(kept: Report, other: Report) -> Pairs:
    """The jobs of two reports side by side if they are one run in two formats, and otherwise nothing."""
    ours, theirs = (
        sorted((job for job in report.jobs if job.did_io), key=lambda job: job.group) for report in (kept, other)
    )
    pairs = list(zip(ours, theirs, strict=False))
    agree = len(ours) == len(theirs) and all(
        (one.name, one.group, one.runtime_ms) == (two.name, two.group, two.runtime_ms)
        and abs(one.iops - two.iops) <= 2 + _PRINTED_IOPS_TOLERANCE * one.iops
        for one, two in pairs
    )
    return pairs if agree else []


def _finer(side: Transfers, other: Transfers) -> Transfers:
    # Terse output cuts percentiles down to whole microseconds.
    def finer(ours: float | None, theirs: float | None) -> float | None:
        return theirs if side.requests is None and ours and theirs and 0 <= theirs - ours <= 1 else ours

    return replace(
        side,
        requests=side.requests or other.requests,
        p50_us=finer(side.p50_us, other.p50_us),
        p99_us=finer(side.p99_us, other.p99_us),
        p999_us=finer(side.p999_us, other.p999_us),
    )


def _completed(job: Job, other: Job) -> Job:
    return replace(
        job,
        read=_finer(job.read, other.read),
        write=_finer(job.write, other.write),
        options=other.options | job.options,
        members=other.members or job.members,
        trims=job.trims or other.trims,
        deviation=job.deviation or other.deviation,
        flushes=job.flushes if "rw" in job.options else other.flushes,
    )


def _each_run_once(formats: Sequence[list[Report]]) -> list[Report]:
    """The values are those of the first format that has the run, and the others add what it lacks."""
    runs: list[Report] = []
    for reports in formats:
        unmatched = list(range(len(runs)))
        for report in reports:
            at = next((at for at in unmatched if _paired(runs[at], report)), None)
            if at is None:
                runs.append(report)
                continue
            unmatched.remove(at)
            completed = {id(job): _completed(job, other) for job, other in _paired(runs[at], report)}
            jobs = tuple(completed.get(id(job), job) for job in runs[at].jobs)
            runs[at] = Report(runs[at].line, jobs, runs[at].disks or report.disks)
    return sorted(runs, key=lambda run: run.line)


def _summed_side(sides: list[Transfers]) -> Transfers:
    sides = [side for side in sides if side]
    if len(sides) < 2:
        return sides[0] if sides else Transfers()
    total_bytes = sum(side.total_bytes for side in sides)
    weights = [side.total_bytes / total_bytes for side in sides]

    def weighted(values: list[float], most_spread: float = math.inf) -> float | None:
        is_known = all(values) and max(values) <= most_spread * min(values)
        return sum(weight * value for weight, value in zip(weights, values, strict=True)) if is_known else None

    return Transfers(
        iops=sum(side.iops for side in sides),
        total_bytes=total_bytes,
        runtime_ms=max(side.runtime_ms for side in sides),
        requests=sum(side.likely_requests for side in sides),
        mean_us=weighted([side.mean_us or 0 for side in sides]),
        p50_us=weighted([side.p50_us or 0 for side in sides], _MOST_PERCENTILE_SPREAD),
        p99_us=weighted([side.p99_us or 0 for side in sides], _MOST_PERCENTILE_SPREAD),
        p999_us=weighted([side.p999_us or 0 for side in sides], _MOST_PERCENTILE_SPREAD),
    )


def _summed(jobs: list[Job]) -> Job:
    if len(jobs) == 1:
        return jobs[0]
    members = [job.members or 1 for job in jobs]
    busy = [job.cpu_share * count for job, count in zip(jobs, members, strict=True) if job.cpu_share is not None]
    return replace(
        jobs[0],
        name="+".join(dict.fromkeys(job.name for job in jobs)),
        read=_summed_side([job.read for job in jobs]),
        write=_summed_side([job.write for job in jobs]),
        members=sum(members),
        flushes=None if any(job.flushes is None for job in jobs) else sum(job.flushes or 0 for job in jobs),
        cpu_share=sum(busy) / sum(members) if len(busy) == len(jobs) else None,
    )


def _concurrent_jobs(report: Report) -> Iterator[list[Job]]:
    """The jobs that ran together on each host. A group waits for the one before, unless new_group alone began it."""
    phases: dict[tuple[str, int], list[Job]] = {}
    phase_of: dict[tuple[str, int], int] = {}
    numbers = accumulate((job.members or 1 for job in report.jobs), initial=1)
    for job in (replace(job, number=number) for job, number in zip(report.jobs, numbers, strict=False)):
        joins = job.overlaps_all or (is_set(job.options, "new_group") and not is_set(job.options, "stonewall"))
        phase = phase_of.get((job.host, job.group - 1), job.group) if joins else job.group
        phases.setdefault((job.host, phase_of.setdefault((job.host, job.group), phase)), []).append(job)
    yield from phases.values()


def _workloads(jobs: list[Job]) -> list[tuple[Load, list[Job], Caveats]]:
    """Copies of one job are summed before anything is inferred, since noise would tell them apart."""
    copies: dict[object, list[Job]] = {}
    for job in jobs:
        shape = None if "rw" in job.options else (job.depth_level, bool(job.read), bool(job.write))
        copies.setdefault((job.name, tuple(job.options.items()), shape), []).append(job)
    alike: dict[Load, tuple[Load, list[Job], Caveats]] = {}
    for members in copies.values():
        load, caveats = load_of(_summed(members))
        key = replace(load, numjobs=1, rate_iops=load.rate_iops and load.rate_iops / load.numjobs)
        if key in alike:
            first, others, earlier = alike[key]
            jobs_in_all, members = first.numjobs + load.numjobs, others + members
            load = replace(load, numjobs=jobs_in_all, rate_iops=key.rate_iops and key.rate_iops * jobs_in_all)
            caveats = Caveats(earlier.guesses + caveats.guesses, earlier.deviations + caveats.deviations)
        alike[key] = load, members, caveats
    return list(alike.values())


def _error_name(job: Job) -> str:
    return f"error {job.error} ({os.strerror(min(job.error, 2**16)).lower()})"


def _is_measured(job: Job) -> bool:
    return job.did_io and PREPARING not in job.description


def _ended_together(jobs: list[Job]) -> bool:
    return min(job.runtime_ms for job in jobs) >= LEAST_OVERLAP * max(job.runtime_ms for job in jobs)


def _why_not_side_by_side(jobs: list[Job]) -> str | None:
    places = {(*devices_of(job.options), job.options.get("filename", "").rpartition("/")[0]) for job in jobs}
    if len(places) > 1:
        return "loads ran at the same time on different devices or folders; measure one drive at a time"
    delays_s = [(time_s(job.options, "startdelay"), time_s(job.options, "ramp_time")) for job in jobs]
    starts_s = [delay + ramp for delay, ramp in delays_s if delay is not None and ramp is not None]
    if (
        len(starts_s) < len(jobs)
        or max(starts_s) - min(starts_s) > (1 - LEAST_OVERLAP) * jobs[0].runtime_ms / 1000
        or any("wait_for" in job.options for job in jobs)
        or not _ended_together(jobs)
    ):
        return "another load ran for a part of the time; give the jobs one start and one runtime, or use stonewall"
    return None


def _deviations(members: list[Job], together: list[Job]) -> Iterator[str]:
    others = [job.name for job in together if (job.did_io or job.trims) and not _is_measured(job)]
    if others:
        yield f"job {others[0]} ran another load at the same time; put stonewall between them"
    for job in members:
        if job.error:
            yield f"the job ended part-way with {_error_name(job)}; mend that and measure again"
        if job.trims:
            yield "the job also trimmed; measure reads and writes alone"
        if job.deviation:
            yield job.deviation
        yield from other_loads(job.options)
    if len(devices := {device for job in members for device in devices_of(job.options)}) > 1:
        yield f"the load was spread over {len(devices)} devices or folders; measure one drive at a time"
    if not _ended_together(members):
        yield "the jobs ended at different times, so their rates add up to too much; measure with time_based"


def _direction(side: Transfers, bs_bytes: int) -> Direction:
    if not side:
        return Direction()
    # All but recent JSON rounds the rate down, which matters to a slow disk.
    exact = side.total_bytes / bs_bytes / side.runtime_ms * 1000
    iops = exact if side.iops % 1 == 0 and 0 < exact - side.iops < 1 else side.iops
    return Direction(iops, side.mean_us, side.p99_us, side.p999_us, side.p50_us)


def _points(file: str, together: list[Job], logs: FioLogs, problems: list[str]) -> Iterator[Point]:
    logs.claim(file, together)
    measured = list(filter(_is_measured, together))
    points = []
    for load, members, caveats in _workloads(measured):
        job = _summed(members)
        flags: dict[Flag, str] = {}
        if deviation := next(_deviations(members, together), None) or next(iter(caveats.deviations), None):
            flags["other-load"] = deviation
        if job.why_cached:
            flags["cached"] = job.why_cached
        if any(each.is_modelled for each in members):
            flags["modelled"] = "a model of ssdtwin made these results, and no drive was measured"
        if caveats.guesses:
            flags["guessed"] = f"{', '.join(dict.fromkeys(caveats.guesses))}; fio 3's JSON output states the load"
        point = Point(
            file=file,
            job=f"{job.name} on {job.host}" if job.host else job.name,
            load=load,
            read=_direction(job.read, load.bs_bytes),
            write=_direction(job.write, load.bs_bytes),
            runtime_s=job.runtime_ms / 1000,
            cpu_share=None if job.cpu_share is None else min(job.cpu_share, 1.0),
            flags=flags,
        )
        points.append(with_flags(check_point(point), job.options))
    if len(points) == 1:
        yield from logs.of_job(points[0], measured, _summed(measured), problems)
    elif points:
        yield from side_by_side(points, _why_not_side_by_side(measured))


def _why_no_point(job: Job) -> str:
    if job.error:
        return f"job {job.name} failed with {_error_name(job)} before any I/O; mend that and run fio again"
    return f"job {job.name} did no reads or writes that fio timed; give it some, or a longer runtime"


def fio_points(file: str, text: str, logs: FioLogs, problems: list[str]) -> list[Point] | None:
    """None if the text has nothing of fio's. What gives no point is added to `problems`."""
    lines = text.split("\n")
    runs = _each_run_once(
        [
            json_reports(text, printed_options(lines), problems),
            terse_reports(lines, problems),
            text_reports(lines, problems),
        ]
    )
    if not runs and not problems:
        return None
    points: list[Point] = []
    for run in runs:
        idle = [job for job in run.jobs if not job.did_io and PREPARING not in job.description]
        problems += map(_why_no_point, idle)
        for together in _concurrent_jobs(judged_by_disks(with_posix_depths(run))):
            try:
                points += list(_points(file, together, logs, problems))
            except InputError as error:
                problems.append(f"job {together[0].name}: {error}")
    return points
