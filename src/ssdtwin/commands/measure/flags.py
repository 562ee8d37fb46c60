"""The command that measures a drive with fio."""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import ssdtwin
from ssdtwin.cli import options
from ssdtwin.rendering.terminal import (
    check_report,
    check_report_is_apart,
    print_notices,
    progress_display,
    save_report,
    show,
)


def measure(
    path: Annotated[
        Path,
        Argument(
            help="A folder on the drive, for a scratch file; or a file or block device.",
            metavar="PATH",
            show_default=False,
        ),
    ],
    out: Annotated[Path, Option(help="The folder for fio's results.", metavar="DIR", show_default=False)],
    plan: Annotated[str, Option(help="About 3 minutes, or over an hour.", metavar="quick|thorough")] = "quick",
    bs: Annotated[str | None, Option(help="The sizes of requests.", metavar="SIZE,...")] = None,
    iodepth: Annotated[str | None, Option(help="Requests that each job keeps outstanding.", metavar="N,...")] = None,
    numjobs: Annotated[str | None, Option(help="The numbers of jobs.", metavar="N,...")] = None,
    rw: Annotated[
        str | None, Option(help="read, write or rw (a mix); with rand in front, at random.", metavar="PATTERN,...")
    ] = None,
    rwmixread: Annotated[str | None, Option(help="The percentages of reads in a mix.", metavar="PERCENT,...")] = None,
    runtime: Annotated[
        str | None, Option(help="For each point. Default: 2s, or 10s if thorough.", metavar="TIME")
    ] = None,
    settle: Annotated[
        str | None,
        Option(
            help="The longest wait for random writes to settle. Default: 30s, or 30min if thorough.", metavar="TIME"
        ),
    ] = None,
    size: Annotated[
        str | None,
        Option(
            help="Default: all of an existing target; a scratch file is 4GiB, or 32GiB if thorough.", metavar="BYTES"
        ),
    ] = None,
    ioengine: Annotated[
        str | None,
        Option(
            help="fio's engine, by fio's name; not the --io-engine of other commands. Default: the first that works.",
            metavar="io_uring|libaio",
        ),
    ] = None,
    seed: options.Seed = 0,
    read_only: Annotated[bool, Option("--read-only", help="Measure only reads, of an existing target.")] = False,
    destroy_data: Annotated[
        bool, Option("--destroy-data", help="Overwrite an existing file or block device. Its data is lost.")
    ] = False,
    jobs_only: Annotated[bool, Option("--jobs-only", help="Write job files and run.sh, to run elsewhere.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the plan and its time, and touch nothing.")] = False,
    as_json: options.Json = False,
    report: options.Report = None,
) -> None:
    """Measure a drive with fio, for calibrate. The same command goes on after an interruption.

    If any of --bs, --iodepth, --numjobs, --rw and --rwmixread is given, every combination of them is measured, in
    place of the plan's own points.
    """
    from ssdtwin.commands.measure.summary import estimate

    check_report(report, [path])
    check_report_is_apart(report, [out])
    sweep = partial(
        ssdtwin.measure,
        path,
        out,
        plan=plan,
        bs=bs,
        iodepth=iodepth,
        numjobs=numjobs,
        rw=rw,
        rwmixread=rwmixread,
        runtime=runtime,
        settle=settle,
        size=size,
        ioengine=ioengine,
        seed=seed,
        read_only=read_only,
        destroy_data=destroy_data,
        jobs_only=jobs_only,
    )
    early_notices: tuple[str, ...] = ()
    if not (dry_run or jobs_only):
        planned = sweep(dry_run=True)
        print(estimate(planned), file=sys.stderr)
        # So that nobody learns only after an hour that it was the wrong target.
        print_notices(early_notices := planned.notices)
    with progress_display() as progress:
        result = sweep(dry_run=dry_run, progress=progress)
    later_notices = tuple(notice for notice in result.notices if notice not in early_notices)
    show(result if as_json else replace(result, notices=later_notices), as_json)
    save_report(result, report)
