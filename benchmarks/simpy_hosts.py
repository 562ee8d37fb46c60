"""How many requests a second a SimPy host gets through: singly, in batches, and on several drives."""

import statistics
import time
from collections.abc import Callable, Generator, Iterator
from typing import Any

import numpy as np
import simpy

import ssdtwin

DEVICE = "generic-nvme-tlc"
BLOCK_BYTES = 4096
REQUESTS = 2**17
REPEATS = 5

Steps = Generator[simpy.Event, Any, None]
Host = Callable[[ssdtwin.SimDrive, Any], Iterator[Steps]]


def singly(depth: int) -> Host:
    def reader(drive: ssdtwin.SimDrive, offsets: list[int]) -> Steps:
        for offset_bytes in offsets:
            yield drive.read(offset_bytes, BLOCK_BYTES)

    return lambda drive, offsets: (reader(drive, part.tolist()) for part in np.split(offsets, depth))


def in_batches(size: int) -> Host:
    def reader(drive: ssdtwin.SimDrive, offsets: Any) -> Steps:
        for batch in offsets.reshape(-1, size):
            yield drive.batch("read", batch, BLOCK_BYTES)

    return lambda drive, offsets: iter([reader(drive, offsets)])


def only_timeouts(drive: ssdtwin.SimDrive, offsets: Any) -> Iterator[Steps]:
    yield (drive.env.timeout(1) for _ in range(len(offsets)))


def requests_per_s(host: Host, drives: int) -> float:
    env, chance = simpy.Environment(), np.random.default_rng(0)
    for seed in range(drives):
        drive = ssdtwin.SimDrive(env, DEVICE, state="filled", seed=seed)
        for steps in host(
            drive, chance.integers(drive.capacity_bytes // BLOCK_BYTES, size=REQUESTS // drives) * BLOCK_BYTES
        ):
            env.process(steps)
    began_s = time.process_time()
    env.run()
    return REQUESTS / (time.process_time() - began_s)


def main() -> None:
    cases: dict[str, tuple[Host, int]] = {
        "Singly, depth 1": (singly(1), 1),
        "Singly, depth 32": (singly(32), 1),
        "Singly, 4 drives at depth 8": (singly(8), 4),
        "Batches of 32": (in_batches(32), 1),
        "Batches of 1,024": (in_batches(1024), 1),
        "Batches of 1,024, on 4 drives": (in_batches(1024), 4),
        "SimPy alone, a timeout in place of each request": (only_timeouts, 1),
    }
    for name, case in cases.items():
        rates = [requests_per_s(*case) for _ in range(REPEATS)]
        print(f"{name}: {statistics.median(rates):,.0f} a second ({min(rates):,.0f} to {max(rates):,.0f})")


if __name__ == "__main__":
    main()
