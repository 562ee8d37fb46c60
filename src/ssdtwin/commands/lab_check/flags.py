"""`ssdtwin lab check`"""

from typer import Exit

from ssdtwin.cli.running import Printed, present, run_with_progress
from ssdtwin.labs.marking import CheckOptions, prepare_check


class Flags(CheckOptions, Printed):
    pass


def main(flags: Flags) -> None:
    if not present(run_with_progress(prepare_check, flags), flags).passed:
        raise Exit(1)
