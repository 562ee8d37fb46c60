"""The command that finds a drive's striping."""

from typing import Annotated

from typer import Option

import ssdtwin
from ssdtwin.cli import options
from ssdtwin.common.file_endings import check_ending
from ssdtwin.rendering.terminal import progress_display, show_and_report


def probe(
    device: Annotated[
        str,
        Option(
            help="A name from `ssdtwin devices`, a TOML profile, or physical:PATH: a block device or a large file, "
            "which is only read.",
            metavar="D",
            show_default=False,
        ),
    ],
    overrides: options.Overrides = None,
    state: options.State = None,
    seed: options.Seed = 0,
    io_engine: Annotated[
        str | None,
        Option(
            help="How ssdtwin itself reads a physical drive; not fio's --ioengine. Default: the first that works.",
            metavar="io_uring|aio|threads",
        ),
    ] = None,
    time_limit: Annotated[
        str | None, Option(help="For a physical drive: give up after this long. Default: 120s.", metavar="TIME")
    ] = None,
    as_json: options.Json = False,
    report: options.Report = None,
) -> None:
    """Find a drive's chunk size and number of domains, from timing alone.

    It prints the options that `query --scan parascan` needs. If it finds no pattern, it says why, and exits with 0.
    """
    from ssdtwin.simulator.targets import check_run_outputs, resolve_target

    changes = options.parse_overrides(overrides)
    check_run_outputs(resolve_target(device, changes, state), [report])
    check_ending(report, "HTML")
    with progress_display() as progress:
        result = ssdtwin.probe(
            device,
            overrides=changes,
            state=state,
            seed=seed,
            io_engine=io_engine,
            time_limit=time_limit,
            progress=progress,
        )
    show_and_report(result, as_json, report)
