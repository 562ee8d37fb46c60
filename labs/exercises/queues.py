"""Lab 3: depth, dies and channels on a known drive, and the striping of an unknown one."""

from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from typing import Any

import simpy

from ssdtwin.common.errors import check_integer
from ssdtwin.device_models.profiles import Profile
from ssdtwin.labs.questions import MarkingContext, Question, choice, is_number, number
from ssdtwin.labs.variants import Setup, teaching_drive
from ssdtwin.simulator.simpy_hosts.sim_drive import SimDrive
from ssdtwin.workloads.synthetic.run import SyntheticResult, run

_DEEPEST = 1024
_PAIRS_TO_A_MEAN = 12


class Variant(Setup):
    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.channels = self._pick("channels", (4, 5, 6, 8))
        self.dies_per_channel = 4
        self.page_kib = 16
        self.read_us = self._pick("read", range(50, 91, 5))
        self.channel_mb_per_s = self._pick("channel", (200, 250, 300))
        self.depth = self._pick("depth", (6, 10, 12, 20, 24))
        self.latency_limit_us = self._pick("limit", range(200, 301, 20))
        self._chunk_kib = self._pick("chunk", (8, 16, 32, 64))
        self._domains = self._pick("domains", range(5, 25))

    def drive(self, changes: Mapping[str, Any] | None = None) -> Profile:
        """The known drive. `changes` are keys of a profile."""
        own = {
            "geometry.channels": self.channels,
            "geometry.dies": self.dies_per_channel,
            "geometry.blocks": 256,
            "geometry.pages": 128,
            "geometry.page_size": f"{self.page_kib}KiB",
            "timing.read": f"{self.read_us}us",
            "channel.bandwidth": f"{self.channel_mb_per_s}MB/s",
            "host.queue_depth": _DEEPEST,
        }
        return teaching_drive(own, changes, state="filled")

    def _mystery_profile(self) -> Profile:
        shape = {"geometry.channels": self._domains, "geometry.dies": 1, "geometry.blocks": 256, "geometry.pages": 128}
        return teaching_drive(
            shape, {"striping.chunk_size": f"{self._chunk_kib}KiB", "timing.variation": 0.15}, state="filled"
        )

    @cached_property
    def _mystery(self) -> SimDrive:
        return SimDrive(simpy.Environment(), self._mystery_profile(), seed=self._seed, time_unit="us")

    def time_pair_us(self, one_kib: int, other_kib: int) -> float:
        """The mean time for the mystery drive to finish two 4 KiB reads, at these offsets, that are sent together."""
        last_kib = self._mystery.capacity_bytes // 1024 - 4
        offsets = [1024 * check_integer("time_pair_us: offset", kib, 0, last_kib) for kib in (one_kib, other_kib)]
        env, began_us = self._mystery.env, self._mystery.env.now
        for _ in range(_PAIRS_TO_A_MEAN):
            env.run(self._mystery.batch("read", offsets, 4096))
        return (env.now - began_us) / _PAIRS_TO_A_MEAN


def questions(setup: Variant, _context: MarkingContext) -> Iterator[Question]:
    @cache
    def reads(depth: int, bs: str = "4k") -> SyntheticResult:
        return run(setup.drive(), bs=bs, iodepth=depth, number_ios=100_000 if bs == "4k" else 10_000)

    def large_limit() -> list[str]:
        limit = reads(64, "128k").bottleneck
        return [limit.name] if limit else []

    def depth_fault(depth: Any) -> str | None:
        if not is_number(depth) or depth not in range(1, _DEEPEST):
            return f"is not a whole number from 1 to {_DEEPEST - 1:,}"
        # Runs of other lengths differ by about this much.
        if reads(int(depth)).latency_us.mean > 1.01 * setup.latency_limit_us:
            return "is over the limit"
        is_deepest = reads(int(depth) + 1).latency_us.mean > 0.99 * setup.latency_limit_us
        return None if is_deepest else "keeps to the limit, but so does a greater depth"

    dies = setup.channels * setup.dies_per_channel
    yield number(
        "iops_at_depth_1",
        lambda: reads(1).iops or 0,
        0.02,
        "One read senses a page, and then moves only its 4,096 bytes over the channel. A MB is 1,000,000 bytes.",
    )
    yield number(
        "latency_at_depth_us",
        lambda: reads(setup.depth).latency_us.mean,
        0.03,
        "By Little's law, it is the depth over the IOPS at that depth.",
    )
    yield number(
        "busy_dies",
        lambda: reads(dies).utilisation["die"] * dies,
        0.08,
        "Random reads meet at the same die, so not all are busy. Multiply the dies' utilisation by their number.",
    )
    yield number(
        "ceiling_iops",
        lambda: reads(_DEEPEST).iops or 0,
        0.05,
        "A die is busy until its data has crossed the channel, also while it waits for the channel.",
    )
    yield Question("deepest", depth_fault, "Use the mean latency, and try the depths between the powers of two.")
    yield choice(
        "large_bottleneck", ("die", "channel"), large_limit, "Work out each one's ceiling. The lower one rules."
    )
    yield number(
        "large_mb_per_s",
        lambda: (reads(64, "128k").bytes_per_s or 0) / 1e6,
        0.05,
        "It is the ceiling of the part that is full, times the number of those parts.",
    )
    yield number(
        "chunk_kib",
        lambda: setup._chunk_kib,
        0,
        "Keep one read at 0, and move the other 4 KiB at a time. They collide until it leaves the first chunk.",
    )
    yield number(
        "domains",
        lambda: setup._domains,
        0,
        "Move the second read a chunk at a time, and count the chunks until it collides again.",
    )
