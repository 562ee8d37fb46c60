"""Traces whose clock is too coarse to part their requests, and traces with no clock."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ssdtwin
from ssdtwin import InputError
from support import PAGE, READ_NS, command, command_json, error_of, record, replayed, shared

SECOND = 10**9


def reads_at(times_ns, **columns):
    pages = np.random.default_rng(1).integers(0, 4096, len(times_ns))
    return pd.DataFrame({"time_ns": times_ns, "op": "read", "offset_bytes": pages * PAGE, "size_bytes": PAGE} | columns)


def poisson_ns(count, mean_gap_ns):
    return np.cumsum([0, *np.random.default_rng(2).exponential(mean_gap_ns, count - 1)]).astype(np.int64)


def stamped(times_ns, tick_ns, printed_ns=1):
    """What a clock with this tick shows, when it is printed in whole units of `printed_ns`."""
    return np.round(times_ns // tick_ns * tick_ns / printed_ns).astype(np.int64) * printed_ns


@pytest.mark.parametrize(
    ("tick_ns", "printed_ns"),
    [
        (60 * SECOND, 1),
        (SECOND, 1),
        (10**7, 1),
        (10**6, 1),
        (10**5, 1),
        (15_625_000, 1),
        (15_600_100, 1),
        (15_625_000, 10**6),
        (SECOND / 300, 1000),
    ],
)
@pytest.mark.parametrize("per_tick", [0.4, 50])
def test_any_coarse_tick_is_spread_evenly_and_in_order(tmp_path, tick_ns, printed_ns, per_tick):
    trace = reads_at(stamped(poisson_ns(5000, tick_ns / per_tick), tick_ns, printed_ns))
    result, lines = replayed(tmp_path, trace)
    assert result.spread_tick_s == pytest.approx(tick_ns / SECOND, rel=0.005)
    assert lines.offset_bytes.tolist() == trace.offset_bytes.tolist()
    assert lines.arrival_ns.is_monotonic_increasing
    delays_ns = lines.arrival_ns - trace.time_ns
    assert delays_ns.between(0, tick_ns + printed_ns).all()
    assert stats.kstest(delays_ns / tick_ns, "uniform").statistic < 0.04
    assert lines.arrival_ns.diff().std() == pytest.approx(tick_ns / per_tick, rel=0.1)


def test_spreading_gives_the_latency_of_the_times_before_they_were_rounded(small):
    times_ns = poisson_ns(60_000, 15_000)
    true = ssdtwin.replay(reads_at(times_ns), small).latency_us
    coarse = reads_at(stamped(times_ns, 10**8))
    spread = ssdtwin.replay(coarse, small).latency_us
    assert (spread.mean, spread.p99) == pytest.approx((true.mean, true.p99), rel=0.07)
    assert ssdtwin.replay(coarse, small, exact_times=True).latency_us.p99 > 100 * true.p99


@pytest.mark.parametrize("to", ["csv", "parquet", "iolog", "mqsim", "blktrace"])
def test_converting_keeps_the_times_and_the_format_does_not_matter(tmp_path, to):
    trace = reads_at(stamped(poisson_ns(500, 10**6), 10**7))
    ssdtwin.convert_trace(trace, to, tmp_path / "t")
    assert ssdtwin.read_trace(tmp_path / "t").time_ns.tolist() == trace.time_ns.tolist()
    assert replayed(tmp_path, tmp_path / "t")[1].arrival_ns.equals(replayed(tmp_path, trace)[1].arrival_ns)


def test_dates_that_went_through_floats_show_their_tick(saved):
    rows = (f"{1.7e9 + time_ns / 1e9:.9f},read,0,4096\n" for time_ns in stamped(poisson_ns(900, 10**6), 10**7))
    info = ssdtwin.trace_info(saved("time_s,op,offset,size\n" + "".join(rows)))
    assert info.coarse_tick_ns == info.arrivals.tick_ns == pytest.approx(10**7, rel=1e-4)


@pytest.mark.parametrize(
    "times_ns",
    [
        poisson_ns(5000, 10**5),
        stamped(poisson_ns(5000, 2000), 1000),
        np.repeat(poisson_ns(600, 10**6), 8),
        np.repeat(np.cumsum([0, *np.random.default_rng(3).integers(95_000, 105_000, 600)]), 8),
        np.arange(5000) * 10**6,
        [0, SECOND, 2 * SECOND, 5 * SECOND],
        [0, 0, 0, SECOND, SECOND],
        [0] * 100 + [SECOND],
        [0] * 100 + [1_234_567] * 100,
    ],
    ids=["fine", "microseconds", "batches", "closed loop", "even", "round", "few ties", "one burst", "two bursts"],
)
def test_other_times_are_left_alone(tmp_path, times_ns):
    result, lines = replayed(tmp_path, reads_at(times_ns))
    assert (result.spread_tick_s, lines.arrival_ns.tolist()) == (None, list(times_ns))


def test_completions_between_the_ticks_show_a_fine_clock(saved):
    events = [
        record(turn // 4 * 10**6 + delay_ns, action, "read", turn * PAGE, PAGE)
        for turn in range(200)
        for action, delay_ns in (("D", 0), ("C", 70_001 + turn))
    ]
    assert ssdtwin.trace_info(saved(events)).coarse_tick_ns is None


def test_one_second_of_a_format_with_whole_seconds_is_spread(saved):
    assert 0.9 < ssdtwin.replay(saved("1538323200,8,8,0,7\n" * 100), "null").elapsed_s < 1


@pytest.fixture
def seconds():
    return reads_at(np.repeat(np.arange(4) * SECOND, 500), latency_ns=1000, device=np.arange(2000) % 500 // 499)


def test_the_seed_fixes_the_times_and_speed_divides_them(tmp_path, seconds):
    first, again, other, fast = (
        replayed(tmp_path, seconds, **options)[1].arrival_ns for options in ({}, {}, {"seed": 1}, {"speed": 4})
    )
    assert first.equals(again)
    assert (first != other).mean() > 0.99
    assert (fast - first / 4).abs().max() <= 0.5


def test_each_repeat_and_each_tenant_has_times_of_its_own(tmp_path, seconds):
    _, lines = replayed(tmp_path, [seconds, seconds], repeat=2)
    assert (lines.arrival_ns // SECOND).value_counts().to_dict() == dict.fromkeys(range(8), 1000)
    assert (lines.arrival_ns % (4 * SECOND)).nunique() > 7990


def test_a_warm_up_can_end_within_a_tick(seconds):
    assert ssdtwin.replay(seconds, "null", warm_up="1500ms").warm_up_requests == pytest.approx(750, abs=40)
    assert ssdtwin.replay(seconds, "null", warm_up="2s").warm_up_requests == 1000


def test_think_times_are_those_of_the_spread_requests(seconds, small):
    result = ssdtwin.replay(seconds, small, think=True)
    assert result.latency_us.p99 == pytest.approx(READ_NS / 1000, rel=0.01)
    assert result.elapsed_s == pytest.approx(4 + 2000 * (READ_NS - 1000) / SECOND, abs=0.02)


def test_a_part_of_a_trace_has_the_clock_of_the_whole(seconds):
    window = ssdtwin.replay(seconds, "null", start="1s", end="2s")
    assert (window.requests, window.elapsed_s) == (500, pytest.approx(1, abs=0.02))
    assert ssdtwin.replay(seconds, "null", only_device=1).spread_tick_s == 1


def test_a_sweeps_point_is_the_same_replay(tmp_path, seconds, small):
    ssdtwin.convert_trace(seconds, "csv", trace := tmp_path / "t.csv")
    options = trace, "--device", small, "--start", "1s", "--end", "2s"
    command("sweep", "--vary", "speed=1,100", "--out", tmp_path / "out", "--", "replay", *options, check=True)
    alone = [command_json("replay", *options, "--speed", speed)["elapsed_s"] for speed in (1, 100)]
    assert pd.read_csv(tmp_path / "out" / "results.csv").elapsed_s.tolist() == pytest.approx(alone, rel=1e-9)


def test_a_physical_drive_gets_the_spread_times(tmp_path):
    trace = reads_at(np.repeat([0, 10**7, 2 * 10**7], 20), offset_bytes=0)
    _, lines = replayed(tmp_path, trace, f"physical:{tmp_path}")
    assert lines.arrival_ns.equals(replayed(tmp_path, trace)[1].arrival_ns)
    assert lines.arrival_ns.nunique() == 60


def test_exact_times_are_for_a_pace_that_uses_them(tmp_path, seconds):
    assert replayed(tmp_path, seconds, exact_times=True)[1].arrival_ns.tolist() == seconds.time_ns.tolist()
    assert ssdtwin.replay(seconds, "null", iodepth=4).spread_tick_s is None
    options = "--device", "null", "--iodepth", 4, "--exact-times"
    assert "--exact-times uses them" in error_of("replay", tmp_path / "requests.csv", *options)


@pytest.mark.uninstrumented
def test_a_crowded_tick_takes_no_memory(saved):
    script = """
