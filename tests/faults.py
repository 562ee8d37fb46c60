"""Run as a program with `c/faults.c` preloaded: runs a query under faults, and prints what happened as JSON."""

import ctypes
import itertools
import json
import sys
from pathlib import Path

import ssdtwin
from ssdtwin import _native

KINDS = ["allocation", "read", "write", "direct-io", "io_uring", "aio", "fiemap"]

process = ctypes.CDLL(None)
countdown = (ctypes.c_long * len(KINDS)).in_dll(process, "countdown")
refused = (ctypes.c_bool * len(KINDS)).in_dll(process, "refused")
blocks_held = ctypes.c_long.in_dll(process, "blocks_held")


def watch_the_extension():
    library = str(Path(_native.__file__).resolve())
    spans = [line.split()[0] for line in Path("/proc/self/maps").read_text().splitlines() if line.endswith(library)]
    addresses = [int(address, 16) for span in spans for address in span.split("-")]
    ctypes.c_size_t.in_dll(process, "watched_start").value = min(addresses)
    ctypes.c_size_t.in_dll(process, "watched_end").value = max(addresses)


def open_files():
    return len(list(Path("/proc/self/fd").iterdir()))


def attempt(query):
    files_before = open_files()
    try:
        result = ssdtwin.query(**query)
        rows = [sorted(map(str, each.table.to_pylist())) for each in result.queries]
        outcome = {"rows": rows, "notices": result.notices, "io_engine": result.io_engine}
    except ssdtwin.SsdtwinError as error:
        outcome = {"error": str(error)}
    return outcome | {"leaks": [blocks_held.value, open_files() - files_before]}


def fail_each_call(kind, query, most_attempts):
    """The last attempt is the one that ended before its fault. Too many calls are sampled evenly."""
    countdown[KINDS.index(kind)] = 2**40
    attempt(query)
    calls = 2**40 - countdown[KINDS.index(kind)]
    for number in itertools.count(1, 1 + calls // most_attempts):
        countdown[KINDS.index(kind)] = number
        yield attempt(query)
        if countdown[KINDS.index(kind)] > 0:
            countdown[KINDS.index(kind)] = 0
            return


def main(query, fail=(), refuse=(), most_attempts=2**40):
    if query["device"] != "physical":
        query["device"] = ssdtwin.load_profile(query["device"])
    watch_the_extension()
    for kind in refuse:
        refused[KINDS.index(kind)] = True
    print(
        json.dumps(
            {"first": attempt(query)} | {kind: list(fail_each_call(kind, query, most_attempts)) for kind in fail}
        )
    )


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
