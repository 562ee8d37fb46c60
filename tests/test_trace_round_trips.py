"""Traces that are converted and read back, and the names of devices and processes on the way."""

import csv
import subprocess

import pandas as pd
import pytest

import ssdtwin
from support import command, shared, tool

GIB = 2**30
HEADER = ["time_ns", "op", "offset_bytes", "size_bytes", "device", "flags", "latency_ns", "pid", "process"]
RANGE = ["op", "offset_bytes", "size_bytes"]


def table(folder, *rows):
    with (folder / "source.csv").open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream).writerows([HEADER, *rows])
    return folder / "source.csv"


def there_and_back(trace, to, folder):
    result = ssdtwin.convert_trace(trace, to, folder / "converted")
    return ssdtwin.read_trace(folder / "converted"), "\n".join(result.notices)


def plain(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("list")


@pytest.mark.parametrize("to", ["parquet", "csv", "blktrace", "iolog", "iolog2", "mqsim"])
@pytest.mark.parametrize(
    "name", ["blktrace-bin/isotopp", "blkparse-text/oxdeadmeat-nvme0n1.txt", "msr/msr-cambridge1-sample.csv"]
)
def test_a_public_trace_comes_back(name, to, tmp_path):
    expected = ssdtwin.read_trace(shared(f"traces/{name}"))
    back, notices = there_and_back(shared(f"traces/{name}"), to, tmp_path)
    if to == "mqsim":
        expected = expected[expected.op.isin(["read", "write"])]
        expected = expected.assign(time_ns=expected.time_ns - expected.time_ns.iloc[0])
    if to == "iolog":
        expected = expected.assign(time_ns=expected.time_ns // 1000 * 1000)
    kept = {"iolog2": RANGE, "iolog": ["time_ns", *RANGE], "mqsim": ["time_ns", *RANGE]}.get(to, HEADER)
    changed = {"device": "renamed", "latency_ns": "overlapped another"}
    kept = [column for column in kept if column not in changed or changed[column] not in notices]
    assert ("CPUs issued" in notices) == (not name.startswith("msr"))
    assert plain(back[kept]) == plain(expected[kept])
    assert back.device.factorize()[0].tolist() == expected.device.factorize()[0].tolist()


@pytest.mark.parametrize("to", ["mqsim", "blktrace"])
def test_an_unaligned_range_grows_to_whole_sectors(to, tmp_path):
    trace = table(tmp_path, (0, "read", 1000, 100, "a", 0, "", "", ""), (5, "write", 512, 512, "a", 0, "", "", ""))
    back, notices = there_and_back(trace, to, tmp_path)
    assert (back.offset_bytes.tolist(), back.size_bytes.tolist()) == ([512, 512], [1024, 512])
    assert "widened 1 request" in notices


@pytest.mark.parametrize("to", ["iolog", "blktrace"])
def test_a_discard_over_32_bits_is_split(to, tmp_path):
    back, notices = there_and_back(
        table(tmp_path, (0, "discard", 512, 4 * GIB + 1024, "a", 0, 9, "", "")), to, tmp_path
    )
    assert back.offset_bytes.tolist() == [512 + piece * GIB for piece in range(5)]
    assert back.size_bytes.tolist() == [GIB] * 4 + [1024]
    assert "split 1 discard" in notices


def test_blktrace_names_processes_and_counts_twins(tmp_path):
    trace = table(
        tmp_path,
        (0, "read", 0, 512, "sda", 0, 10, 7, "sh"),
        (1, "read", 0, 512, "sda", 0, 99, "", "no pid"),
        (50, "read", 0, 512, "sda", 0, 10, 7, "dd"),
        (100, "read", 0, 512, "sda", 0, 10, 8, ""),
    )
    back, notices = there_and_back(trace, "blktrace", tmp_path)
    assert plain(back[["pid", "process"]]) == {"pid": [7, 2**22, 7, 8], "process": ["sh", "no pid", "sh", None]}
    assert all(part in notices for part in ("2 requests overlapped", "sda is 240,0", "1 process name", "1 pid changed"))
    with (tmp_path / "converted").open("rb") as stream:
        printed = subprocess.check_output([tool("blkparse"), "-i", "-"], stdin=stream, text=True)
    assert all(f"D   R 0 + 1 [{name}]" in printed for name in ("sh", "no pid"))


def test_each_process_has_its_own_figures(tmp_path):
    trace = shared("traces/blktrace-bin/isotopp")
    expected = ssdtwin.read_trace(trace).groupby("pid").agg(requests=("op", "size"), latency=("latency_ns", "mean"))
    processes = ssdtwin.trace_info(trace).process_table.dropna(subset="pid").set_index("pid").sort_index()
    assert processes.requests.to_dict() == expected.requests.to_dict() != {}
    assert processes.mean_latency_us.tolist() == pytest.approx((expected.latency / 1000).tolist())


def test_names_stay_text_in_tables_and_on_the_terminal(tmp_path):
    names = ['a,"b"', "[bold]\x1b[2Jé", "=1+1", "two words"]
    trace = table(tmp_path, *((at, "read", 0, 512, name, 0, 1, at + 1, name) for at, name in enumerate(names)))
    back, notices = there_and_back(trace, "parquet", tmp_path)
    assert (plain(back), notices) == (plain(ssdtwin.read_trace(trace)), "")
    assert "put ' before 1 name" in there_and_back(trace, "csv", tmp_path)[1]
    written = pd.read_csv(tmp_path / "converted")
    assert written.process.tolist() == written.device.tolist() == [name.replace("=1", "'=1") for name in names]
    for done in (
        command("trace", "info", trace),
        command("trace", "convert", trace, "--to", "mqsim", "--out", tmp_path / "out"),
    ):
        assert "[bold]?[2Jé" in done.stdout + done.stderr
        assert "\x1b" not in done.stdout + done.stderr
