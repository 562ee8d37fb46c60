"""The options that the commands which run a drive share."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

from ssdtwin.common.errors import option_error
from ssdtwin.common.options import AS_GIVEN, Flag, Input, Output, Seed, Whole, WithProgress
from ssdtwin.common.output import PathLike
from ssdtwin.common.settings import parse_overrides
from ssdtwin.common.units import Quantity
from ssdtwin.simulator.targets import Device

Window = str | tuple[Quantity | None, Quantity | None]
IoEngineName = Literal["io_uring", "aio", "threads"]

MODELS = "A name from `ssdtwin devices`, a TOML profile, an MQSim configuration, a saved drive"
AnyDevice = Annotated[Device, AS_GIVEN]
ModelDevice = Annotated[AnyDevice, Flag(f"{MODELS}, or null.", "D")]
Overrides = Annotated[
    Mapping[str, Any] | None,
    Flag(
        "Change one key of the profile, such as geometry.channels=16.",
        "KEY=VALUE",
        names=("--set",),
        repeats=True,
        parse=parse_overrides,
    ),
]
IoEngine = Annotated[
    IoEngineName | None,
    Flag("How requests reach a physical drive; not fio's --ioengine. Default: the first that works."),
]
HostFile = Annotated[
    PathLike | None,
    Flag("The modelled machine's cores and CPU costs: a TOML file, default or postgresql.", "PROFILE"),
    Input("host"),
]
RequestsFile = Annotated[PathLike | None, Flag("Write a CSV line for each request.", "FILE.csv"), Output("CSV")]
RecordedTrace = Annotated[PathLike | None, Flag("Write the I/O as a binary blktrace.", "FILE"), Output("blktrace")]
SavedDrive = Annotated[
    PathLike | None, Flag("Save the drive afterwards, for --state.", "FILE"), Output("a saved drive")
]


Alone = Annotated[
    bool | None,
    Flag("Also run each tenant or job alone, for its slowdown. Default: each namespace, if there are several."),
]


def _namespace_numbers(texts: Sequence[str]) -> list[int]:
    if wrong := [each for each in texts if not (each.isascii() and each.isdigit() and len(each) < 10)]:
        raise option_error("--namespace", "give one number from 0, and repeat the option for more", value=wrong[0])
    return list(map(int, texts))


def namespace_flag(help_text: str) -> Flag:
    return Flag(help_text, "N", repeats=True, parse=_namespace_numbers)


def _state_flag(default: str, *, can_settle: bool = False) -> Flag:
    """Only a command that knows its writes in advance can settle a drive."""
    states = "fresh (empty), filled (written in order), steady (aged by random writes), rested (aged, then idle)"
    states += ", settled (aged by this load)" if can_settle else ""
    return Flag(f"{states}, or a saved drive. Default: the profile's, else {default}.", "STATE|FILE")


ServedState = Annotated[PathLike | None, _state_flag("rested")]
ComparedState = Annotated[PathLike | None, _state_flag("as each load would have it")]
ProbedState = Annotated[PathLike | None, _state_flag("filled")]


class DriveOptions(WithProgress):
    overrides: Overrides = None
    state: Annotated[PathLike | None, _state_flag("rested if the load writes", can_settle=True)] = None
    seed: Seed = 0


class RangeOptions(DriveOptions):
    ranges: Annotated[
        bool | None,
        Flag("Repeat the run on a calibrated drive's other fits, for each number's range. Default: unless it is long."),
    ] = None
    # How many of the other fits run at once. By default, as many as the cores and the memory allow.
    range_threads: Annotated[int | None, Whole(1, 64)] = None


class PerfettoOptions(RangeOptions):
    perfetto: Annotated[
        PathLike | None, Flag("Write what each die did, for ui.perfetto.dev.", "FILE.json"), Output("JSON")
    ] = None
    perfetto_window: Annotated[
        Window | None, AS_GIVEN, Flag("The part of the run for --perfetto, such as 10ms..25ms.", "START..END")
    ] = None


class BlockLoadOptions(PerfettoOptions):
    """For a load of block requests: a replay, a generated load or a job file."""

    alone: Alone = None
    requests: RequestsFile = None
    save_state: SavedDrive = None
