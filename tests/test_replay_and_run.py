import json
import subprocess
import sys
from contextlib import suppress
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

import ssdtwin
from ssdtwin.workloads.replay import replay
from support import READ_NS, SMALL_CAPACITY_BYTES, command, error_of, replayed


def generated(tmp_path, device, **options):
    result = ssdtwin.run(device, requests=tmp_path / "requests.csv", **options)
    return result, pd.read_csv(tmp_path / "requests.csv").sort_values("request", ignore_index=True)


def test_a_replay_keeps_the_recorded_times(play):
    result, _ = play([(10**9, "read", 0, 4096), (3 * 10**9 + 1, "read", 0, 4096)])
    assert result.elapsed_s == (2 * 10**9 + 1 + READ_NS) / 1e9
    assert result.iops == pytest.approx(2 / result.elapsed_s)
    assert result.write_amplification is None


def test_offsets_past_the_capacity_wrap_with_a_notice(tmp_path, small):
    sectors = SMALL_CAPACITY_BYTES // 512
    (tmp_path / "t").write_text(f"0 0 {sectors - 8} 8 1\n1 0 {5 * sectors + 16} 8 1\n2 0 {sectors - 8} 16 1\n")
    result, lines = replayed(tmp_path, tmp_path / "t", small, past_capacity="wrap")
    assert (lines.offset_bytes // 512).tolist() == [sectors - 8, 16, sectors - 16]
    assert (result.wrapped_requests, result.bytes_read) == (2, 32 * 512)
    done = command("replay", tmp_path / "t", "--device", small, "--past-capacity", "wrap")
    assert "2 requests reached past the capacity of 64 MiB" in done.stderr


def test_devices_lie_side_by_side_even_if_the_second_comes_late(tmp_path):
    (tmp_path / "t").write_text("".join(f"{time} 7 0 8 1\n" for time in range(100_000)) + "100000 3 4096 8 1\n")
    result, lines = replayed(tmp_path, tmp_path / "t")
    assert result.requests == len(lines) == 100_001
    assert lines.offset_bytes.tolist() == [3 * 2**20] * 100_000 + [2 * 2**20]


def test_a_second_device_does_not_repeat_lines_on_a_stream(saved):
    trace = saved("".join(f"{time} {time // 2000} 0 8 1\n" for time in range(2001)))
    lines = command("replay", trace, "--device", "null", "--requests", "/dev/stderr", "--time-unit", "ns").stderr
    assert (lines.count("request,op,"), lines.count(",read,")) == (1, 2001)


@pytest.mark.parametrize(("content", "ageings"), [("0 0 0 8 1\n", 1), ("0 0 0 8 1\n1 1 0 8 1\n", 1), ("hello\n", 0)])
def test_a_drive_is_aged_once_and_only_for_a_trace(saved, small, monkeypatch, content, ageings):
    monkeypatch.setattr(replay, "open_drive", opening := Mock(wraps=replay.open_drive))
    with suppress(ssdtwin.InputError):
        ssdtwin.replay(saved(content), small, state="steady")
    assert opening.call_count == ageings


def test_overlap_says_when_it_changes_nothing(saved):
    for content, is_idle in (("0 0 0 8 1\n", True), ("0 0 0 8 1\n1 1 0 8 1\n", False)):
        notices = ssdtwin.replay(saved(content), "null", overlap=True).notices
        assert any("--overlap changed nothing" in notice for notice in notices) == is_idle


def test_statistics_equal_those_of_the_listed_requests(tmp_path, small):
    result, lines = generated(tmp_path, small, rw="randrw", iodepth=12, number_ios=30_000, state="steady")
    for latency, chosen in [(result.latency_us, lines), (result.latency_us_by_op["read"], lines[lines.op == "read"])]:
        latencies_us = chosen.latency_ns / 1000
        exact = np.percentile(latencies_us, [50, 99, 99.9], method="inverted_cdf")
        assert [latency.p50, latency.p99, latency.p999] == pytest.approx(exact, rel=0.004)
        assert (latency.mean, latency.max) == pytest.approx((latencies_us.mean(), latencies_us.max()))
    timeline = result.timeline[:-1]
    step_s = 2 * timeline.time_s[0]
    expected = np.bincount((lines.completion_ns // round(step_s * 1e9)).to_numpy())[: len(timeline)]
    assert (timeline.iops * step_s).round().tolist() == expected.tolist()
    assert result.latency_distribution.requests.sum() == 30_000


def test_sequential_jobs_each_start_at_zero_and_wrap_in_their_region(tmp_path, small):
    _, lines = generated(tmp_path, small, rw="read", bs="8k", size="24k", numjobs=2, number_ios=4)
    assert sorted(lines.offset_bytes // 8192) == [0, 0, 0, 0, 1, 1, 2, 2]


def test_random_offsets_are_aligned_and_cover_the_region(tmp_path, small):
    _, lines = generated(tmp_path, small, rw="randread", bs="16k", size="1m", number_ios=6400)
    counts = lines.offset_bytes.value_counts()
    assert sorted(counts.index) == list(range(0, 2**20, 2**14))
    assert 60 < counts.min() <= counts.max() < 140


@pytest.mark.parametrize(
    ("options", "shares"),
    [
        ({"rw": "randrw", "rwmixread": 70}, (0.7, 0.3, 0)),
        ({"rw": "rw"}, (0.5, 0.5, 0)),
        ({"rw": "write"}, (0, 1, 0)),
        ({"rw": "randtrim"}, (0, 0, 1)),
    ],
)
def test_the_mix(options, shares):
    result = ssdtwin.run("null", **options)
    assert (result.reads / 1e5, result.writes / 1e5, result.discards / 1e5) == pytest.approx(shares, abs=0.01)
    assert (result.elapsed_s, result.iops) == (0, None)


def test_when_a_run_ends(small):
    assert ssdtwin.run(small, size="1m").requests == 256
    assert ssdtwin.run(small, runtime="10ms").requests == 10**7 // READ_NS
    assert ssdtwin.run(small, runtime=1, number_ios=7, numjobs=3).requests == 21


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rw": "randred"}, "did you mean randread?"),
        ({"bs": "4kB"}, "--bs: 4,000 bytes"),
        ({"iodepth": 0}, "--iodepth"),
        ({"size": "1t"}, "the capacity of"),
        ({"rw": "read", "rwmixread": 30}, "has no effect"),
        ({"rw": "randrw", "rwmixread": 130}, "not a number from 0 to 100"),
        ({"rw": "trim", "runtime": "1s"}, "would never pass"),
        ({"seed": -1}, "--seed"),
        ({"state": "stedy"}, "did you mean steady?"),
    ],
)
def test_bad_options(small, options, message):
    with pytest.raises(ssdtwin.InputError) as caught:
        ssdtwin.run(small, **options)
    assert message in str(caught.value)


def test_a_seed_fixes_every_byte_of_output(tmp_path, small):
    def output():
        options = ["--rw", "randrw", "--iodepth", 4, "--state", "steady", "--number_ios", 5000, "--seed", 1]
        done = command("run", "--device", small, *options, "--json", "--report", tmp_path / "r.html")
        return done.stdout, (tmp_path / "r.html").read_bytes()

    first = output()
    assert first == output()
    other = ssdtwin.run(small, rw="randrw", iodepth=4, state="steady", number_ios=5000, seed=2)
    assert json.loads(first[0])["elapsed_s"] != other.elapsed_s


def test_each_engine_option_points_to_the_other():
    assert "use --ioengine" in error_of("run", "--device", "null", "--io-engine", "aio")
    assert "use --io-engine" in error_of("replay", "--ioengine", "libaio")


@pytest.mark.uninstrumented
def test_a_large_drive_holds_only_the_state_that_is_touched():
    script = """
import ssdtwin
result = ssdtwin.run("generic-nvme-tlc", rw="randrw", number_ios=2000, overrides={"geometry.blocks": 4096})
print(result.capacity_bytes, next(line.split()[1] for line in open("/proc/self/status") if "VmHWM" in line))
"""
    capacity_bytes, peak_kib = map(int, subprocess.check_output([sys.executable, "-c", script]).split())
    # A full table would take 4 bytes for each 4 KiB unit: 3.6 GiB.
    assert capacity_bytes > 4e12
    assert peak_kib < 200 * 1024
