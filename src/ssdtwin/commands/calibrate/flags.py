"""The command that makes a profile from measurements."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import ssdtwin
from ssdtwin.cli import options
from ssdtwin.rendering.terminal import check_report, progress_display, show_and_report


def calibrate(
    results: Annotated[
        list[Path],
        Argument(
            help="fio's output, a CSV of points or a data sheet; files or folders.",
            metavar="RESULTS",
            show_default=False,
        ),
    ],
    out: Annotated[Path, Option(help="The profile to write.", metavar="FILE.toml", show_default=False)],
    kind: Annotated[
        str | None, Option(help="Default: by the latency of random reads.", metavar="flash|in-place|disk")
    ] = None,
    capacity: Annotated[str | None, Option(help="The drive's capacity, such as 960GB.", metavar="SIZE")] = None,
    interface: Annotated[str | None, Option(help="Default: by the highest rates.", metavar="sata|nvme")] = None,
    channels: Annotated[int | None, Option(help="The controller's channels, if you know them.", metavar="N")] = None,
    state: Annotated[
        str | None, Option(help="The drive's state when it was measured.", metavar="filled|steady")
    ] = None,
    overrides: Annotated[
        list[str] | None,
        Option(
            "--set",
            help="Pin any key of the profile, such as geometry.page_size=16KiB. Repeatable.",
            metavar="KEY=VALUE",
        ),
    ] = None,
    cross_validate: Annotated[
        bool, Option(help="Fit again without each third of the points, to find the error on unseen ones.")
    ] = True,
    seed: options.Seed = 0,
    as_json: options.Json = False,
    report: options.Report = None,
) -> None:
    """Fit a drive model to fio results, and write its profile, for --device.

    Give it the results of one drive, in one state, on one host. What you leave out is fitted or assumed, and the
    profile marks which.
    """
    from ssdtwin.validation.readers.reading import find_result_files

    check_report(report, [out, *find_result_files(results)])
    with progress_display() as progress:
        result = ssdtwin.calibrate(
            results,
            out,
            kind=kind,
            capacity=capacity,
            interface=interface,
            channels=channels,
            state=state,
            overrides=options.parse_overrides(overrides),
            cross_validate=cross_validate,
            seed=seed,
            progress=progress,
        )
    show_and_report(result, as_json, report)
