"""A workload's figures, against pandas on the requests that went in and against btt."""

import subprocess

import numpy as np
import pandas as pd
import pytest

import ssdtwin
from support import command, command_json, error_of, record, shared, tool

MS = 10**6


def saved(folder, requests):
    """A capture of (time_ns, op, offset, size, minor, latency_ns or -1) rows."""
    events = []
    for time_ns, op, offset, size, minor, latency_ns in requests:
        events.append((time_ns, "D", op, offset, size, minor))
        if latency_ns >= 0:
            events.append((time_ns + latency_ns, "C", op, offset, size, minor))
    path = folder / "trace.bin"
    events.sort(key=lambda event: event[0])
    path.write_bytes(b"".join(record(*event, device=8 << 20 | minor) for *event, minor in events))
    return path


def ascii_trace(folder, lines):
    (folder / "trace.txt").write_text("".join(f"{' '.join(map(str, line))}\n" for line in lines))
    return folder / "trace.txt"


@pytest.fixture(scope="module")
def load():
    """Bursts of mixed requests on three devices, with sequential runs and two interleaved streams on each."""
    random = np.random.default_rng(1)
    rows, time_ns, ends = [], 0, {}
    for _ in range(6000):
        op = random.choice(["read", "write", "discard"], p=[0.55, 0.4, 0.05])
        minor, size = int(random.integers(3)), 512 * int(random.choice([1, 8, 9, 128, 1111]))
        stream = minor, random.random() < 0.2
        offset = ends[stream] if stream in ends and random.random() < 0.5 else 512 * int(random.integers(2**21))
        ends[stream] = offset + size
        rows.append((time_ns, str(op), offset, size, minor, int(random.integers(1, 300_000))))
        time_ns += int(random.exponential(100 * MS if random.random() < 0.01 else 30_000))
    return pd.DataFrame(rows, columns=["time_ns", "op", "offset", "size", "minor", "latency_ns"])


@pytest.fixture(scope="module")
def info(load, tmp_path_factory):
    return ssdtwin.trace_info(saved(tmp_path_factory.mktemp("load"), load.itertuples(index=False)))


def assert_spread(spread, values):
    assert (spread.mean, spread.max) == pytest.approx((np.mean(values), np.max(values)), rel=1e-12)
    for percent in (50, 99):
        expected = np.percentile(values, percent, method="inverted_cdf")
        assert getattr(spread, f"p{percent}") == pytest.approx(expected, rel=0.004)


