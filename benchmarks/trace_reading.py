"""How fast traces are read, and how a replay scales with their length. It needs blkparse, and 6 GB of disk."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from operator import itemgetter
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pyarrow.csv
from processes import Usage, run_process, run_ssdtwin
from ratios import Ratio, chosen_parts, report, timed_ms

import ssdtwin
from ssdtwin.common.native import Job
from ssdtwin.traces.files import find_trace
from ssdtwin.traces.options import TraceOptions
from ssdtwin.traces.reader import scan_trace

GAP_NS, LATENCY_NS, SECTORS = 20_000, 90_000, 2**27
BINARY_REQUESTS, TEXT_LINES, TARGET_LINES_PER_S = 2_000_000, 1_000_000, 5_000_000
# The model's own tables grow with the flash that has been written, so the drive is one that both runs fill.
DEVICE, SMALLER = (
    "generic-nvme-tlc",
    {"geometry.blocks": 32, "geometry.pages": 128, "ftl.overprovisioning": 0.5, "slc_cache.size": 0},
)

_RECORD = np.dtype(
    [
        *[(name, "<u4") for name in ("magic", "sequence")],
        *[(name, "<u8") for name in ("time", "sector")],
        *[(name, "<u4") for name in ("bytes", "action", "pid", "device", "cpu", "rest")],
    ]
)
_QUEUE, _ISSUE, _COMPLETE = 1 | 1 << 20, 7 | 1 << 22, 8 | 1 << 23

# A header, and the lines of one request.
_TEXTS = {
    "blkparse": (
        "",
        "259,0    3 {n:8} {s:15.9f}  4321  Q   {op} {sector} + 8 [postgres]\n"
        "259,0    3 {n:8} {s:15.9f}   212  D   {op} {sector} + 8 [kworker/3:1H]\n"
        "259,0    3 {n:8} {done:15.9f}     0  C   {op} {sector} + 8 [0]\n",
    ),
    "ftrace": (
        "",
        "        postgres-4321  [003] d..1. {s:.6f}: block_rq_issue: 259,0 {op} 4096 () {sector} + 8 [postgres]\n"
        "          <idle>-0     [003] ..s1. {done:.6f}: block_rq_complete: 259,0 {op} () {sector} + 8 [0]\n",
    ),
    "biosnoop": ("", "{s:<11.6f} postgres       4321    nvme0n1 {op} {sector:<10} 4096      0.09\n"),
    "fio-iolog": ("fio version 3 iolog\n", "{us} /data/file {word} {offset} 4096\n"),
    "msr": ("", "12816637{ticks:010},web,2,{word},{offset},4096,900\n"),
    "spc": ("", "{disk},{sector},4096,{op},{s:.6f}\n"),
    "alibaba": ("", "{disk},{op},{offset},4096,1577808{us:09}\n"),
    "tencent": ("", "15383232{whole:02},{sector},8,{is_write},106{disk}\n"),
    "systor": ("", "14560951{s:012.9f},0.000090000,{op},{disk},{offset},4096\n"),
    "fiu": ("", "89966{ns:011} 4253 nfsd {sector} 8 {op} 6 0 88b93b628d84082186026d9da044f173\n"),
    "disksim-ascii": ("", "{ns} {disk} {sector} 8 {is_write}\n"),
    "csv": ("time_s,op,offset_bytes,size_bytes,device\n", "{s:.6f},{word},{offset},4096,disk{disk}\n"),
}


def _draw(first: int, count: int) -> tuple[Any, Any, Any]:
    """The times, the sectors and whether each is a write."""
    draw = np.random.default_rng(first)
    times_ns = (first + np.arange(count)) * GAP_NS + draw.integers(GAP_NS, size=count)
    return times_ns, 8 * draw.integers(SECTORS // 8, size=count), draw.random(count) < 0.3


def _write_binary(path: Path, requests: int, actions: list[int]) -> None:
    with path.open("wb") as file:
        for first in range(0, requests, 10**6):
            times_ns, sectors, writes = (np.repeat(each, len(actions)) for each in _draw(first, 10**6))
            records = np.zeros(len(times_ns), _RECORD)
            records["action"] = np.tile(actions, 10**6)
            records["time"] = times_ns + LATENCY_NS * (records["action"] == _COMPLETE)
            records["action"] |= np.where(writes, 1 << 17, 1 << 16).astype("<u4")
            records["magic"], records["sector"], records["bytes"], records["device"] = (
                0x65617407,
                sectors,
                4096,
                8 << 20,
            )
            records = records[np.argsort(records["time"], kind="stable")]
            records["sequence"] = 1 + first * len(actions) + np.arange(len(records))
            records.tofile(file)


def _median_ms(work: Callable[[], object]) -> float:
    return median(timed_ms(time.perf_counter, work) for _ in range(5))


def _read(path: Path) -> None:
    scan_trace(find_trace(path), TraceOptions(), Job())


def binary(folder: Path) -> Iterator[Ratio]:
    _write_binary(path := folder / "sda.blktrace.0", BINARY_REQUESTS, [_QUEUE, _ISSUE, _COMPLETE])
    usual, silent, reading, describing = [], [], [], []
    for _ in range(3):
        usual.append(run_process(["blkparse", "-i", "sda", "-o", os.devnull], folder)[0].cpu_s)
        silent.append(run_process(["blkparse", "-i", "sda", "-O", "-d", os.devnull], folder)[0].cpu_s)
        reading.append(_median_ms(partial(_read, path)))
        usage, info = run_ssdtwin(["trace", "info", "sda"], folder)
        assert info["requests"] == BINARY_REQUESTS
        describing.append(usage.cpu_s)
    yield Ratio("blkparse -O against the reader", 1000 * median(silent), median(reading), "ms", least=5)
    yield Ratio("blkparse against trace info", 1000 * median(usual), 1000 * median(describing), "ms of CPU", least=5)


def _write_text(path: Path, header: str, template: str) -> None:
    columns = (each.tolist() for each in _draw(0, TEXT_LINES // template.count("\n")))
    lines = []
    for number, (ns, sector, is_write) in enumerate(zip(*columns, strict=True)):
        times = {"ns": ns, "ticks": ns // 100, "us": ns // 1000, "s": ns / 1e9, "whole": ns // 10**9}
        op = {"op": "RW"[is_write], "word": ("read", "write")[is_write], "is_write": int(is_write)}
        place = {"sector": sector, "offset": 512 * sector, "disk": sector // 8 % 4}
        for line in template.splitlines(keepends=True):
            at_ns = ns + LATENCY_NS * ("{done" in line)
            lines.append((at_ns, line.format(n=number, done=at_ns / 1e9, **times, **op, **place)))
    path.write_text(header + "".join(line for _, line in sorted(lines, key=itemgetter(0))))


def text(folder: Path) -> Iterator[Ratio]:
    for name, (header, template) in _TEXTS.items():
        _write_text(path := folder / "trace", header, template)
        assert ssdtwin.trace_info(path).format == name
        reading_ms, describing_ms = (_median_ms(partial(work, path)) for work in (_read, ssdtwin.trace_info))
        name_and_info = f"{name} (trace info {TEXT_LINES / describing_ms / 1000:.1f} million) and its target"
        yield Ratio(name_and_info, 1000 * TEXT_LINES / reading_ms, TARGET_LINES_PER_S, "lines a second", least=1)


def _count_latencies(descriptor: int) -> Any:
    """How many requests took each number of nanoseconds."""
    counts = np.zeros(10**8, np.int64)
    with os.fdopen(descriptor, "rb") as lines:
        options = pyarrow.csv.ConvertOptions(include_columns=["latency_ns"])
        for batch in pyarrow.csv.open_csv(lines, convert_options=options):
            np.add.at(counts, batch[0].to_numpy(), 1)
    return counts


def _percentiles(trace: Path) -> Iterator[Ratio]:
    shares: list[float] = []
    reading, writing = os.pipe()
    with ThreadPoolExecutor() as pool:
        counting = pool.submit(_count_latencies, reading)
        with os.fdopen(writing, "wb"):
            result = ssdtwin.replay(
                trace,
                DEVICE,
                overrides=SMALLER,
                state="steady",
                past_capacity="wrap",
                requests=f"/dev/fd/{writing}",
                progress=lambda _, done: shares.append(done),
            )
    below = np.cumsum(counting.result())
    for name, share in (("p50", 0.5), ("p99", 0.99), ("p999", 0.999)):
        exact_ns = float(np.searchsorted(below, share * below[-1]))
        yield Ratio(f"{name} and the exact one", 1000 * getattr(result.latency_us, name), exact_ns, "ns", 0.99, 1.01)
    yield Ratio("Percentages shown as progress", len({int(100 * each) for each in shares}), 100, "steps", least=0.9)


def scale(folder: Path) -> Iterator[Ratio]:
    for millions in (10, 100):
        _write_binary(folder / str(millions), millions * 10**6, [_ISSUE])
    drive = [
        "--device",
        DEVICE,
        "--state=steady",
        "--past-capacity=wrap",
        *(f"--set={key}={value}" for key, value in SMALLER.items()),
    ]

    def replayed(name: str) -> Usage:
        return run_ssdtwin(["replay", name, *drive], folder)[0]

    # Side by side, since the machine's speed drifts within the minute that the long one takes.
    with ThreadPoolExecutor() as pool:
        long = pool.submit(replayed, "100")
        short = [replayed("10") for _ in range(10)]
    mean_ms = 1000 * sum(each.cpu_s for each in short) / len(short)
    yield Ratio("100 and 10 million requests", 1000 * long.result().cpu_s, mean_ms, "ms of CPU", most=11)
    yield Ratio("Their memory", long.result().peak_mib, short[0].peak_mib, "MiB", most=1.05)


def percentiles(folder: Path) -> Iterator[Ratio]:
    _write_binary(folder / "100", 10**8, [_ISSUE])
    yield from _percentiles(folder / "100")


if __name__ == "__main__":
    PARTS = {"binary": binary, "text": text, "scale": scale, "percentiles": percentiles}
    with chosen_parts(__doc__, PARTS) as (chosen, scratch):
        sys.exit(report(ratio for part in chosen for ratio in PARTS[part](scratch)))
