"""Converted traces, as DuckDB, fio, blkparse and btt read them."""

import json
import re
import subprocess

import duckdb
import pandas as pd
import pyarrow.parquet as pq
import pytest

import ssdtwin
from support import command, command_json, error_of, record, shared, tool

GIB = 2**30
COLUMNS = ["time_ns", "op", "offset_bytes", "size_bytes", "device", "flags", "latency_ns", "pid", "process"]
SDA, SDB = 8 << 20, 8 << 20 | 16
FUA, PREFLUSH = 2**15, 4
# time_ns, op, offset, size, device, flags, latency_ns
ROWS = [
    (0, "read", 4096, 8192, "8,0", 0, 700_000),
    (1_500, "write", 2**45, 512, "8,16", 3, 2_000),
    (150_000_000, "flush", 0, 0, "8,0", 0, 1_000),
    (150_002_000, "discard", GIB, 3 * GIB, "8,16", 0, None),
    (150_003_000, "write", 0, 4096, "8,0", 2, None),
]


@pytest.fixture
def capture(tmp_path):
    events = []
    for time_ns, op, offset, size, device, flags, latency_ns in ROWS:
        fields = {"device": SDA if device == "8,0" else SDB, "extra": PREFLUSH * (flags & 1) | FUA * (flags >> 1)}
        events.append(record(time_ns, "D", op, offset, size, **fields))
        if latency_ns:
            events.append(record(time_ns + latency_ns, "C", op, offset, size, **fields))
    (tmp_path / "capture.bin").write_bytes(b"".join(events))
    return tmp_path / "capture.bin"


@pytest.fixture
def converted(tmp_path):
    def convert(trace, to, **options):
        result = ssdtwin.convert_trace(trace, to, tmp_path / f"out.{to}", **options)
        return tmp_path / f"out.{to}", result, "\n".join(result.notices)

    return convert


def rows_of(frame, columns=COLUMNS):
    return [tuple(None if pd.isna(cell) else cell for cell in row) for row in frame[columns].itertuples(index=False)]


