"""Running a load again on each other fit of a calibrated profile, to give its result ranges.

The profile's own run comes first, and is freed before the others start. It shows whether the load is small enough to
repeat, and it leaves a piped trace in a file that threads can share.
"""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic, TypeVar

from ssdtwin.common.errors import InputError, SsdtwinError
from ssdtwin.common.memory import available_bytes
from ssdtwin.common.native import Job, call, lib
from ssdtwin.common.notices import Notice
from ssdtwin.common.units import GIB, KIB, format_count, format_size
from ssdtwin.device_models.drive import is_to_settle
from ssdtwin.device_models.other_fits import other_fit, other_fit_count, own_error
from ssdtwin.device_models.profiles import Profile
from ssdtwin.device_models.schemas.base import AGED_STATES
from ssdtwin.simulator.options import RangeOptions
from ssdtwin.simulator.results.assumptions import beside_ranges
from ssdtwin.simulator.results.ranges import DriveShare, Figures, figures_of, ranges_over
from ssdtwin.simulator.results.run import RunResult

ResultT = TypeVar("ResultT", bound=RunResult)

MOST_REQUESTS = 1_000_000
MOST_BYTES = 32 * GIB
_MOST_THREADS = 6
_POLL_S = 0.05


def busy_share(result: RunResult) -> Mapping[str, DriveShare]:
    """For a load that also waits for itself. By Little's law, the drive has a request for at most this share of it."""
    share = min(result.latency_us.mean / 1e6 * (result.iops or 0), 1)
    return {"": DriveShare(share, share)}


@dataclass(frozen=True)
class Rerun(Generic[ResultT]):
    """How a command repeats its load.

    `on_fit` runs it on another profile, writes nothing, and returns the fields of a result that have ranges. It is
    called on several threads at once. A load that moves over `most_bytes` is repeated only if the user asks.
    """

    on_fit: Callable[[Profile, Job], Mapping[str, Any]]
    drive_share: Callable[[ResultT], Mapping[str, DriveShare]] = busy_share
    most_bytes: int = MOST_BYTES


def _why_too_slow(profile: Profile, result: RunResult, most_bytes: int) -> str | None:
    if result.requests + getattr(result, "warm_up_requests", 0) > MOST_REQUESTS:
        return f"of over {MOST_REQUESTS:,} requests"
    if result.bytes_read + result.bytes_written > most_bytes:
        return f"that moves over {format_size(most_bytes)}"
    if is_to_settle(profile):
        return "on a settled drive"
    if result.state in AGED_STATES and any(each.ages_every_die for each in profile.policies):
        return "on a drive that is aged through its policy"
    if result.long_run_write_amplification and any(each.needs_full_size for each in profile.policies):
        return "with a policy that does not promise to scale"
    return "with a policy in Python" if profile.has_python_policy else None


def _thread_count(options: RangeOptions, profile: Profile) -> int:
    """Each run may need as much memory as the process has so far, and together they get half of what is available."""
    import resource

    if profile.has_python_policy:
        return 1
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * KIB
    affordable = available_bytes() // 2 // peak_bytes
    return options.range_threads or max(min(len(os.sched_getaffinity(0)), _MOST_THREADS, affordable), 1)


def _run_fit(profile: Profile, number: int, rerun: Rerun[Any], job: Job) -> Figures | SsdtwinError:
    try:
        fit = other_fit(profile, number)
        try:
            return figures_of(rerun.on_fit(fit, job))
        except InputError:
            if (fit.capacity_bytes or 0) >= (profile.capacity_bytes or 0):
                raise
        # The load may need the last few blocks, which this fit's geometry happens to lack.
        return figures_of(rerun.on_fit(other_fit(profile, number, "blocks"), job))
    except SsdtwinError as error:
        return error.with_traceback(None)


def _run_fits(profile: Profile, rerun: Rerun[Any], threads: int, job: Job) -> list[Figures | SsdtwinError]:
    from concurrent.futures import ThreadPoolExecutor, wait

    jobs = [Job() for _ in range(other_fit_count(profile))]
    job.begin("Finding the ranges")
    pool = ThreadPoolExecutor(threads, "ssdtwin")
    try:
        runs = [pool.submit(_run_fit, profile, number, rerun, each) for number, each in enumerate(jobs, 1)]
        while unfinished := wait(runs, _POLL_S).not_done:
            call(lib.job_continues, job.control)
            lib.job_set_progress(job.control, len(runs) - len(unfinished), len(runs))
        return [each.result() for each in runs]
    finally:
        for each in jobs:
            lib.job_cancel(each.control)
        pool.shutdown(cancel_futures=True)


@contextmanager
def _saved_drive_kept(profile: Profile) -> Iterator[Profile]:
    """--save-state may replace the file that the other fits have yet to start from."""
    if not profile.saved or not profile.saved.path.is_file():
        yield profile
        return
    with profile.saved.path.open("rb") as file:
        yield replace(profile, saved=profile.saved._replace(path=Path(f"/proc/self/fd/{file.fileno()}")))


def _missing_fits(profile: Profile, outcomes: Sequence[Figures | SsdtwinError]) -> Iterator[Notice]:
    if errors := [each for each in outcomes if isinstance(each, SsdtwinError)]:
        lacks_layout = isinstance(errors[0], InputError) and errors[0].code == "unusable-state"
        cause = "the saved drive has another layout" if lacks_layout else str(errors[0]).partition("\n")[0]
        yield Notice(
            "fits-left-out",
            f"the ranges rest on {len(outcomes) + 1 - len(errors)} of the {len(outcomes) + 1} fits of {profile.name}, "
            f"and so may be too narrow; for the rest, {cause}",
            "--ranges",
        )


def _with_notice(result: ResultT, code: str, text: str) -> ResultT:
    return replace(result, notices=(*result.notices, Notice(code, text, "--ranges")))


def run_with_ranges(
    options: RangeOptions, target: object, job: Job, run: Callable[[], ResultT], rerun: Rerun[ResultT]
) -> ResultT:
    """`run` gives the result on the `target` itself. Call this on the thread of `job`."""
    if options.ranges is False:
        return run()
    if not isinstance(target, Profile) or not (count := other_fit_count(target)):
        result = run()
        text = f"--ranges had no effect, because {result.device} has no other fits to run"
        return _with_notice(result, "no-effect", text) if options.ranges else result
    with _saved_drive_kept(target) as profile:
        result = run()
        if not options.ranges and (reason := _why_too_slow(profile, result, rerun.most_bytes)):
            repeats = f"repeats it on {format_count(count, 'other fit')}"
            text = f"a run {reason} gets no ranges unless you add --ranges, which {repeats}"
            return _with_notice(result, "ranges-skipped", text)
        outcomes = _run_fits(profile, rerun, _thread_count(options, profile), job)
    fits = (figures_of(vars(result)), *(each if isinstance(each, dict) else None for each in outcomes))
    return replace(
        result,
        ranges=ranges_over([each for each in fits if each], own_error(profile), rerun.drive_share(result)),
        fit_figures=fits,
        notices=(
            *(result.notices if None in fits else beside_ranges(result.notices)),
            *_missing_fits(profile, outcomes),
        ),
    )
