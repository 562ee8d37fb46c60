"""A program that times requests in a folder: `timing_client.py FILE ROUNDS SIZE...`, with 0 for one that reads nothing.

It prints each size's time in nanoseconds: the mean of a round that is quicker than most, since a disturbed moment would
otherwise shift every reply that follows.
"""

import mmap
import os
import sys
import time

_REQUESTS_A_ROUND = 16


def _mean_ns(descriptor: int, aligned: memoryview) -> int:
    before_ns = time.perf_counter_ns()
    for _ in range(_REQUESTS_A_ROUND):
        if aligned:
            os.preadv(descriptor, [aligned], 0)
        else:
            os.fstatvfs(descriptor)
    return (time.perf_counter_ns() - before_ns) // _REQUESTS_A_ROUND


def _main(path: str, rounds: str, *sizes: str) -> None:
    descriptor, memory = os.open(path, os.O_RDONLY | os.O_DIRECT), memoryview(mmap.mmap(-1, max(map(int, sizes))))
    means_ns = [[_mean_ns(descriptor, memory[: int(size)]) for size in sizes] for _ in range(int(rounds))]
    print(*(sorted(each)[len(each) // 3] for each in zip(*means_ns, strict=True)))


if __name__ == "__main__":
    _main(*sys.argv[1:])
