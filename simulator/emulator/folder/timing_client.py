"""A program that times requests in a folder: `timing_client.py FILE COUNT SIZE...`, with 0 for one that reads nothing.

It prints each size's median in nanoseconds. It is a process of its own, because one that is killed while it waits for
its own FUSE server can never end.
"""

import mmap
import os
import sys
import time


def _median_ns(descriptor: int, size_bytes: int, count: int) -> int:
    aligned = [mmap.mmap(-1, size_bytes or 1)]
    times_ns = []
    for _ in range(count):
        before_ns = time.perf_counter_ns()
        if size_bytes:
            os.preadv(descriptor, aligned, 0)
        else:
            os.fstatvfs(descriptor)
        times_ns.append(time.perf_counter_ns() - before_ns)
    return sorted(times_ns)[count // 2]


def _main(path: str, count: str, *sizes: str) -> None:
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECT)
    print(*(_median_ns(descriptor, int(size), int(count)) for size in sizes))


if __name__ == "__main__":
    _main(*sys.argv[1:])
