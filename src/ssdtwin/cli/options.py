"""The options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import ssdtwin
from ssdtwin.common.errors import option_error
from ssdtwin.common.file_endings import check_ending

Device = Annotated[
    str, Option(help="A name from `ssdtwin devices`, a TOML profile, or null.", metavar="D", show_default=False)
]
Overrides = Annotated[
    list[str] | None,
    Option("--set", help="Change one profile key, such as geometry.channels=16. Repeatable.", metavar="KEY=VALUE"),
]
State = Annotated[
    str | None,
    Option(
        help="fresh (empty), filled (written in order), steady (aged by random writes), rested (aged, then idle), "
        "settled (aged by this load), or a saved drive. Default: the profile's, else rested if the load writes.",
        metavar="STATE|FILE",
    ),
]
SaveState = Annotated[Path | None, Option(help="Save the drive afterwards, for --state.", metavar="FILE")]
Seed = Annotated[int, Option(help="Fixes all randomness.", metavar="N")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Report = Annotated[Path | None, Option(help="Write a report that opens offline.", metavar="FILE.html")]
Perfetto = Annotated[Path | None, Option(help="Write what each die did, for ui.perfetto.dev.", metavar="FILE.json")]
PerfettoWindow = Annotated[
    str | None, Option(help="The part of the run for --perfetto, such as 10ms..25ms.", metavar="START..END")
]
Requests = Annotated[Path | None, Option(help="Write a CSV line for each request.", metavar="FILE.csv")]
Database = Annotated[Path, Option(help="The database's folder.", metavar="DIR", show_default=False)]
DatabaseDevice = Annotated[
    str,
    Option(
        help="A name from `ssdtwin devices`, a TOML profile, null, or physical: the drive that holds the database.",
        metavar="D",
        show_default=False,
    ),
]
Host = Annotated[Path | None, Option(help="The modelled machine's cores and CPU costs.", metavar="PROFILE")]
IoEngine = Annotated[
    str | None, Option(help="For a physical drive. Default: the first that works.", metavar="io_uring|aio|threads")
]
RecordTrace = Annotated[Path | None, Option(help="Write the I/O as a binary blktrace.", metavar="FILE")]
SubBuffer = Annotated[
    str | None, Option(help="N-Hash's unit of writing, at most a quarter of a buffer. Default: 64KiB.", metavar="SIZE")
]
SpillDir = Annotated[Path | None, Option(help="Where spill files go. Default: with the database.", metavar="DIR")]


def parse_overrides(overrides: list[str] | None) -> dict[str, Any]:
    from ssdtwin.common.settings import parse_override

    return dict(parse_override(text) for text in overrides or [])


def load_model(
    device: str, overrides: list[str] | None, state: str | None, report: Path | None, other_files: list[Path | None]
) -> "ssdtwin.Profile":
    from ssdtwin.simulator.targets import check_run_outputs, resolve_model

    profile = resolve_model(device, parse_overrides(overrides), state)
    check_run_outputs(profile, [report], other_files)
    check_ending(report, "HTML")
    return profile


def refused(flag: str, remedy: str) -> Any:
    """A hidden option, for another command's flag that is easily taken for one of this command's."""

    def refuse(value: str | None) -> None:
        if value is not None:
            raise option_error(flag, f"{remedy}")

    return Option(flag, hidden=True, is_eager=True, callback=refuse)
