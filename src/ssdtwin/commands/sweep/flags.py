"""The command that runs another at many points."""

import inspect
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

import ssdtwin
from ssdtwin.cli import options
from ssdtwin.cli.commands import command_function
from ssdtwin.cli.signatures import with_parameters
from ssdtwin.common.errors import InputError, option_error, suggest
from ssdtwin.common.file_endings import check_ending
from ssdtwin.rendering.terminal import progress_display, show_and_report

_SWEPT = ("replay", "run", "query", "partition")
_ONLY_SHOWN = {"as_json": "--json", "explain": "--explain", "output_format": "--output-format"}


def _options_of(name: str, words: list[str]) -> dict[str, Any]:
    """What the words give, as that command itself would parse them. Nothing is required, since it may be varied."""
    command = command_function(name)
    optional = [
        each.replace(kind=each.KEYWORD_ONLY, default=None if each.default is each.empty else each.default)
        for each in inspect.signature(command).parameters.values()
    ]
    parsed: dict[str, Any] = {}

    def capture(**values: Any) -> None:
        parsed.update(values)

    capture.__doc__ = command.__doc__
    parser = Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    parser.command()(with_parameters(capture, optional))
    parser(words, prog_name=f"ssdtwin sweep ... -- {name}", standalone_mode=False)
    if not parsed:
        # The words asked for the command's help.
        raise SystemExit(0)
    given = {each.name: parsed[each.name] for each in optional if parsed[each.name] not in (each.default, [])}
    for key in given.keys() & _ONLY_SHOWN.keys():
        remedy = "put it before the --" if key == "as_json" else "leave it out"
        raise InputError(f"{_ONLY_SHOWN[key]}: a sweep prints no single point; {remedy}")
    if "overrides" in given:
        given["overrides"] = options.parse_overrides(given["overrides"])
    return given


def _varied(pairs: list[str]) -> dict[str, str]:
    vary: dict[str, str] = {}
    for pair in pairs:
        key, equals, values = (part.strip() for part in pair.partition("="))
        if not equals or not key:
            raise option_error("--vary", "expected KEY=A,B,..., such as geometry.channels=2,4,8", value=pair)
        if key in vary:
            raise option_error("--vary", "is varied twice; give all its values at once", value=key)
        vary[key] = values
    return vary


def sweep(
    what: Annotated[
        list[str],
        Argument(
            help="After --, one of replay, run, query and partition with its options. Or else a study file.",
            metavar="STUDY.toml | -- COMMAND",
            show_default=False,
        ),
    ],
    out: Annotated[Path, Option(help="A folder for the results. Its finished points are used again.", metavar="DIR")],
    vary: Annotated[
        list[str] | None,
        Option(
            help="A profile's key, device, or an option of the command: 2,4,8 or 2..16:2 or 4k..1m:x2. Repeatable.",
            metavar="KEY=VALUES",
        ),
    ] = None,
    sample: Annotated[int | None, Option(help="Run only so many combinations, at random.", metavar="N")] = None,
    repeats: Annotated[
        int | None, Option(help="Run each with so many seeds, for confidence intervals.", metavar="N")
    ] = None,
    hold_capacity: Annotated[
        bool, Option("--hold-capacity", help="Change the number of blocks so that the capacity stays the same.")
    ] = False,
    metric: Annotated[
        str | None,
        Option(help="What to judge by, such as p99, iops or elapsed. Default: by the command.", metavar="KEY"),
    ] = None,
    target: Annotated[
        list[str] | None, Option(help="List what meets it, such as 'p99<500us'. Repeatable.", metavar="CONDITION")
    ] = None,
    workers: Annotated[int | None, Option(help="Processes on this machine. Default: one a core.", metavar="N")] = None,
    scheduler: Annotated[str | None, Option(help="Run on a Dask scheduler's workers.", metavar="ADDRESS")] = None,
    allow_code: Annotated[
        bool, Option("--allow-code", help="Let the study file run the policies that it names, with all your rights.")
    ] = False,
    destroy_data: Annotated[
        bool, Option("--destroy-data", help="Let a replay overwrite its physical targets. Their data is lost.")
    ] = False,
    as_json: options.Json = False,
    report: options.Report = None,
) -> None:
    """Run a replay, a load, a query or a partitioning at many settings, and find what matters.

    The command's own options, such as --device, --set, --state and --seed, go after the --:

    \b
      ssdtwin sweep --vary iodepth=1..32:x2 --out depths -- run --device generic-sata
    """
    is_study = what[0] not in _SWEPT
    if is_study and (what[1:] or not (what[0].endswith(".toml") or Path(what[0]).is_file())):
        raise InputError(f"expected one study file, or -- and a command; {suggest(what[0], _SWEPT)}")
    given = None if is_study else _options_of(what[0], what[1:])
    check_ending(report, "HTML")
    with progress_display() as progress:
        result = ssdtwin.sweep(
            None if is_study else what[0],
            given,
            study=what[0] if is_study else None,
            out=out,
            vary=_varied(vary or []),
            sample=sample,
            repeats=repeats,
            hold_capacity=hold_capacity,
            metric=metric,
            targets=target or (),
            workers=workers,
            scheduler=scheduler,
            allow_code=allow_code,
            destroy_data=destroy_data,
            keep=[report] if report else [],
            progress=progress,
        )
    show_and_report(result, as_json, report)
