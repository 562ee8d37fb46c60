"""What many tests need: the shared files, the program, outside tools, and small drives and traces."""

import json
import os
import re
import shutil
import struct
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest

import ssdtwin

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
PROGRAM = str(Path(sys.executable).with_name("ssdtwin"))

READ_NS, PROGRAM_NS, ERASE_NS = 50_000, 500_000, 3_000_000
UNSTATED_PROFILE = """\
format = 1
kind = "flash"
geometry = { channels = 2, packages = 2, dies = 2, blocks = 40, pages = 32, page_size = "8KiB" }
timing = { read = "50us", program = "500us", erase = "3ms" }
ftl = { overprovisioning = 0.25 }
"""
SMALL_PROFILE = UNSTATED_PROFILE + 'state = "filled"\n'
SMALL_CAPACITY_BYTES = 64 * 2**20
PAGE = 8192
DIES = 8


def reads(*pages, size=PAGE):
    return [(0, "read", page * PAGE, size) for page in pages]


def writes(*pages, size=PAGE):
    return [(0, "write", page * PAGE, size) for page in pages]


def spaced(requests, gap_ns=10**8):
    return [(turn * gap_ns, *rest) for turn, (_, *rest) in enumerate(requests)]


def with_extra(usual, further):
    """A test's parameters: the `usual` cases, and then the rest of `further`, which only `make test-long` runs."""
    usual = list(usual)
    others = [case if isinstance(case, tuple) else (case,) for case in further if case not in usual]
    return usual + [pytest.param(*case, marks=pytest.mark.extra) for case in others]


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def shared(name):
    if not (SHARED / name).exists():
        unavailable(f"the reference file ../shared/{name} is absent")
    return SHARED / name


def tool(name):
    return shutil.which(name) or unavailable(f"{name} is not installed")


def command(*arguments, **options):
    return subprocess.run([PROGRAM, *map(str, arguments)], capture_output=True, text=True, timeout=200, **options)


def command_json(*arguments):
    done = command(*arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def without_ending(path):
    """Another name for the file, which promises no format."""
    (link := path.with_name(f".{path.stem}-link")).symlink_to(path)
    return link


def error_of(*arguments):
    done = command(*arguments)
    assert done.returncode == 2, done.stderr
    assert "Traceback" not in done.stderr
    assert done.stdout == ""
    return done.stderr


def rows_of(table):
    columns = [
        [f"{value:.12g}" if isinstance(value, float) else value for value in column.to_pylist()]
        for column in table.columns
    ]
    return list(zip(*columns, strict=True))


def bag(table):
    return Counter(rows_of(table))


def expected_rows(connection, sql):
    return rows_of(connection.sql(sql).to_arrow_table())


def expected_bag(connection, sql):
    return bag(connection.sql(sql).to_arrow_table())


JOINS = ["bnl", "sort-merge", "grace", "hybrid", "flashjoin", "parahashjoin", "trad-hash", "new-hash"]


def least_kib(function, *arguments, option="memory", **options):
    """The least budget that a refusal names."""
    with pytest.raises(ssdtwin.InputError) as caught:
        function(*arguments, **options, **{option: 1})
    return int(re.search(r"least that would do is (\d+)KiB", str(caught.value))[1])


def operators(result, *names):
    return [each for each in result.operators if any(name in each.operator for name in names)]


def keeps_its_limits(result):
    return all(
        each.peak_memory_bytes <= each.memory_limit_bytes for each in result.operators if each.memory_limit_bytes
    )


def tpch_oracle(folder, scale):
    """DuckDB on the generator's CSV output, which shares nothing with the loader's path."""
    # Not imported by all, because its allocator holds more locks across a fork than ThreadSanitizer can track.
    import duckdb

    generator = Path(sys.executable).with_name("tpchgen-cli")
    subprocess.run([generator, "csv", "-s", str(scale), "-o", folder, "--quiet"], check=True)
    connection = duckdb.connect()
    for path in folder.glob("*.csv"):
        sniffed = connection.read_csv(str(path))
        money = [name for name, kind in zip(sniffed.columns, sniffed.types, strict=True) if kind == "DOUBLE"]
        connection.read_csv(str(path), dtype=dict.fromkeys(money, "DECIMAL(15,2)")).create(path.stem)
    return connection


ACTIONS = {"Q": 1, "R": 6, "D": 7, "C": 8, "process": 0}
CATEGORIES = {"read": 1, "write": 2, "flush": 4 | 2, "discard": 2**13 | 2, "passthrough": 2**9, "note": 2**10}


def record(
    time_ns,
    action,
    op,
    offset=0,
    size=0,
    *,
    device=8 << 20,
    version=7,
    order="<",
    payload=b"",
    extra=0,
    sequence=0,
    pid=1,
    cpu=0,
):
    """A binary blktrace record, packed from the kernel's header and not by the product."""
    word = ACTIONS[action] | (CATEGORIES[op] | extra) << 16
    start = struct.pack(f"{order}IIQQI", 0x65617400 | version, sequence, time_ns, offset // 512, size)
    if version == 7:
        return start + struct.pack(f"{order}IIIIHH", word, pid, device, cpu, 0, len(payload)) + payload
    return start + struct.pack(f"{order}IQIIHH12x", pid, word, device, cpu, 0, len(payload)) + payload


def replayed(folder, trace, device="null", **options):
    """The result of a replay, and its requests in the order in which they were issued."""
    result = ssdtwin.replay(trace, device, requests=folder / "requests.csv", **options)
    return result, pd.read_csv(folder / "requests.csv").sort_values("request", ignore_index=True)