def output_of(*arguments, **options):
    done = subprocess.run([tool(arguments[0]), *arguments[1:]], capture_output=True, text=True, timeout=60, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def parsed(path, *arguments):
    with path.open("rb") as stream:
        return output_of("blkparse", "-i", "-", *arguments, stdin=stream, cwd=path.parent)


def fio_job(log, *arguments):
    options = ["--name=replay", "--ioengine=null", f"--read_iolog={log.name}", "--output-format=json", *arguments]
    printed = output_of("fio", *options, cwd=log.parent)
    return json.loads(printed[printed.index("{") :])["jobs"][0]


def test_the_three_tables_hold_the_same_requests(capture, converted):
    frame = ssdtwin.read_trace(capture)
    assert list(frame) == COLUMNS
    assert rows_of(frame, COLUMNS[:7]) == ROWS
    csv, parquet = converted(capture, "csv")[0], converted(capture, "parquet")[0]
    for table in (duckdb.read_csv(str(csv), dtype={"device": "TEXT"}), duckdb.read_parquet(str(parquet))):
        assert table.columns == COLUMNS
        assert table.fetchall() == rows_of(frame)
    assert pq.read_schema(parquet).metadata == {b"ssdtwin.trace.format": b"1"}


def test_devices_that_appear_in_later_batches(tmp_path, converted):
    devices = [9 - turn // 90_000 for turn in range(280_000)]
    (tmp_path / "long").write_text("".join(f"{turn} {device} 0 1 1\n" for turn, device in enumerate(devices)))
    assert ssdtwin.read_trace(tmp_path / "long").device.astype(int).tolist() == devices
    assert converted(tmp_path / "long", "mqsim")[0].read_bytes() == (tmp_path / "long").read_bytes()


def test_mqsim_counts_what_it_leaves_out(capture, converted):
    path, result, notices = converted(capture, "mqsim")
    assert path.read_text() == f"0 0 8 16 1\n1500 1 {2**36} 1 0\n150003000 0 0 8 0\n"
    assert (result.requests, result.written.requests) == (5, 3)
    for part in ("1 discard and 1 flush", "flags, so left out those of 2 r", "latencies, so left out those of 3 r"):
        assert part in notices
    assert "renamed 2 devices: 8,0 is 0; 8,16 is 1" in notices


@pytest.mark.parametrize(("to", "notice"), [("iolog", "times of 1 request down"), ("iolog2", "times of all 5")])
def test_fio_replays_an_iolog(capture, converted, to, notice):
    path, result, notices = converted(capture, to, iolog_file="target")
    job = fio_job(path)
    assert (job["error"], job["read"]["total_ios"], job["write"]["total_ios"]) == (0, 1, 2)
    assert (job["read"]["io_bytes"], job["write"]["io_bytes"]) == (result.bytes_read, result.bytes_written)
    assert to == "iolog2" or job["job_runtime"] >= 140
    assert all(line in path.read_text() for line in ("target sync 0 0\n", f"target.1 trim {GIB} {3 * GIB}\n"))
    assert notice in notices
    assert "8,0 is target; 8,16 is target.1" in notices


def test_fio_keeps_the_first_gap(tmp_path, converted):
    (tmp_path / "two").write_text("0 0 0 8 1\n150000000 0 8 8 1\n")
    assert fio_job(converted(tmp_path / "two", "iolog")[0])["job_runtime"] >= 140


@pytest.mark.parametrize("name", ["/dev/sdb", "//dev/./sdb", "/tmp/../dev/sdb", "a b", "a\nb", "", "x" * 241, "-"])
def test_an_iolog_names_only_a_plain_file(capture, converted, name):
    with pytest.raises(ssdtwin.InputError, match="--iolog-file"):
        converted(capture, "iolog", iolog_file=name)


def test_blkparse_reads_every_event(capture, converted):
    path, _, notices = converted(capture, "blktrace")
    lines = parsed(path, "-q", "-f", "%D|%T.%9t|%a|%d|%S|%N\n").replace(" ", "").splitlines()
    assert [line for line in lines if "|Q|" not in line] == [
        "8,0|0.000000000|D|R|8|8192",
        f"8,16|0.000001500|D|FWF|{2**36}|512",
        f"8,16|0.000003500|C|FWF|{2**36}|512",
        "8,0|0.000700000|C|R|8|8192",
        "8,0|0.150000000|D|FW|0|0",
        "8,0|0.150001000|C|FW|0|0",
        f"8,16|0.150002000|D|D|{GIB // 512}|{3 * GIB}",
        "8,0|0.150003000|D|WF|0|4096",
    ]
    assert re.findall(r"Skips: (\d+)", parsed(path)) == ["0", "0"]
    assert "no completion for 2 requests" in notices
    assert rows_of(ssdtwin.read_trace(path)) == rows_of(ssdtwin.read_trace(capture))


def test_btt_and_fio_read_a_converted_capture(converted):
    trace = shared("traces/blktrace-bin/romeus/trace_x_0_y_1.bin")
    path, result, _ = converted(trace, "blktrace")
    info = ssdtwin.trace_info(trace)
    mean_s, max_s, count = re.search(
        r"D2C +\S+ +(\S+) +(\S+) +(\d+)", output_of("btt", "-i", path, cwd=path.parent)
    ).groups()
    assert int(count) == info.timed_requests
    assert (float(mean_s), float(max_s)) == pytest.approx(
        (info.latency_us.mean / 1e6, info.latency_us.max / 1e6), abs=1e-9
    )
    job = fio_job(path, "--replay_redirect=unused", "--replay_no_stall=1")
    assert (job["read"]["io_bytes"], job["write"]["io_bytes"]) == (result.bytes_read, result.bytes_written)


def test_the_command(capture, tmp_path):
    printed = command_json("trace", "convert", capture, "--to", "mqsim", "--out", tmp_path / "out")
    assert (printed["format"], printed["to"], printed["duration_s"]) == ("blktrace", "mqsim", 0.150003)
    assert (printed["requests"], printed["flushes"], printed["written"]["flushes"]) == (5, 1, 0)
    piped = command("trace", "convert", capture, "--to", "mqsim", "--out", "-")
    assert piped.stdout == (tmp_path / "out").read_text()
    assert "Wrote 3 requests" in piped.stderr
    assert "already takes the trace" in error_of("trace", "convert", capture, "--to", "csv", "--out", "-", "--json")


def test_mistakes_leave_every_file_as_it_was(capture, tmp_path):
    old, link, cut, flush = (tmp_path / name for name in ("old", "link", "cut", "flush"))
    old.write_text("old")
    link.symlink_to(capture)
    cut.write_bytes(capture.read_bytes()[:-5])
    flush.write_bytes(record(0, "D", "flush"))
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for message, *arguments, options in (
        ("also uses that file", capture, "csv", link, {}),
        ("did you mean parquet", capture, "parket", old, {}),
        ("only with --to iolog", capture, "csv", old, {"iolog_file": "target"}),
        ("would overwrite", capture, "iolog", old, {"iolog_file": capture}),
        ("truncated", cut, "parquet", old, {}),
        ("has no reads or writes", flush, "mqsim", old, {}),
    ):
        with pytest.raises(ssdtwin.InputError, match=message):
            ssdtwin.convert_trace(*arguments, **options)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
