"""The command that replays traces."""

from typing import Annotated, Any

from typer import Option

import ssdtwin
from ssdtwin.cli import options
from ssdtwin.cli.trace_options import Trace, reads_a_trace
from ssdtwin.common.file_endings import check_ending
from ssdtwin.rendering.terminal import progress_display, show_and_report

_FIOS_ENGINE = (
    "is fio's option, with which `run` chooses a modelled host's costs; use --io-engine to choose how a replay reaches "
    "a physical drive, or --set host.cpu_per_io=TIME for a model"
)


@reads_a_trace
def replay(
    trace: Trace,
    device: Annotated[
        str,
        Option(
            help="A name from `ssdtwin devices`, a TOML profile, null, or physical:PATH.",
            metavar="D",
            show_default=False,
        ),
    ],
    overrides: options.Overrides = None,
    state: options.State = None,
    seed: options.Seed = 0,
    speed: Annotated[
        float | None, Option(help="Divide the recorded times by this: 2 is twice as fast.", metavar="FACTOR")
    ] = None,
    iodepth: Annotated[
        int | None,
        Option(help="Ignore the times, and keep this many of each trace's requests outstanding.", metavar="N"),
    ] = None,
    think: Annotated[
        bool, Option("--think", help="Keep the recorded think times, so that a faster drive finishes sooner.")
    ] = False,
    exact_times: Annotated[
        bool,
        Option("--exact-times", help="Issue the requests of a coarse clock's tick at once, and not spread over it."),
    ] = False,
    repeat: Annotated[int, Option(help="Play each trace this many times.", metavar="N")] = 1,
    warm_up: Annotated[
        str | None, Option(help="Play this much of the trace first, uncounted, such as 10s.", metavar="TIME")
    ] = None,
    warm_up_requests: Annotated[
        int | None, Option(help="Play this many requests first, uncounted.", metavar="N")
    ] = None,
    overlap: Annotated[
        bool, Option("--overlap", help="Start all devices and traces at offset 0, not side by side.")
    ] = False,
    past_capacity: Annotated[
        str,
        Option(
            help="What to do with offsets that the drive lacks. Only pack keeps distinct addresses apart.",
            metavar="pack|wrap|scale|refuse",
        ),
    ] = "pack",
    size: Annotated[
        str | None,
        Option(help="Use this much of a physical target. A scratch file's default is up to 4GiB.", metavar="SIZE"),
    ] = None,
    read_only: Annotated[
        bool, Option("--read-only", help="Send only the reads to an existing file or block device.")
    ] = False,
    destroy_data: Annotated[
        bool, Option("--destroy-data", help="Write to an existing file or block device, losing what it holds.")
    ] = False,
    io_engine: Annotated[
        str | None,
        Option(
            help="How requests reach a physical drive. Default: the first that works. It is not run's --ioengine, "
            "which sets a model's costs.",
            metavar="io_uring|aio|threads",
        ),
    ] = None,
    _ioengine: Annotated[str | None, options.refused("--ioengine", _FIOS_ENGINE)] = None,
    requests: options.Requests = None,
    save_state: options.SaveState = None,
    perfetto: options.Perfetto = None,
    perfetto_window: options.PerfettoWindow = None,
    as_json: options.Json = False,
    report: options.Report = None,
    **reading: Any,
) -> None:
    """Replay block traces on a modelled or a physical drive. Several traces are tenants of it.

    Each request goes at its recorded time, unless --iodepth or --think sets another pace.
    """
    from ssdtwin.simulator.targets import PhysicalDrive, check_run_outputs, resolve_target
    from ssdtwin.traces.files import find_traces

    target = resolve_target(device, options.parse_overrides(overrides), state)
    paths = [path for each in find_traces(trace) for path in each.paths]
    check_run_outputs(target, [report], [*paths, requests, save_state, perfetto])
    check_ending(report, "HTML")
    with progress_display() as progress:
        result = ssdtwin.replay(
            trace,
            device if isinstance(target, PhysicalDrive) else target,
            seed=seed,
            speed=speed,
            iodepth=iodepth,
            think=think,
            exact_times=exact_times,
            repeat=repeat,
            warm_up=warm_up,
            warm_up_requests=warm_up_requests,
            overlap=overlap,
            past_capacity=past_capacity,
            size=size,
            read_only=read_only,
            destroy_data=destroy_data,
            io_engine=io_engine,
            requests=requests,
            save_state=save_state,
            perfetto=perfetto,
            perfetto_window=perfetto_window,
            keep=[report] if report else [],
            progress=progress,
            **reading,
        )
    show_and_report(result, as_json, report)
