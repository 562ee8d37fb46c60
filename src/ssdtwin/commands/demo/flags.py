"""`ssdtwin demo`, which always writes a report."""

from pathlib import Path

from ssdtwin.cli.running import Reported, present, run_with_progress
from ssdtwin.commands.demo.demo import DemoOptions, prepare
from ssdtwin.common.output import check_replaceable, refuse_links

_TITLE = "<title>A join on three drives · ssdtwin</title>".encode()


class Flags(DemoOptions, Reported):
    pass


def main(flags: Flags) -> None:
    if flags.report is None:
        refuse_links([report := Path(flags.out) / "report.html"])
        check_replaceable(report, lambda start: _TITLE in start, "the demo's report", "give another --out or --report")
        flags = flags.model_copy(update={"report": report})
    present(run_with_progress(prepare, flags), flags)