import ssdtwin, sys
result = ssdtwin.replay(sys.argv[1], "null")
print(result.elapsed_s, next(line.split()[1] for line in open("/proc/self/status") if "VmHWM" in line))
"""

    def replay(requests):
        trace = saved("time_s,op,offset,size\n" + "0,r,0,4096\n" * requests + "1,r,0,4096\n" * 1000)
        return map(float, subprocess.check_output([sys.executable, "-c", script, trace]).split())

    (_, least_kib), (elapsed_s, peak_kib) = replay(200_000), replay(2_000_000)
    assert 1.99 < elapsed_s < 2
    assert peak_kib < least_kib + 8192


def test_tencents_whole_seconds_give_no_false_queue():
    trace = shared("traces/tencent/cloud_storage-sample.csv")
    result = ssdtwin.replay(trace, "generic-nvme-tlc", state="filled")
    assert result.latency_us.p99 < 1000
    assert (result.spread_tick_s, result.wrapped_requests) == (1, 0)
    assert not any("step back" in notice for notice in result.notices)


def test_a_trace_without_times_goes_one_request_at_a_time(saved, small):
    iolog = saved("fio version 2 iolog\n" + f"f read 0 {PAGE}\n" * 50)
    for trace in (iolog, reads_at([0] * 50, offset_bytes=0).drop(columns="time_ns")):
        result = ssdtwin.replay(trace, small)
        assert (result.latency_us.max, result.pacing.iodepth) == (READ_NS / 1000, 1)
        assert ssdtwin.replay(trace, small, exact_times=True).latency_us.max == 50 * READ_NS / 1000
        with pytest.raises(InputError, match=r"has no times.*--iodepth"):
            ssdtwin.replay(trace, small, speed=2)


@pytest.mark.parametrize("second_device", [0, 1])
def test_a_trace_that_cannot_be_put_in_order_is_refused(tmp_path, saved, second_device):
    rows = [f"{time} 0 0 8 1\n" for time in range(70_000)] + [f"{time} {second_device} 0 8 1\n" for time in range(900)]
    trace = saved("".join(rows))
    with pytest.raises(InputError, match=r"900 of its 70,900 requests .* sort the file"):
        ssdtwin.replay(trace, "null", requests=tmp_path / "r.csv")
    assert not (tmp_path / "r.csv").exists()
    assert ssdtwin.replay(trace, "null", iodepth=1).requests == 70_900
