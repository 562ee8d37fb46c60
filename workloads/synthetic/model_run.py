"""What a generated load and a fio job file share: their limits, and running them on a modelled drive."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeVar

from ssdtwin.common.commands import Prepared
from ssdtwin.common.native import Job
from ssdtwin.common.notices import Notice
from ssdtwin.common.output import output_descriptor
from ssdtwin.device_models.drive import Drive, Trial, behind_host, open_drive
from ssdtwin.device_models.long_run import Continuation
from ssdtwin.device_models.profiles import Profile
from ssdtwin.simulator.options import BlockLoadOptions
from ssdtwin.simulator.results.perfetto import PerfettoExport
from ssdtwin.simulator.results.run import RunResult

ResultT = TypeVar("ResultT", bound=RunResult)

MAX_OUTSTANDING = 2**20
# The null device has no capacity, but a load needs a range to draw its offsets from.
NULL_REGION_BYTES = 2**40
WAITED_IN_HOST = Notice(
    "queue-full", "the depth is over the drive's queue depth, so latency includes the wait in the host", "--iodepth"
)


def prepare_on_model(
    options: BlockLoadOptions,
    profile: Profile,
    ioengine: str | None,
    export: PerfettoExport,
    *,
    trial: Trial,
    measure: Callable[[Drive, int], ResultT],
) -> Prepared[ResultT]:
    """`measure` runs the load, given the drive and the descriptor of the --requests file.

    For `--state settled`, `trial` first runs it on a copy of the drive, to learn what it writes.
    """
    job = Job(options.progress)

    def trial_behind_host(drive_copy: Drive) -> Continuation:
        with behind_host(drive_copy, ioengine) as drive:
            return trial(drive)

    def run() -> ResultT:
        with (
            open_drive(profile, options.seed, job, with_host_cpu=False, trial=trial_behind_host) as bare,
            behind_host(bare, ioengine) as drive,
            output_descriptor(options.requests) as descriptor,
        ):
            export.watch(drive)
            result = measure(drive, descriptor)
            result = replace(result, notices=result.notices + export.write(result.elapsed_s))
            drive.save(options.save_state, job)
            return result

    return Prepared(partial(job.run, run))
