"""`ssdtwin calibrate`"""

from ssdtwin.cli.running import Reported, present, run_with_progress
from ssdtwin.validation.calibrate.calibrate import prepare
from ssdtwin.validation.calibrate.options import CalibrateOptions


class Flags(CalibrateOptions, Reported):
    pass


def main(flags: Flags) -> None:
    present(run_with_progress(prepare, flags), flags)
