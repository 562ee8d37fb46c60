"""`ssdtwin replay`"""

from typing import Annotated

from ssdtwin.cli.running import Mistaken, Reported, present, run_with_progress
from ssdtwin.common.options import Flag
from ssdtwin.workloads.replay.options import ReplayOptions
from ssdtwin.workloads.replay.replay import prepare

_FIOS_ENGINE = (
    "is fio's option, with which `run` chooses a modelled host's costs; use --io-engine to choose how a replay reaches "
    "a physical drive, or --set host.cpu_per_io=TIME for a model"
)


class Flags(ReplayOptions, Reported):
    ioengine: Annotated[str | None, Flag(""), Mistaken(_FIOS_ENGINE)] = None


def main(flags: Flags) -> None:
    present(run_with_progress(prepare, flags), flags)
