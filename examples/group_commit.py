"""A write-ahead log: how many commits a second, if each has its own flush, or if those that wait share one?"""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Any

import simpy

import ssdtwin

DEVICE = "generic-nvme-tlc"
RECORD_BYTES = 512
WARM_UP_S, MEASURED_S = 0.01, 0.1
CLIENTS = (1, 4, 16, 64)

Steps = Generator[simpy.Event, Any, None]


class Log:
    """One writer appends up to `most_records` of the waiting records, flushes, and acknowledges them."""

    def __init__(self, drive: ssdtwin.SimDrive, most_records: int) -> None:
        self.drive, self.most_records = drive, most_records
        self.waiting = simpy.Store(drive.env)
        self.commits = 0
        drive.env.process(self.write_groups())

    def commit(self) -> simpy.Event:
        durable = self.drive.env.event()
        self.waiting.put(durable)
        return durable

    def write_groups(self) -> Steps:
        end_bytes = 0
        while True:
            group = [(yield self.waiting.get())]
            while self.waiting.items and len(group) < self.most_records:
                group.append((yield self.waiting.get()))
            yield self.drive.write(end_bytes, len(group) * RECORD_BYTES)
            yield self.drive.flush()
            end_bytes += len(group) * RECORD_BYTES
            self.commits += len(group)
            for durable in group:
                durable.succeed()


def client(log: Log) -> Steps:
    while True:
        yield log.commit()


@dataclass(frozen=True)
class Outcome:
    commits_per_s: float
    flushes_per_s: float


def simulate(clients: int, *, grouped: bool) -> Outcome:
    env = simpy.Environment()
    with ssdtwin.SimDrive(env, DEVICE, state="fresh") as drive:
        log = Log(drive, most_records=clients if grouped else 1)
        for _ in range(clients):
            env.process(client(log))
        env.run(until=WARM_UP_S)
        drive.reset_statistics()
        log.commits = 0
        env.run(until=WARM_UP_S + MEASURED_S)
        return Outcome(log.commits / MEASURED_S, drive.result().flushes / MEASURED_S)


def main() -> dict[int, tuple[Outcome, Outcome]]:
    outcomes = {count: (simulate(count, grouped=False), simulate(count, grouped=True)) for count in CLIENTS}
    print("clients  commits/s alone  commits/s grouped  flushes/s grouped")
    for count, (alone, grouped) in outcomes.items():
        print(
            f"{count:7}  {alone.commits_per_s:15,.0f}  {grouped.commits_per_s:17,.0f}  {grouped.flushes_per_s:17,.0f}"
        )
    alone, grouped = outcomes[CLIENTS[-1]]
    print(
        f"With {CLIENTS[-1]} clients, grouping gives {grouped.commits_per_s / alone.commits_per_s:.0f} times the "
        f"commits. The timings of {DEVICE} are assumed, the log fits its SLC cache, and the clients do "
        "nothing but commit."
    )
    return outcomes


if __name__ == "__main__":
    main()
