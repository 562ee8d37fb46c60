"""The options of `replay`."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field, StrictBool

from ssdtwin.common.options import Flag, Number, OneOf, Whole
from ssdtwin.common.output import PathLike
from ssdtwin.common.units import Quantity
from ssdtwin.simulator.options import MODELS, AnyDevice, BlockLoadOptions, IoEngine, namespace_flag
from ssdtwin.traces.options import TraceArgument, TraceOptions
from ssdtwin.workloads.replay.packing import PAST_CAPACITY


class ReplayOptions(BlockLoadOptions, TraceOptions):
    """Replay block traces on a modelled or a physical drive. Several traces are tenants of the one drive.

    Each request goes at its recorded time, unless --iodepth or --think sets another pace. On physical:PATH, a folder
    gets a scratch file, and an existing file or block device needs --read-only or --destroy-data.
    """

    trace: TraceArgument = Field(kw_only=False)
    device: Annotated[AnyDevice, Flag(f"{MODELS}, null, or physical:PATH.", "D")] = Field(kw_only=False)
    speed: Annotated[
        int | float | None,
        Flag("Divide the recorded times by this: 2 is twice as fast.", "FACTOR"),
        Number(1e-9, 10**9),
    ] = None
    iodepth: Annotated[
        int | None,
        Flag("Ignore the times, and keep this many of each trace's requests outstanding.", "N"),
        Whole(1, 65536),
    ] = None
    think: Annotated[bool, Flag("Keep the recorded think times, so that a faster drive finishes sooner.")] = False
    exact_times: Annotated[
        bool, Flag("Issue the requests of a coarse clock's tick at once, and not spread over it.")
    ] = False
    repeat: Annotated[int, Flag("Play each trace this many times.", "N"), Whole(1, 1_000_000)] = 1
    warm_up: Annotated[Quantity | None, Flag("Play this much of the trace first, uncounted, such as 10s.", "TIME")] = (
        None
    )
    warm_up_requests: Annotated[int | None, Flag("Play this many requests first, uncounted.", "N"), Whole(0, 2**62)] = (
        None
    )
    namespace: Annotated[
        int | Sequence[int], namespace_flag("The namespace of each trace in turn. Default: 0 for the first, and so on.")
    ] = ()
    overlap: Annotated[bool, Flag("Start all devices and traces at offset 0, not side by side.")] = False
    past_capacity: Annotated[
        str,
        Flag("What to do with offsets that the drive lacks. Only pack keeps distinct addresses apart."),
        OneOf(PAST_CAPACITY),
    ] = "pack"
    size: Annotated[
        Quantity | None, Flag("Use this much of a physical target. A scratch file's default is up to 4GiB.", "SIZE")
    ] = None
    read_only: Annotated[bool, Flag("Send only the reads to an existing file or block device.")] = False
    destroy_data: Annotated[StrictBool, Flag("Write to an existing file or block device, losing what it holds.")] = (
        False
    )
    io_engine: IoEngine = None
    # A physical target is refused if it is or holds one of these files.
    keep: Sequence[PathLike] = ()
