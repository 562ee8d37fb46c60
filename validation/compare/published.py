"""A model against the published figures that its profile quotes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, get_args

from pydantic import Field

from ssdtwin.common.commands import Prepared, as_function
from ssdtwin.common.display import Displayed
from ssdtwin.common.errors import InputError, option_error
from ssdtwin.common.native import Progress
from ssdtwin.common.options import Flag, WithProgress
from ssdtwin.common.output import PathLike
from ssdtwin.common.units import KIB, MIB
from ssdtwin.device_models.profiles import Profile, catalogue_names, load_profile
from ssdtwin.device_models.schemas.base import Published, PublishedMetric
from ssdtwin.simulator.options import Overrides
from ssdtwin.simulator.targets import check_run_outputs

TOLERANCE = 0.1
_SEQUENTIAL_DEPTH = 8
_LEAST_BYTES = 512 * MIB
# A random load lasts this long at the published rate, within the limits below.
_RANDOM_SECONDS = 30
_LEAST_REQUESTS = 2000
_MOST_REQUESTS = {"read": 100_000, "write": 1_000_000}
# What is still in the write cache at the end has cost no time, so a run writes this many times as much.
_CACHE_FILLS = 50


@dataclass(frozen=True)
class FigureCheck:
    """Sequential figures are bytes a second. `stated_miss` is the profile's reason, if it expects to miss."""

    device: str
    figure: str
    published: float
    modelled: float
    error: float
    stated_miss: str | None


@dataclass(frozen=True)
class PublishedCheck(Displayed):
    figures: tuple[FigureCheck, ...]


def _measure(profile: Profile, figure: str, value: float, depth: int, progress: Progress | None) -> float:
    # Listing the catalogue uses this module, and runs nothing.
    from ssdtwin.workloads.synthetic.run import run

    pattern, op = figure.split("_")[:2]
    least_bytes = _CACHE_FILLS * sum(drive.cache.size_bytes for drive in profile.drives) if op == "write" else 0
    if pattern == "random":
        usual = min(max(round(value * _RANDOM_SECONDS), _LEAST_REQUESTS), _MOST_REQUESTS[op])
        count = max(usual, least_bytes // (4 * KIB))
        return run(profile, rw=f"rand{op}", bs="4k", iodepth=depth, number_ios=count, progress=progress).iops or 0
    count = max(_LEAST_BYTES, least_bytes) // MIB
    return run(profile, rw=op, bs="1m", iodepth=_SEQUENTIAL_DEPTH, number_ios=count, progress=progress).bytes_per_s or 0


def _check(device: PathLike, overrides: Mapping[str, Any] | None, progress: Progress | None) -> Iterator[FigureCheck]:
    settings = load_profile(device, overrides).settings
    published = settings.published if settings else Published()
    for figure in get_args(PublishedMetric):
        if (value := getattr(published, figure)) is not None:
            profile = load_profile(device, overrides, "steady" if figure == "random_write_iops" else "filled")
            modelled = _measure(profile, figure, value, published.depth, progress)
            yield FigureCheck(profile.name, figure, value, modelled, modelled / value - 1, published.misses.get(figure))


class PublishedOptions(WithProgress):
    """Run a drive's model, or all of the catalogue's, against the figures that its profile quotes.

    Random writes run on a steady drive, and the other loads on a filled one.
    """

    device: Annotated[
        PathLike | None, Flag("A drive of the catalogue, or a TOML profile, to show in full.", "NAME", is_argument=True)
    ] = Field(default=None, kw_only=False)
    overrides: Overrides = None


def prepare(options: PublishedOptions) -> Prepared[PublishedCheck]:
    if options.device is None and options.overrides:
        raise option_error("--set", "changes one drive; name it")
    names: Sequence[PathLike] = catalogue_names() if options.device is None else [options.device]
    for name in names:
        check_run_outputs(load_profile(name, options.overrides), options.outputs)

    def run() -> PublishedCheck:
        figures = tuple(check for name in names for check in _check(name, options.overrides, options.progress))
        if not figures:
            raise InputError(f"{options.device}: quotes no figures; add them to its [published] section")
        return PublishedCheck(figures)

    return Prepared(run)


check_published = as_function("check_published", PublishedOptions, prepare)
