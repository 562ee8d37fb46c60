"""The command that reproduces the papers."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import ssdtwin
from ssdtwin.cli import options
from ssdtwin.rendering.terminal import check_report_is_apart, progress_display, show_and_report


def reproduce(
    ids: Annotated[
        list[str] | None,
        Argument(
            help="Claims such as F1 or N2; the papers flashscan, n-hash, parascan, ad-hoc-joins and storage; or "
            "limits, for where their methods stop paying. Default: all five papers.",
            metavar="ID",
            show_default=False,
        ),
    ] = None,
    device: Annotated[
        str | None,
        Option(help="A model, or physical, in place of the papers' SSDs, on a host of today.", metavar="D"),
    ] = None,
    host: Annotated[
        Path | None, Option(help="A host profile, in place of the one that is fitted to each paper.", metavar="PROFILE")
    ] = None,
    scale: Annotated[
        str,
        Option(help="Of the papers' sizes. full takes hours, and 60 GB of disk.", metavar="tiny|default|full|SHARE"),
    ] = "default",
    out: Annotated[
        Path | None,
        Option(
            help="Keep the tables, and each study's results and study file. A later run reuses them.", metavar="DIR"
        ),
    ] = None,
    workers: Annotated[int | None, Option(help="Processes. Default: one a core.", metavar="N")] = None,
    as_json: options.Json = False,
    report: options.Report = None,
) -> None:
    """Run the experiments of five papers, and set each published result beside ours.

    Without --out, the tables are made in the current folder, and removed afterwards.
    """
    from ssdtwin.simulator.targets import check_run_outputs, resolve_target

    check_report_is_apart(report, [out, host])
    if device is not None:
        check_run_outputs(resolve_target(device, None, None), [report])
    with progress_display() as progress:
        result = ssdtwin.reproduce(
            ids or (), device=device, host=host, scale=scale, out=out, workers=workers, progress=progress
        )
    show_and_report(result, as_json, report)
