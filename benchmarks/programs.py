"""Programs under `exec`: against `run`, libfuse's example, ext4 over `serve`, and their own replayed traces.

The part `ceiling` needs libfuse's `passthrough_ll` example on the PATH, and `traffic` needs root.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import permutations, product
from pathlib import Path
from typing import Any

from ratios import Ratio, chosen_parts, in_turn, report

import ssdtwin

DEPTHS = (1, 2, 4, 8, 16, 32)
LOADS = [
    ("intel-x25-m", "randread", "4k"),
    ("generic-sata", "randread", "4k"),
    ("generic-sata", "read", "128k"),
    ("generic-nvme-qlc", "randread", "4k"),
    ("mtron", "randread", "16k"),
    ("mtron", "randwrite", "16k"),
]
PREDICTED_DRIVES = ("generic-sata", "generic-nvme-qlc", "samsung-860-pro")
_FILE_BYTES = 2**28
# A busy host can stop a virtual core for 100 ms. A run in which that happened is made again.
_STALL_S, _MOST_TRIES = 0.08, 5
_REPEATS = 3

Program = Callable[[Path], list[str]]


def _sqlite(mode: str, transactions: int) -> Program:
    """Small transactions, and then one that changes many pages."""
    script = [f"PRAGMA journal_mode = {mode};", "CREATE TABLE t (id INTEGER PRIMARY KEY, key, body);"]
    script += ["CREATE INDEX by_key ON t (key);"]
    script += [f"INSERT INTO t VALUES ({n}, {n * 7919 % 10007}, zeroblob(900));" for n in range(transactions)]
    script += ["UPDATE t SET key = key + 1;"]
    return lambda folder: ["sqlite3", str(folder / "a.db"), *script]


def _db_bench(benchmark: str, *options: str) -> Program:
    common = [f"--benchmarks={benchmark}", "--seed=1", "--compression_type=none", "--progress_reports=0", *options]
    return lambda folder: ["db_bench", f"--db={folder / 'rocks'}", *common]


_LOAD_ROCKS = _db_bench("fillseq,compact", "--num=200000", "--value_size=1000")
_IN_ROCKS = ("--use_existing_db", "--num=200000")
# Each with what must be run before it.
PROGRAMS: dict[str, tuple[Program | None, Program]] = {
    "SQLite with its journal": (None, _sqlite("DELETE", 400)),
    "SQLite with WAL": (None, _sqlite("WAL", 1500)),
    "SQLite's scan": (
        lambda folder: [
            "sqlite3",
            str(folder / "a.db"),
            "CREATE TABLE t AS SELECT zeroblob(900) AS body FROM generate_series(1, 300000)",
        ],
        lambda folder: ["sqlite3", str(folder / "a.db"), "SELECT sum(length(body)) FROM t"],
    ),
    # How far a compaction gets before the program exits is a race, so the last is awaited.
    "db_bench fillrandom": (None, _db_bench("fillrandom,compact", "--num=200000", "--value_size=1000")),
    "db_bench with syncs": (None, _db_bench("fillrandom", "--num=1000", "--sync")),
    "db_bench readrandom, direct": (
        _LOAD_ROCKS,
        _db_bench("readrandom", *_IN_ROCKS, "--reads=10000", "--use_direct_reads"),
    ),
    "db_bench readrandom, 4 threads": (
        _LOAD_ROCKS,
        _db_bench("readrandom", *_IN_ROCKS, "--reads=10000", "--use_direct_reads", "--threads=4"),
    ),
}


def _quietly(*words: object) -> None:
    subprocess.run(list(map(str, words)), check=True, capture_output=True)


def _under_exec(device: str, folder: Path, words: list[str], **options: Any) -> ssdtwin.ExecResult:
    result = ssdtwin.exec(device, folder, words, command_output=subprocess.DEVNULL, **options)
    if result.command_status:
        sys.exit(f"{words[0]} failed with status {result.command_status}")
    return result


def _fio_words(file: Path, output: Path, rw: str, bs: str, depth: int, runtime_s: float) -> list[str]:
    job = {"name": "job", "filename": file, "ioengine": "libaio", "direct": 1, "rw": rw, "bs": bs, "iodepth": depth}
    job |= {"time_based": 1, "runtime": f"{round(1000 * runtime_s)}ms", "output-format": "json", "output": output}
    return ["fio", "--norandommap", *(f"--{key}={value}" for key, value in job.items())]


def _iops(output: Path) -> float:
    return float(sum(json.loads(output.read_text())["jobs"][0][op]["iops"] for op in ("read", "write")))


def _longest_s(output: Path) -> float:
    return max(float(json.loads(output.read_text())["jobs"][0][op]["lat_ns"]["max"]) for op in ("read", "write")) / 1e9


def _fill(file: Path, size_bytes: int) -> None:
    file.parent.mkdir(exist_ok=True)
    file.write_bytes(b"\1" * size_bytes)


def _timing(scratch: Path) -> Iterator[Ratio]:
    file, output = scratch / "timing/file", scratch / "fio.json"
    for device, rw, bs in LOADS:
        size_bytes = min(_FILE_BYTES, (ssdtwin.load_profile(device).capacity_bytes or 0) // 2**21 * 2**20)
        _fill(file, size_bytes)
        for depth in DEPTHS:
            runtime_s = 2 if "write" in rw else 1
            load: dict[str, Any] = {"rw": rw, "bs": bs, "iodepth": depth, "size": size_bytes, "runtime": runtime_s}
            expected = ssdtwin.run(device, state="filled", **load)
            words = _fio_words(file, output, rw, bs, depth, runtime_s)
            for _ in range(_MOST_TRIES):
                _under_exec(device, file.parent, words, state="filled", sync=False)
                if _longest_s(output) < _STALL_S:
                    break
            name = f"{device}, {bs} {rw} at depth {depth}"
            yield Ratio(name, _iops(output), expected.iops or 0, "IOPS", least=0.9, most=1.1)


def _ceiling(scratch: Path) -> Iterator[Ratio]:
    """The file is in memory, since the example passes direct I/O on to the disk."""
    output, mirror = scratch / "fio.json", scratch / "mirror"
    mirror.mkdir()

    def ours(rw: str, depth: int) -> float:
        _under_exec("null", file.parent, _fio_words(file, output, rw, "4k", depth, 1), sync=False)
        return _iops(output)

    def theirs(rw: str, depth: int) -> float:
        _quietly(*_fio_words(mirror / file.relative_to("/"), output, rw, "4k", depth, 1))
        return _iops(output)

    with tempfile.TemporaryDirectory(dir="/dev/shm") as memory:
        _fill(file := Path(memory, "file"), _FILE_BYTES // 4)
        _quietly("passthrough_ll", mirror)
        try:
            for rw, depth in product(("randread", "randwrite"), (1, 32)):
                rates = in_turn(partial(ours, rw, depth), partial(theirs, rw, depth))
                yield Ratio(f"null against libfuse's example, 4k {rw} at depth {depth}", *rates, "IOPS", least=1)
        finally:
            _quietly("fusermount3", "-uz", mirror)


@contextmanager
def _on_ext4(image: Path, folder: Path, results: list[ssdtwin.ServeResult]) -> Iterator[None]:
    """Through nbdfuse and a loop device with direct I/O, so that no second cache hides a request.

    Its sectors have 4 KiB, which is what RocksDB assumes of FUSE when it aligns direct reads.
    """
    exported, ready = image.with_name("exported"), image.with_name("ready")
    exported.mkdir(exist_ok=True)
    ready.unlink(missing_ok=True)
    with ssdtwin.Emulator("null", backing=image, sync=False) as emulator:
        with subprocess.Popen(["nbdfuse", "--pidfile", ready, exported / "drive", emulator.uri]) as client:
            while not ready.exists() and client.poll() is None:
                time.sleep(0.05)
            attach = ["losetup", "--find", "--show", "--direct-io=on", "--sector-size=4096", str(exported / "drive")]
            loop = subprocess.check_output(attach, text=True).strip()
            try:
                # As on most drives. A loop device can take a larger one from its file.
                _quietly("blockdev", "--setra", 256, loop)
                _quietly("mount", "-o", "noatime", loop, folder)
                try:
                    yield
                finally:
                    _quietly("umount", folder)
            finally:
                _quietly("losetup", "--detach", loop)
                _quietly("fusermount3", "-uz", exported)
        results.append(emulator.stop())


def traffic(scratch: Path, programs: dict[str, tuple[Program | None, Program]] = PROGRAMS) -> Iterator[Ratio]:
    for name, (setup, program) in programs.items():
        with tempfile.TemporaryDirectory(dir=scratch) as place:
            folder, image, served = Path(place, "folder"), Path(place, "image"), list[ssdtwin.ServeResult]()
            folder.mkdir()
            if setup:
                _quietly(*setup(folder))
            _quietly("mkfs.ext4", "-E", "lazy_itable_init=0,lazy_journal_init=0", "-d", folder, image, "8G")
            # The first is subtracted, so as to leave out what a mount and an unmount after any change take.
            commands = ["touch", str(folder / "marker")], program(folder)
            for words in commands:
                with _on_ext4(image, folder, served):
                    _quietly(*words)
            ours = [_under_exec("null", folder, words, sync=False) for words in commands]
        for key, least in (("bytes_read", 8 * 2**20), ("bytes_written", 2**20), ("flushes", 30)):
            figures = [getattr(run, key) - getattr(idle, key) for idle, run in (ours, served)]
            if max(figures) > least:
                yield Ratio(f"{name} against ext4", figures[0], figures[1], key.replace("_", " "), least=0.8, most=1.2)


def _prediction(scratch: Path) -> Iterator[Ratio]:
    for name, (setup, program) in PROGRAMS.items():
        with tempfile.TemporaryDirectory(dir=scratch) as place:
            (folder := Path(place, "folder")).mkdir()
            if setup:
                _quietly(*setup(folder))
            run = partial(_under_exec, folder=folder, words=program(folder), keep_changes=False)
            traces = {device: Path(place, f"{device}.blktrace") for device in PREDICTED_DRIVES}
            times_s = {
                device: statistics.median(run(device, record_trace=trace).command_s for _ in range(_REPEATS))
                for device, trace in traces.items()
            }
            for recorded, other in permutations(PREDICTED_DRIVES, 2):
                predicted_s = ssdtwin.replay(traces[recorded], other, think=True, state="rested").elapsed_s
                figures_ms = 1000 * predicted_s, 1000 * times_s[other]
                yield Ratio(f"{name} on {other}, from {recorded}", *figures_ms, "ms", least=0.85, most=1.15)


def main() -> int:
    parts = {"timing": _timing, "ceiling": _ceiling, "traffic": traffic, "prediction": _prediction}
    with chosen_parts(__doc__, parts) as (chosen, folder):
        return report(ratio for name in chosen for ratio in parts[name](folder))


if __name__ == "__main__":
    sys.exit(main())
