"""The command that runs fio-style loads."""

from typing import Annotated

from typer import Option

import ssdtwin
from ssdtwin.cli import options
from ssdtwin.cli.console import (
    progress_display,
    show_and_report,
)


def run(
    device: options.Device,
    rw: Annotated[
        str, Option(help="read, write, trim or rw (a mix); with rand in front, at random offsets.", metavar="PATTERN")
    ] = "randread",
    bs: Annotated[str, Option(help="The size of each request.", metavar="SIZE")] = "4k",
    iodepth: Annotated[int, Option(help="Requests that each job keeps outstanding.", metavar="N")] = 1,
    numjobs: Annotated[int, Option(help="Jobs, all on the same region.", metavar="N")] = 1,
    rwmixread: Annotated[
        float | None, Option(help="The percentage of reads in a mix. Default: 50.", metavar="PERCENT")
    ] = None,
    number_ios: Annotated[
        int | None,
        Option(
            "--number_ios",
            "--number-ios",
            help="Requests for each job. Default: enough to cover --size if given, else 100,000.",
            metavar="N",
        ),
    ] = None,
    runtime: Annotated[str | None, Option(help="Stop after this much modelled time.", metavar="TIME")] = None,
    size: Annotated[str | None, Option(help="Use only the start of the drive. Default: all.", metavar="BYTES")] = None,
    overrides: options.Overrides = None,
    state: options.State = None,
    seed: options.Seed = 0,
    requests: options.Requests = None,
    save_state: options.SaveState = None,
    as_json: options.Json = False,
    report: options.Report = None,
) -> None:
    """Run a fio-style load on a modelled drive."""
    profile = options.load_model(device, overrides, state, report, [requests, save_state])
    with progress_display() as progress:
        result = ssdtwin.run(
            profile,
            rw=rw,
            bs=bs,
            iodepth=iodepth,
            numjobs=numjobs,
            rwmixread=rwmixread,
            number_ios=number_ios,
            runtime=runtime,
            size=size,
            seed=seed,
            requests=requests,
            save_state=save_state,
            progress=progress,
        )
    show_and_report(result, as_json, report)
