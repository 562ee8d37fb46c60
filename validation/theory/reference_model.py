"""The basic flash drive again, in SimPy: slow, short enough to read, and sharing nothing with the C model.

It has a command queue, a link each way, channels, dies, page mapping and greedy collection, and it starts filled.
Reads may be of any size, and writes are of whole pages.
"""

from collections import Counter, deque
from collections.abc import Generator, Iterable
from dataclasses import dataclass
from typing import Any

import simpy
from simpy.events import NORMAL, EventPriority

Steps = Generator[simpy.Event, Any, None]


@dataclass(frozen=True)
class BasicDrive:
    channels: int
    dies_per_channel: int
    blocks: int
    pages: int
    page_bytes: int
    host_pages_per_die: int
    read_ns: int
    program_ns: int
    erase_ns: int
    channel_bytes_per_s: int
    link_bytes_per_s: int
    queue_depth: int


class _Clock(simpy.Environment):
    """Of two things due in the same nanosecond, all that follows from the first happens before the second."""

    def schedule(self, event: simpy.Event, priority: EventPriority = NORMAL, delay: float = 0) -> None:
        super().schedule(event, EventPriority(NORMAL + 1) if isinstance(event, simpy.Timeout) else priority, delay)


class _Bus:
    def __init__(self, env: simpy.Environment, bytes_per_s: int) -> None:
        self.env, self.bytes_per_s, self.free_ns = env, bytes_per_s, 0.0

    def book(self, size_bytes: int) -> float:
        """Takes the next turn, and returns how long from now it ends."""
        self.free_ns = max(self.free_ns, self.env.now) + int(size_bytes * 1e9 / self.bytes_per_s + 0.5)
        return self.free_ns - self.env.now

    def carry(self, size_bytes: int) -> simpy.Event:
        return self.env.timeout(self.book(size_bytes))


@dataclass(eq=False)
class _Job:
    """A read of `size_bytes` from `block`, or with no block a write of the die's page number `page`."""

    page: int
    size_bytes: int
    block: int | None
    done: simpy.Event


class _Die:
    def __init__(self, env: simpy.Environment, drive: BasicDrive, channel: _Bus) -> None:
        self.env, self.drive, self.channel = env, drive, channel
        self.jobs: deque[_Job] = deque()
        self.busy = False
        self.block_of: dict[int, int] = {}
        self.contents: list[dict[int, None]] = [{} for _ in range(drive.blocks)]  # valid pages, in order of writing
        self.free = deque(range(drive.blocks))
        self.open_block, self.open_pages_left = 0, 0
        for page in range(drive.host_pages_per_die):
            self.place(page)

    def place(self, page: int) -> None:
        if page in self.block_of:
            del self.contents[self.block_of[page]][page]
        if not self.open_pages_left:
            self.open_block, self.open_pages_left = self.free.popleft(), self.drive.pages
        self.block_of[page] = self.open_block
        self.contents[self.open_block][page] = None
        self.open_pages_left -= 1

    def add(self, page: int, size_bytes: int, is_read: bool) -> simpy.Event:
        self.jobs.append(_Job(page, size_bytes, self.block_of[page] if is_read else None, self.env.event()))
        if not self.busy:
            self.busy = True
            self.env.process(self.work())
        return self.jobs[-1].done

    def work(self) -> Steps:
        while self.jobs:
            job = self.jobs.popleft()
            if job.block is not None:
                yield from self.read(job.size_bytes)
            else:
                if not self.open_pages_left and len(self.free) == 1:
                    yield from self.collect()
                self.place(job.page)
                yield from self.program()
            job.done.succeed()
        self.busy = False

    def read(self, size_bytes: int) -> Steps:
        yield self.env.timeout(self.drive.read_ns)
        yield self.channel.carry(size_bytes)

    def program(self) -> Steps:
        yield self.env.timeout(self.channel.book(self.drive.page_bytes) + self.drive.program_ns)

    def collect(self) -> Steps:
        full_blocks = (block for block in range(self.drive.blocks) if block not in self.free)
        victim = min(full_blocks, key=lambda block: len(self.contents[block]))
        for page in list(self.contents[victim]):
            self.place(page)
            yield from self.read(self.drive.page_bytes)
            yield from self.program()
        # Reads that still expect their page in the victim must go before its erase, and so must any ahead of them.
        reads = [job for job in self.jobs if job.block is not None]
        while reads and reads[-1].block != victim:
            reads.pop()
        for job in reads:
            self.jobs.remove(job)
            yield from self.read(job.size_bytes)
            job.done.succeed()
        self.free.append(victim)
        yield self.env.timeout(self.drive.erase_ns)


class _Model:
    def __init__(self, env: simpy.Environment, drive: BasicDrive) -> None:
        self.env, self.page_bytes = env, drive.page_bytes
        self.queue = simpy.Resource(env, drive.queue_depth)
        self.to_host, self.from_host = _Bus(env, drive.link_bytes_per_s), _Bus(env, drive.link_bytes_per_s)
        channels = [_Bus(env, drive.channel_bytes_per_s) for _ in range(drive.channels)]
        self.dies = [_Die(env, drive, channel) for channel in channels * drive.dies_per_channel]
        self.being_written: Counter[int] = Counter()

    def on_die(self, page: int, size_bytes: int, is_read: bool) -> simpy.Event:
        page_on_die, die = divmod(page, len(self.dies))
        return self.dies[die].add(page_on_die, size_bytes, is_read)

    def send_when_read(self, read: simpy.Event, size_bytes: int) -> Steps:
        yield read
        yield self.to_host.carry(size_bytes)

    def forget_when_written(self, written: simpy.Event, page: int) -> Steps:
        yield written
        self.being_written[page] -= 1

    def serve(self, time_ns: int, op: str, offset_bytes: int, size_bytes: int) -> Generator[simpy.Event, Any, int]:
        end_bytes = offset_bytes + size_bytes
        pages = range(offset_bytes // self.page_bytes, (end_bytes - 1) // self.page_bytes + 1)
        parts: list[simpy.Event] = []
        yield self.env.timeout(time_ns)
        with self.queue.request() as place_in_queue:
            yield place_in_queue
            if op == "write":
                yield self.from_host.carry(size_bytes)
                self.being_written.update(pages)
                for page in pages:
                    parts.append(self.env.process(self.forget_when_written(self.on_die(page, 0, False), page)))
            else:
                for page in (page for page in pages if not self.being_written[page]):
                    part_bytes = min(end_bytes, (page + 1) * self.page_bytes) - max(
                        offset_bytes, page * self.page_bytes
                    )
                    parts.append(self.env.process(self.send_when_read(self.on_die(page, part_bytes, True), part_bytes)))
                    size_bytes -= part_bytes
                # What is left is on its way to the flash, so the controller still has it.
                parts += [self.to_host.carry(size_bytes)] if size_bytes else []
            yield self.env.all_of(parts)
        return int(self.env.now)


def completion_times_ns(drive: BasicDrive, requests: Iterable[tuple[int, str, int, int]]) -> list[int]:
    """For requests of (time in ns, "read" or "write", offset, size in bytes)."""
    env = _Clock()
    model = _Model(env, drive)
    served = [env.process(model.serve(*request)) for request in requests]
    env.run()
    return [int(process.value or 0) for process in served]
