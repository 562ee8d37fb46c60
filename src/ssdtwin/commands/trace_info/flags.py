"""`ssdtwin trace info`"""

from ssdtwin.cli.running import Reported, present, run_with_progress
from ssdtwin.traces.describe import DescribeOptions, prepare


class Flags(DescribeOptions, Reported):
    pass


def main(flags: Flags) -> None:
    present(run_with_progress(prepare, flags), flags)
