"""A program that keeps a mount's dirty pages few: `drainer.py FOLDER DESCRIPTOR`.

Linux allows a FUSE mount a hundredth of the usual dirty pages, and makes a writer that passes the limit sleep for up to
200 ms. So whenever a few MiB have been dirtied, this has them handed to the server, whose model then holds them for as
long as a real file system would. The descriptor is readable while some file is open for cached writes. It closes
its output when it is ready, and ends when its input does.
"""

import ctypes
import os
import select
import sys
import time

_POLL_S, _PAGES_TO_DRAIN = 0.003, 1024


def _pages_dirtied(counters: int) -> int:
    return int(os.pread(counters, 2**16, 0).partition(b"\nnr_dirtied ")[2].split(maxsplit=1)[0])


def _main(folder: str, writers: str) -> None:
    mount, counters, syncfs = (
        os.open(folder, os.O_RDONLY),
        os.open("/proc/vmstat", os.O_RDONLY),
        ctypes.CDLL(None).syncfs,
    )
    wanted = select.poll()
    wanted.register(int(writers), select.POLLIN)
    wanted.register(0, select.POLLIN)
    drained = _pages_dirtied(counters)
    os.close(1)
    while 0 not in dict(wanted.poll()):
        if (dirtied := _pages_dirtied(counters)) - drained < _PAGES_TO_DRAIN:
            time.sleep(_POLL_S)
        else:
            drained = dirtied
            syncfs(mount)


if __name__ == "__main__":
    _main(*sys.argv[1:])
