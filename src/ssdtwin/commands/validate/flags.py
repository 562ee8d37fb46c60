"""`ssdtwin validate`"""

from typing import Annotated

from typer import Exit

from ssdtwin.cli.running import Reported, present, run_with_progress
from ssdtwin.common.options import Flag
from ssdtwin.validation.compare.inputs import Results
from ssdtwin.validation.compare.options import ValidateOptions
from ssdtwin.validation.compare.validate import prepare


class Flags(ValidateOptions, Reported):
    # With --db there may be none.
    results: Annotated[Results, ValidateOptions.mark("results", Flag)] = None


def main(flags: Flags) -> None:
    if present(run_with_progress(prepare, flags), flags).within_tolerance is False:
        raise Exit(1)
