"""`ssdtwin probe`"""

from ssdtwin.cli.running import Reported, present, run_with_progress
from ssdtwin.validation.probe.probe import ProbeOptions, prepare


class Flags(ProbeOptions, Reported):
    pass


def main(flags: Flags) -> None:
    present(run_with_progress(prepare, flags), flags)
