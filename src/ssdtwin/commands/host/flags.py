"""`ssdtwin host`"""

from ssdtwin.cli.running import Reported, present, run_with_progress
from ssdtwin.validation.calibrate.host_costs import HostOptions, prepare


class Flags(HostOptions, Reported):
    pass


def main(flags: Flags) -> None:
    present(run_with_progress(prepare, flags), flags)
