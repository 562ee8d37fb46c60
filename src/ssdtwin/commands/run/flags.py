"""The command that runs fio job files and fio-style loads."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import ssdtwin
from ssdtwin.cli import options
from ssdtwin.common.errors import InputError, check_choice
from ssdtwin.rendering.terminal import print_json, print_notices, progress_display, save_report, show_and_report

_PHYSICAL_ENGINE = (
    "chooses how requests reach a physical drive, and `run` uses only models; use --ioengine, fio's option, to choose "
    "the modelled host's costs"
)


def _show_as_fio(result: "ssdtwin.JobFileResult | ssdtwin.SyntheticResult", report: Path | None) -> None:
    print_notices(result.notices)
    print_json(ssdtwin.fio_json(result))
    save_report(result, report)


def run(
    device: options.Device,
    job_file: Annotated[
        Path | None,
        Argument(help="A fio job file. Without one, the options describe the load.", metavar="JOB.fio"),
    ] = None,
    rw: Annotated[
        str | None,
        Option(
            help="read, write, trim or rw (a mix); with rand in front, at random offsets. Default: randread.",
            metavar="PATTERN",
        ),
    ] = None,
    bs: Annotated[str | None, Option(help="The size of each request. Default: 4k.", metavar="SIZE")] = None,
    iodepth: Annotated[
        int | None, Option(help="Requests that each job keeps outstanding. Default: 1.", metavar="N")
    ] = None,
    numjobs: Annotated[int | None, Option(help="Jobs, all on the same region. Default: 1.", metavar="N")] = None,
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
    runtime: Annotated[
        str | None, Option(help="Stop after this much modelled time, such as 10s.", metavar="TIME")
    ] = None,
    size: Annotated[str | None, Option(help="Use only the start of the drive. Default: all.", metavar="SIZE")] = None,
    ioengine: Annotated[
        str | None,
        Option(
            help="fio's engine, such as libaio, whose costs come from the profile's host.engines. It is not the "
            "--io-engine of other commands, which is for physical drives.",
            metavar="NAME",
        ),
    ] = None,
    _io_engine: Annotated[str | None, options.refused("--io-engine", _PHYSICAL_ENGINE)] = None,
    overrides: options.Overrides = None,
    state: options.State = None,
    seed: options.Seed = 0,
    requests: options.Requests = None,
    save_state: options.SaveState = None,
    perfetto: options.Perfetto = None,
    perfetto_window: options.PerfettoWindow = None,
    as_json: options.Json = False,
    output_format: Annotated[
        str, Option(help="json prints fio's own JSON shape, marked as modelled.", metavar="normal|json")
    ] = "normal",
    report: options.Report = None,
) -> None:
    """Run a fio job file, or a fio-style load, on a modelled drive."""
    as_fio = check_choice("--output-format", output_format, ["normal", "json"]) == "json"
    if as_fio and as_json:
        raise InputError(
            "--json prints ssdtwin's keys and --output-format json prints fio's; choose one", option="--json"
        )
    flags = {"rw": rw, "bs": bs, "iodepth": iodepth, "numjobs": numjobs, "rwmixread": rwmixread}
    flags |= {"number_ios": number_ios, "runtime": runtime, "size": size, "ioengine": ioengine}
    load: dict[str, Any] = {name: value for name, value in flags.items() if value is not None}
    if job_file and (name := next(iter(load), None)):
        raise InputError(
            f"--{name}: {job_file} describes the load; set {name} there, or write {name}=${{{name.upper()}}} to take "
            "it from the environment"
        )
    profile = options.load_model(device, overrides, state, report, [requests, save_state, perfetto, job_file])
    with progress_display() as progress:
        shared: dict[str, Any] = {"seed": seed, "requests": requests, "save_state": save_state, "progress": progress}
        shared |= {"perfetto": perfetto, "perfetto_window": perfetto_window}
        result = (
            ssdtwin.run_job_file(job_file, profile, **shared) if job_file else ssdtwin.run(profile, **load, **shared)
        )
    if as_fio:
        _show_as_fio(result, report)
    else:
        show_and_report(result, as_json, report)
