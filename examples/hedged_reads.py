"""A mirrored pair that also takes writes: does it pay to ask the other drive when a read is slow?"""

import random
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import simpy

import ssdtwin

DEVICE = "generic-sata"
# A small drive is quicker to age.
OVERRIDES = {"geometry.blocks": 128}
BLOCK_BYTES = 4096
READS_PER_S, WRITES_PER_S = 4000, 2000
WARM_UP_S = 0.2
HEDGED_PERCENT = 5

Steps = Generator[simpy.Event, Any, None]
Mirror = Sequence[ssdtwin.SimDrive]


def read(mirror: Mirror, offset_bytes: int, patience_s: float | None) -> Generator[simpy.Event, Any, float]:
    """Returns the latency. The slower copy is abandoned, but its drive still does the work."""
    env = mirror[0].env
    began = env.now
    first = mirror[0].read(offset_bytes, BLOCK_BYTES)
    yield first if patience_s is None else first | env.timeout(patience_s)
    if not first.processed:
        yield first | mirror[1].read(offset_bytes, BLOCK_BYTES)
    return env.now - began


def send_reads(mirror: Mirror, patience_s: float | None, end_s: float, reads: list[simpy.Process]) -> Steps:
    env, chance = mirror[0].env, random.Random(1)
    while env.now < end_s:
        offset_bytes = chance.randrange(0, mirror[0].capacity_bytes, BLOCK_BYTES)
        reads.append(env.process(read(chance.sample(mirror, 2), offset_bytes, patience_s)))
        yield env.timeout(chance.expovariate(READS_PER_S))


def send_writes(mirror: Mirror, end_s: float) -> Steps:
    env, chance = mirror[0].env, random.Random(2)
    while env.now < end_s:
        offset_bytes = chance.randrange(0, mirror[0].capacity_bytes, BLOCK_BYTES)
        for drive in mirror:
            drive.write(offset_bytes, BLOCK_BYTES)
        yield env.timeout(chance.expovariate(WRITES_PER_S))


@dataclass(frozen=True)
class Outcome:
    latencies_s: list[float]
    extra_read_share: float

    def percentile_us(self, percent: float) -> float:
        return float(np.percentile(self.latencies_s, percent)) * 1e6


def simulate(patience_s: float | None, measured_s: float) -> Outcome:
    env = simpy.Environment()
    mirror = [ssdtwin.SimDrive(env, DEVICE, overrides=OVERRIDES, state="steady", seed=seed) for seed in (1, 2)]
    reads: list[simpy.Process] = []
    env.process(send_reads(mirror, patience_s, WARM_UP_S + measured_s, reads))
    env.process(send_writes(mirror, WARM_UP_S + measured_s))
    env.run(until=WARM_UP_S)
    reads.clear()
    for drive in mirror:
        drive.reset_statistics()
    env.run()
    drive_reads = sum(drive.result().reads for drive in mirror)
    return Outcome([each.value or 0 for each in reads], drive_reads / len(reads) - 1)


def main(measured_s: float = 4) -> tuple[Outcome, Outcome, Outcome]:
    plain = simulate(None, measured_s)
    patience_us = plain.percentile_us(100 - HEDGED_PERCENT)
    hedged, both = simulate(patience_us / 1e6, measured_s), simulate(0, measured_s)
    print("second read   p50 (us)  p99 (us)  extra reads")
    for name, row in {"never": plain, f"after {patience_us:.0f} us": hedged, "at once": both}.items():
        print(f"{name:12}  {row.percentile_us(50):8.0f}  {row.percentile_us(99):8.0f}  {row.extra_read_share:11.0%}")
    print(
        f"Hedging the slowest reads leaves {hedged.percentile_us(99) / plain.percentile_us(99):.0%} of the p99, for "
        f"{hedged.extra_read_share:.0%} more reads. That needs drives with time to spare, which seldom stall on the "
        f"same address together. The timings of {DEVICE} are assumed, and the p99 is of "
        f"{len(hedged.latencies_s):,} reads."
    )
    return plain, hedged, both


if __name__ == "__main__":
    main()
