"""`ssdtwin lab mark`"""

from ssdtwin.cli.running import Printed, present, run_with_progress
from ssdtwin.labs.marking import MarkOptions, prepare_marking


class Flags(MarkOptions, Printed):
    pass


def main(flags: Flags) -> None:
    present(run_with_progress(prepare_marking, flags), flags)
