"""The options of `calibrate`."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field

from ssdtwin.common.options import Flag, Output, Seed, Whole, WithProgress
from ssdtwin.common.output import PathLike
from ssdtwin.common.settings import parse_overrides
from ssdtwin.common.units import Quantity
from ssdtwin.simulator.options import Overrides
from ssdtwin.validation.readers.points import Class, Interface


class CalibrateOptions(WithProgress):
    """Fit a drive model to measurements and a data sheet, and write its profile, for --device.

    Give it everything that you have on one drive: fio's results, CSVs of points and logs of long writes. Each folder
    or CSV may be from another host. What you leave out is fitted or assumed, and the profile marks which.
    """

    results: Annotated[
        PathLike | Sequence[PathLike],
        Flag(
            "The output of fio, CrystalDiskMark, KDiskMark or DiskSpd, CSVs of points, logs and data sheets; files "
            "or folders.",
            "RESULTS",
            is_argument=True,
            repeats=True,
        ),
    ] = Field(kw_only=False)
    out: Annotated[PathLike, Flag("The profile to write.", "FILE.toml"), Output("TOML")] = Field(kw_only=False)
    kind: Annotated[
        Literal["flash", "in-place", "disk", "zoned"] | None,
        Flag("Default: zoned if the loads are, else by the latency of reads."),
    ] = None
    capacity: Annotated[Quantity | None, Flag("The drive's capacity, such as 960GB.", "SIZE")] = None
    interface: Annotated[Interface | None, Flag("Default: by the highest rates.")] = None
    drive_class: Annotated[
        Class | None,
        Flag("Real drives of this class supply what was not measured. Default: by the data.", names=("--class",)),
    ] = None
    rig: Annotated[
        str | None,
        Flag(
            "Whose host to keep: a source's name, or ideal, which costs nothing. Default: the first measured.", "NAME"
        ),
    ] = None
    one_rig: Annotated[bool, Flag("All the measurements are from one host.")] = False
    channels: Annotated[int | None, Flag("The controller's channels, if you know them.", "N"), Whole(1, 1024)] = None
    state: Annotated[Literal["filled", "steady"] | None, Flag("The drive's state when it was measured.")] = None
    overrides: Annotated[
        Overrides,
        Flag(
            "Pin any key of the profile, such as geometry.page_size=16KiB.",
            "KEY=VALUE",
            names=("--set",),
            repeats=True,
            parse=parse_overrides,
        ),
    ] = None
    cross_validate: Annotated[
        bool, Flag("Fit again without each third of the points, to find the error on unseen ones. On by default.")
    ] = True
    searches: Annotated[
        int, Flag("Search this many times from different starts, and keep the best fit. Slower.", "N"), Whole(1, 32)
    ] = 1
    seed: Seed = 0
