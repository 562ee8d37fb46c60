"""Whether a scan's time is the device's and not the engine's. Needs fio, DuckDB, and 3 GB in the folder."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import duckdb
from processes import run_ssdtwin
from ratios import Ratio, chosen_parts, copy_to_duckdb, cpu_against_duckdb, in_turn, report, timed_ms

import ssdtwin

Q6 = ssdtwin.TPCH_QUERIES[6]


def scan_mb_per_s(rows: Path, size: str, depth: int) -> float:
    result = ssdtwin.query(Q6, rows, "physical", io_unit=size, iodepth=depth)
    return result.bytes_read / result.elapsed_s / 1e6


def fio_mb_per_s(rows: Path, size: str, depth: int) -> float:
    job = [f"--filename={next(rows.glob('*.nsm')).name}", f"--bs={size}", f"--iodepth={depth}", "--ioengine=io_uring"]
    command = ["fio", "--name=scan", "--readonly", "--rw=read", "--direct=1", "--output-format=json", *job]
    return float(json.loads(subprocess.check_output(command, cwd=rows))["jobs"][0]["read"]["bw_bytes"] / 1e6)


def against_fio(rows: Path, _columns: Path) -> Iterator[Ratio]:
    for size, depth in (("8k", 32), ("128k", 1), ("128k", 16), ("1m", 4)):
        speeds = in_turn(partial(scan_mb_per_s, rows, size, depth), partial(fio_mb_per_s, rows, size, depth))
        yield Ratio(f"Q6 on rows against fio, {size} at depth {depth}", *speeds, "MB/s", least=0.9)


def against_duckdb(_rows: Path, columns: Path) -> Iterator[Ratio]:
    connection = duckdb.connect(config={"threads": 1})
    copy_to_duckdb(connection, columns, "lineitem", "l_extendedprice, l_discount, l_shipdate, l_quantity")
    yield cpu_against_duckdb("Q6 on columns", Q6, columns, connection)


def against_null(rows: Path, columns: Path) -> Iterator[Ratio]:
    for database in (rows, columns):
        for device in ("generic-sata", "generic-nvme-tlc"):
            modelled, null = (
                partial(timed_ms, time.perf_counter, partial(ssdtwin.query, Q6, database, each))
                for each in (device, "null")
            )
            yield Ratio(f"Q6 on {database.name}, {device} against null", *in_turn(modelled, null), "ms", most=1.5)


def against_a_tenth(rows: Path, _columns: Path) -> Iterator[Ratio]:
    def peak_mib(*arguments: str) -> float:
        return run_ssdtwin(list(arguments), rows.parent)[0].peak_mib

    for layout, scan in (("nsm", "index"), ("pax", "flashscan-opt"), ("dsm", "plain")):
        options = ["--synthetic=r", f"--layout={layout}", "--compress", "--index=a1", "--replace"]
        loads = [peak_mib("load", f"--db={count}", f"--rows={count}", *options) for count in (10**7, 10**6)]
        yield Ratio(f"Loading and indexing 10 against 1 million rows, {layout}", loads[0], loads[1], "MiB")
        options = ["SELECT a2, a9 FROM r WHERE a1 = 0", f"--scan={scan}", "--device=generic-sata"]
        scans = [peak_mib("query", f"--db={count}", *options) for count in (10**7, 10**6)]
        yield Ratio(f"Scanning them, {scan}", scans[0], scans[1], "MiB", most=1.1)


PARTS = {"fio": against_fio, "duckdb": against_duckdb, "null": against_null, "memory": against_a_tenth}


def main() -> int:
    with chosen_parts(__doc__, PARTS) as (names, folder):
        rows, columns = folder / "rows", folder / "columns"
        ssdtwin.load(rows, tpch=1, only=["lineitem"], layout="nsm")
        ssdtwin.load(columns, tpch=1, only=["lineitem"], layout="dsm")
        return report(ratio for name in names for ratio in PARTS[name](rows, columns))


if __name__ == "__main__":
    sys.exit(main())
