"""What a load costs the flash if it runs indefinitely, and ageing a drive by that load.

The method is in `csrc/flash/long_run/long_run.c`.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from ssdtwin.common.errors import option_error
from ssdtwin.common.native import Job, call, ffi, lib, new_struct
from ssdtwin.device_models.accounts import Accounts, accounts_of
from ssdtwin.device_models.schemas.flash import FlashProfile


@dataclass(frozen=True)
class WritePattern:
    """A part of a generated load, as C's `write_pattern`. `share` is its part of all the bytes written.

    Each request has one of the `handles`, at random.
    """

    order: Literal["sequential", "uniform", "permuted", "scattered"]
    start_bytes: int
    slots: int
    stride_bytes: int
    run_bytes: int
    share: float = 1
    ranks: range | None = None
    rotation: int = 0
    phase: int = 0
    discards: bool = False
    handles: tuple[int, ...] = ()

    def on_member(self, stripe_width: int) -> "WritePattern":
        """The part of the pattern that falls on one of an array's `stripe_width` drives."""
        slots = max(self.slots // stripe_width, 1)
        ranks = self.ranks and range(self.ranks.start // stripe_width, -(-self.ranks.stop // stripe_width))
        return replace(self, start_bytes=self.start_bytes // stripe_width, slots=slots, ranks=ranks)

    def native_values(self) -> dict[str, Any]:
        ranks = self.ranks or range(self.slots)
        return vars(self) | {"first_rank": ranks.start, "end_rank": ranks.stop, "handle_count": len(self.handles)}


class Continuation(NamedTuple):
    """How a load would continue after its run.

    A generated one draws new addresses from its `patterns`. Any other repeats what the drive logged, as a trace or a
    query does. If it `moves_on`, as a live program does, what it wrote only once goes to new addresses each time.
    """

    patterns: Sequence[WritePattern] = ()
    moves_on: bool = False


REPEATING, MOVING_ON = Continuation(), Continuation(moves_on=True)


class LongRunCost(NamedTuple):
    """For each of the `host_bytes`: the bytes programmed, the bytes of flash used up, and the least time taken.

    The `accounts` are of a miniature, so only their ratios count.
    """

    host_bytes: int
    write_amplification: float
    wear_amplification: float
    least_ns_per_byte: float
    accounts: Accounts


@contextmanager
def _native(load: Continuation, stripe_width: int) -> Iterator[Any]:
    structs = [new_struct("write_pattern", each.on_member(stripe_width).native_values()) for each in load.patterns]
    patterns = ffi.new("write_pattern[]", [each[0] for each in structs])
    yield ffi.new("lasting_load *", [patterns, len(patterns), load.moves_on])


def long_run_cost(
    flash: Any, settings: FlashProfile, load: Continuation, stripe_width: int, job: Job
) -> LongRunCost | None:
    """For the load that has run on a drive. None if the drive kept no log, or nothing was written."""
    cost = ffi.new("long_run_cost *")
    with _native(load, stripe_width) as native:
        call(lib.flash_long_run, flash, native, job.control, cost)
    costs = (cost.write_amplification, cost.wear_amplification, cost.least_ns_per_byte)
    return LongRunCost(cost.host_bytes, *costs, accounts_of(cost.accounts, settings)) if cost.host_bytes else None


def settle(flash: Any, trial: Any, load: Continuation, stripe_width: int, job: Job) -> None:
    """Age the drive `flash` by the load that has run on `trial`, a copy of it."""
    if stripe_width > 1 and any(each.order == "scattered" for each in load.patterns):
        raise option_error(
            "--state",
            "an array cannot be settled under zipf or pareto offsets; run the job on one of its "
            "drives, or use zoned offsets",
            value="settled",
        )
    with _native(load, stripe_width) as native:
        call(lib.flash_settle, flash, trial, native, job.control)
