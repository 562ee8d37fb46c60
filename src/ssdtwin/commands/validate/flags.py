"""The command that compares a model with real runs."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

import ssdtwin
from ssdtwin.cli import options
from ssdtwin.cli.trace_options import reads_a_trace
from ssdtwin.common.file_endings import check_ending
from ssdtwin.rendering.terminal import progress_display, show_and_report


def _check_report(
    report: Path, results: list[Path], db: Path | None, host: Path | None, profile: "ssdtwin.Profile", reading: Any
) -> None:
    from ssdtwin.engine.storage.catalog import read_catalog
    from ssdtwin.simulator.targets import check_run_outputs
    from ssdtwin.validation.compare.inputs import find_inputs

    database = read_catalog(db).paths_with_its_own(db) if db else []
    check_run_outputs(profile, [report], [*find_inputs(results, db, reading).files, *database, host])
    check_ending(report, "HTML")


@reads_a_trace
def validate(
    device: options.Device,
    results: Annotated[
        list[Path] | None,
        Argument(
            help="fio results, CSV points or a data sheet; a trace that has latencies; or, with --db, a .sql file or "
            "a TOML list.",
            metavar="RESULTS",
            show_default=False,
        ),
    ] = None,
    tolerance: Annotated[
        str | None,
        Option(
            help="Exit with 1 if the mean error of throughput, or of a trace's mean latency, is larger.", metavar="10%"
        ),
    ] = None,
    p99_tolerance: Annotated[
        str | None, Option(help="Exit with 1 if the median error of the p99 latency is larger.", metavar="30%")
    ] = None,
    db: Annotated[
        Path | None,
        Option(help="Run queries on the drive that holds this database. Default queries: for TPC-H.", metavar="DIR"),
    ] = None,
    host: options.Host = None,
    repeats: Annotated[int | None, Option(help="Physical runs of each query. Default: 5.", metavar="N")] = None,
    overrides: options.Overrides = None,
    state: options.State = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
    report: options.Report = None,
    **reading: Any,
) -> None:
    """Compare a model with real runs: fio results, a block trace, or queries on a physical drive.

    --format and the options after it are for a trace.
    """
    from ssdtwin.validation.compare.validate import model_of

    changes = options.parse_overrides(overrides)
    if report is not None:
        _check_report(report, results or [], db, host, model_of(device, changes, state), reading)
    with progress_display() as progress:
        result = ssdtwin.validate(
            results,
            device,
            overrides=changes,
            state=state,
            seed=seed,
            tolerance=tolerance,
            p99_tolerance=p99_tolerance,
            db=db,
            host=host,
            repeats=repeats,
            progress=progress,
            **reading,
        )
    show_and_report(result, as_json, report)
    if result.within_tolerance is False:
        raise Exit(1)
