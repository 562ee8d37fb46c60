"""A log-structured store: what does compaction do to the latency of look-ups, and what does a rate limit buy?"""

import random
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any

import numpy as np
import simpy

import ssdtwin

DEVICE = "generic-nvme-tlc"
MIB = 2**20
BLOCK_BYTES, CHUNK_BYTES, STEP_BYTES, COMPACTED_BYTES = 4096, 128 * 1024, 4 * MIB, 128 * MIB
# Look-ups read the first GiB. The tables that are merged come next, and then the one that replaces them.
OLD_TABLES_AT, NEW_TABLE_AT = 1024 * MIB, 2048 * MIB
LOOK_UPS_PER_S = 10_000
LIMIT_MIB_PER_S = 100
QUIET_S = 0.2

Steps = Generator[simpy.Event, Any, None]


def look_ups(drive: ssdtwin.SimDrive, until: simpy.Event) -> Generator[simpy.Event, Any, list[float]]:
    """They arrive at random, however slow the earlier ones are. Returns their latencies in microseconds."""
    chance, reads = random.Random(1), []
    while not until.processed:
        reads.append(drive.read(chance.randrange(0, OLD_TABLES_AT, BLOCK_BYTES), BLOCK_BYTES))
        yield drive.env.timeout(chance.expovariate(LOOK_UPS_PER_S))
    finished = yield drive.env.all_of(reads)
    return [read.latency_ns / 1000 for read in finished.values()]


def compact(drive: ssdtwin.SimDrive, limit_mib_per_s: float | None) -> Generator[simpy.Event, Any, float]:
    """Copies the old tables a step at a time, and trims them once the copy is durable. Returns when it ended."""
    for done_bytes in range(0, COMPACTED_BYTES, STEP_BYTES):
        next_turn = drive.env.timeout(STEP_BYTES / MIB / limit_mib_per_s if limit_mib_per_s else 0)
        chunks = np.arange(done_bytes, done_bytes + STEP_BYTES, CHUNK_BYTES)
        yield drive.batch("read", OLD_TABLES_AT + chunks, CHUNK_BYTES)
        yield drive.batch("write", NEW_TABLE_AT + chunks, CHUNK_BYTES)
        yield next_turn
    yield drive.flush()
    yield drive.trim(OLD_TABLES_AT, COMPACTED_BYTES)
    return drive.env.now


@dataclass(frozen=True)
class Outcome:
    compaction_s: float
    look_ups: int
    mean_us: float
    p99_us: float


def simulate(*, compacts: bool, limit_mib_per_s: float | None = None) -> Outcome:
    env = simpy.Environment()
    with ssdtwin.SimDrive(env, DEVICE, state="filled") as drive:
        background = env.process(compact(drive, limit_mib_per_s)) if compacts else env.timeout(QUIET_S, value=0)
        foreground = env.process(look_ups(drive, until=background))
        env.run()
    latencies_us = np.array(foreground.value)
    return Outcome(
        background.value or 0, len(latencies_us), float(latencies_us.mean()), float(np.percentile(latencies_us, 99))
    )


def main() -> tuple[Outcome, Outcome, Outcome]:
    quiet = simulate(compacts=False)
    flat_out = simulate(compacts=True)
    limited = simulate(compacts=True, limit_mib_per_s=LIMIT_MIB_PER_S)
    print("compaction  takes (s)  look-ups meanwhile  mean (us)  p99 (us)")
    for name, row in {"none": quiet, "flat out": flat_out, f"{LIMIT_MIB_PER_S} MiB/s": limited}.items():
        print(f"{name:10}  {row.compaction_s:9.2f}  {row.look_ups:18,}  {row.mean_us:9.0f}  {row.p99_us:8.0f}")
    print(
        f"Flat out, compaction makes the mean look-up {flat_out.mean_us / quiet.mean_us:.1f} times as slow, and the "
        f"p99 {flat_out.p99_us / quiet.p99_us:.1f} times. With the limit those are "
        f"{limited.mean_us / quiet.mean_us:.1f} and {limited.p99_us / quiet.p99_us:.1f}, and it lasts "
        f"{limited.compaction_s / flat_out.compaction_s:.1f} times as long: the limit makes its bursts "
        f"rarer, but no smaller. The timings of {DEVICE} are assumed, and "
        "the new table fits its SLC cache."
    )
    return quiet, flat_out, limited


if __name__ == "__main__":
    main()
