"""Dividing this machine's cores between a folder's server and its program.

A reply's round trip is several times longer between two cores than on one. And a server that shares a core cannot see
when a request came. So the server has a core to itself, both when the round trip is measured and afterwards.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Cores:
    server: frozenset[int]
    program: frozenset[int]

    @property
    def are_shared(self) -> bool:
        return self.server == self.program


def divide_cores() -> Cores:
    """The server gets the core that this thread is on, so that runs side by side tend to get different ones."""
    allowed = frozenset(os.sched_getaffinity(0))
    current = frozenset({int(Path("/proc/thread-self/stat").read_bytes().rpartition(b")")[2].split()[36])})
    return Cores(current, allowed - current or current)


@contextmanager
def confined_to(cores: frozenset[int]) -> Iterator[None]:
    """For this thread, and for the threads and processes that it starts meanwhile."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)