def blocks(transfers):
    return {
        (row.minor, block)
        for row in transfers.itertuples()
        for block in range(row.offset // 4096, -(-(row.offset + row.size) // 4096))
    }


def depths_at_issue(requests):
    completions_ns = np.sort(requests.time_ns + requests.latency_ns)
    return np.arange(1, len(requests) + 1) - np.searchsorted(completions_ns, requests.time_ns, side="right")


def test_sizes_and_latencies(load, info):
    assert info.read_share == (load.op == "read").sum() / (load.op != "discard").sum()
    assert info.unaligned == len(load.query("op != 'discard' and (offset % 4096 > 0 or size % 4096 > 0)"))
    assert_spread(info.latency_us, load.latency_ns / 1000)
    for op, requests in load.groupby("op"):
        assert_spread(info.size_bytes_by_op[op], requests["size"])
        assert_spread(info.latency_us_by_op[op], requests.latency_ns / 1000)
    sizes = info.size_distribution.set_index(["op", "size_bytes"]).requests
    assert sizes.to_dict() == load.groupby(["op", "size"]).size().to_dict()
    assert info.latency_distribution.requests.sum() == info.timed_requests == len(load)


def test_sequentiality_and_seeks_are_per_device(load, info):
    transfers = load[load.op != "discard"]
    ends = (transfers.offset + transfers["size"]).groupby(transfers.minor)
    jumps = (transfers.offset - ends.shift()).dropna()
    continuing = sum(transfers.offset == ends.shift(back) for back in range(1, 17)) > 0
    order = info.sequentiality
    assert order.sequential_share == (jumps == 0).mean()
    assert order.sequential_share_by_op == (jumps == 0).groupby(transfers.op).mean().to_dict()
    assert order.interleaved_share == (continuing.sum() - (jumps == 0).sum()) / len(jumps) > 0.1
    assert (order.seeks, order.backward_seeks) == ((jumps != 0).sum(), (jumps < 0).sum())
    assert_spread(order.seek_bytes, jumps[jumps != 0].abs())
    assert info.seek_distribution.requests.sum() == order.seeks
    devices = info.device_table.set_index("device")
    for minor, own in jumps.groupby(transfers.minor):
        assert devices.sequential_share[f"8,{int(minor)}"] == (own == 0).mean()
        assert devices.mean_seek_bytes[f"8,{int(minor)}"] == pytest.approx(own[own != 0].abs().mean())


def test_a_small_footprint_is_exact(load, info):
    read, written = blocks(load[load.op == "read"]), blocks(load[load.op == "write"])
    sizes_bytes = [4096 * len(each) for each in (read | written, read, written)]
    assert list(vars(info.footprint).values()) == [4096, *sizes_bytes, 0, 0, 0]
    by_device = {f"8,{minor}": 4096 * sum(each == minor for each, _ in read | written) for minor in range(3)}
    assert {each.device: each.footprint_bytes for each in info.by_device} == by_device


def test_a_large_footprint_is_within_its_stated_error(tmp_path):
    """3,000 GiB are read twice, and the three blocks that are written must not get lost in the sample."""
    reads = [(turn, 0, turn % 3000 << 22, 1 << 21, 1) for turn in range(6000)]
    info = ssdtwin.trace_info(ascii_trace(tmp_path, [*reads, (6000, 1, 0, 24, 0)]))
    footprint = info.footprint
    assert 0 < footprint.read_error < 0.01
    assert footprint.read_bytes == pytest.approx(3000 * 2**30, rel=footprint.read_error)
    assert footprint.touched_bytes == pytest.approx(3000 * 2**30, rel=footprint.touched_error)
    assert (footprint.written_bytes, footprint.written_error) == (3 * 4096, 0)
    assert [each.footprint_bytes for each in info.by_device] == [None, None]


def test_depth(load, info):
    assert_spread(info.depth.at_issue, depths_at_issue(load))
    completions_ns = load.time_ns + load.latency_ns
    changes = pd.concat([pd.Series(1, load.time_ns), pd.Series(-1, completions_ns)]).sort_index()
    depths, spans_ns = changes.cumsum().to_numpy()[:-1], np.diff(changes.index)
    assert info.depth.mean == pytest.approx(np.average(depths, weights=spans_ns))
    assert info.depth.busy_share == pytest.approx(np.average(depths > 0, weights=spans_ns))
    assert info.timeline.max_depth.max() == info.depth_distribution.depth.max() == info.depth.at_issue.max
    by_device = {f"8,{minor}": depths_at_issue(own).max() for minor, own in load.groupby("minor")}
    assert {each.device: each.max_depth for each in info.by_device} == by_device


def test_gaps_bursts_and_the_timeline(load, info):
    gaps_ns = load.time_ns.diff().dropna()
    assert_spread(info.arrivals.gap_us, gaps_ns / 1000)
    assert info.arrivals.gap_variation == pytest.approx(gaps_ns.std(ddof=0) / gaps_ns.mean())
    assert info.gap_distribution.requests.sum() == len(gaps_ns)
    assert info.burst_table.window_s.tolist() == [0.001, 0.01, 0.1, 1]
    moved_bytes = load["size"].where(load.op != "discard", 0)
    for burst in info.arrivals.bursts:
        windows = moved_bytes.groupby(load.time_ns // round(burst.window_s * 1e9))
        counts = windows.size()
        assert burst.peak_iops == pytest.approx(counts.max() / burst.window_s)
        assert burst.peak_start_s == pytest.approx(counts.idxmax() * burst.window_s)
        assert burst.peak_bytes_per_s == pytest.approx(windows.sum().max() / burst.window_s)
        assert burst.idle_share == pytest.approx(1 - len(counts) / (counts.index.max() + 1))
    timeline = info.timeline
    step_s = timeline.time_s[1]
    steps = load.time_ns // round(step_s * 1e9)
    assert timeline.requests.tolist() == np.bincount(steps).tolist()
    read_bytes = np.bincount(steps, load["size"].where(load.op == "read", 0))
    assert timeline.read_bytes_per_s.tolist() == pytest.approx(read_bytes / step_s)


def test_the_sample_of_a_periodic_load_has_both_phases(tmp_path):
    info = ssdtwin.trace_info(ascii_trace(tmp_path, ((turn, 0, turn, 1, turn % 2) for turn in range(70_000))))
    sample = info.offset_sample
    assert len(sample) == pytest.approx(70_000 / info.detail.sample_one_in, rel=0.05)
    assert (sample.op == "read").mean() == pytest.approx(0.5, abs=0.03)
    assert (sample.offset_bytes == 512 * sample.request).all()


def test_what_a_trace_lacks_is_not_invented(tmp_path):
    untimed = ssdtwin.trace_info(ascii_trace(tmp_path, [(0, 0, 0, 8, 1), (5, 0, 8, 8, 1)]))
    assert (untimed.latency_us, untimed.depth, untimed.by_device[0].max_depth, untimed.by_process) == (*[None] * 3, ())
    timeless = ssdtwin.trace_info(ascii_trace(tmp_path, [(7, 0, 0, 8, 1), (7, 0, 8, 8, 1)]))
    assert (timeless.arrivals, timeless.sequentiality.sequential_share) == (None, 1)
    assert timeless.timeline.empty
    assert timeless.offset_sample.time_s.isna().all()
    flush = ssdtwin.trace_info(saved(tmp_path, [(0, "flush", 0, 0, 0, -1)]))
    assert (flush.read_share, flush.sequentiality, flush.footprint.touched_bytes) == (None, None, 0)
    for info in (untimed, timeless, flush):
        ssdtwin.write_report(info, tmp_path / "report.html")
        assert "so no depth" in (tmp_path / "report.html").read_text()


def test_a_clock_of_whole_seconds_shows_no_shorter_bursts(tmp_path):
    info = ssdtwin.trace_info(ascii_trace(tmp_path, ((turn // 50, 0, 0, 8, 1) for turn in range(1000))), time_unit="s")
    assert [(each.window_s, each.peak_iops) for each in info.arrivals.bursts] == [(1, 50), (10, 50)]
    assert set(info.timeline.iops) == {info.arrivals.iops} == {50}
    assert info.arrivals.gap_variation is None


def test_the_command_keeps_its_keys_and_says_what_is_partial(tmp_path):
    trace = saved(tmp_path, [(0, "read", 0, 4096, 0, 1000), (2000, "write", 4096, 4096, 0, -1)])
    printed = command_json("trace", "info", trace)
    assert printed.keys() >= {"trace", "files", "format", "event", "duration_s", "notices", "requests", "depth"}
    assert printed["devices"] == [{"id": 8 << 20, "name": "8,0", "end_bytes": 8192}]
    assert "known for 1 of 2 requests" in command("trace", "info", trace, "--report", tmp_path / "a.html").stdout
    assert "Offset over time" in (tmp_path / "a.html").read_text()
    assert "also uses that file" in error_of("trace", "info", trace, "--report", trace)


@pytest.mark.parametrize("name", ["romeus/trace_x_0_y_1.bin", "takeoverjp/sample.blktrace.0"])
def test_latencies_and_seeks_are_those_of_btt(name, tmp_path):
    trace = shared(f"traces/blktrace-bin/{name}")
    with trace.open("rb") as stream:
        subprocess.run([tool("blkparse"), "-i", "-", "-O", "-d", "merged"], stdin=stream, cwd=tmp_path, check=True)
    subprocess.run([tool("btt"), "-i", "merged", "-a", "-s", "seeks", "-l", "times"], cwd=tmp_path, check=True)
    info = ssdtwin.trace_info(trace)
    latencies_s = np.loadtxt(next(tmp_path.glob("times*d2c.dat")), usecols=1)
    assert info.latency_us.max == pytest.approx(latencies_s.max() * 1e6, abs=1)
    assert info.latency_us.mean == pytest.approx(latencies_s.mean() * 1e6, rel=0.01)
    # btt's first seek is from sector 0.
    seeks = np.abs(np.loadtxt(next(tmp_path.glob("seeks*d2d_c.dat")), usecols=1)[1:])
    assert info.sequentiality.sequential_share == (seeks == 0).mean()
    assert_spread(info.sequentiality.seek_bytes, 512 * seeks[seeks > 0])
