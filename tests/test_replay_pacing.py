import random

import pandas as pd
import pytest

import ssdtwin
from ssdtwin import InputError
from support import DIES, PAGE, PROGRAM_NS, READ_NS, SMALL_CAPACITY_BYTES, command, command_json, record, replayed

MIB = 2**20


@pytest.fixture
def trace(tmp_path):
    """Writes (time_ns, op, offset, size[, latency_ns]) tuples as a binary blktrace."""

    def write(requests, name="trace.bin"):
        events = [(time_ns, 1, "D", op, offset, size) for time_ns, op, offset, size, *_ in requests]
        events += [(time_ns + rest[3], 0, "C", *rest[:3]) for time_ns, *rest in requests if rest[3:]]
        (tmp_path / name).write_bytes(b"".join(record(time_ns, *rest) for time_ns, _, *rest in sorted(events)))
        return tmp_path / name

    return write


def steady(count, gap_ns, op="read", stride=1, latency=()):
    return [(turn * gap_ns, op, turn * stride % 4096 * PAGE, PAGE, *latency) for turn in range(count)]


def test_speed_divides_each_time_without_drift(tmp_path, trace):
    _, lines = replayed(tmp_path, trace(steady(1000, 10)), speed=3)
    assert lines.arrival_ns.tolist() == [round(turn * 10 / 3) for turn in range(1000)]
    assert replayed(tmp_path, trace(steady(3, 10)), speed=0.5)[1].arrival_ns.tolist() == [0, 20, 40]


@pytest.mark.parametrize("depth", [1, 4, DIES, 32])
def test_a_fixed_depth_ignores_the_times(trace, small, depth):
    result = ssdtwin.replay(trace(steady(64, 10**9)), small, iodepth=depth)
    assert result.elapsed_s == pytest.approx(64 / min(depth, DIES) * READ_NS / 1e9)
    assert result.duration_s == 63


def test_think_times_repeat_a_trace_on_the_drive_that_made_it(tmp_path, trace, small):
    draw, time_ns, requests = random.Random(1), 0, []
    for page in draw.sample(range(4096), 2000):
        requests.append((time_ns, draw.choice(["read"] * 5 + ["write"]), page * PAGE, PAGE))
        time_ns += draw.choice([1, 1000, 20_000, 200_000])
    _, first = replayed(tmp_path, trace(requests), small)
    timed = trace([(*each, latency) for each, latency in zip(requests, first.latency_ns, strict=True)])
    _, second = replayed(tmp_path, timed, small, think=True)
    assert second.arrival_ns.tolist() == first.arrival_ns.tolist()
    assert second.latency_ns.tolist() == first.latency_ns.tolist()


def test_think_times_let_a_faster_drive_finish_sooner(trace, small):
    # Each read took 1 ms, and the program thought for 0.2 ms before the next.
    path = trace(steady(100, 1_200_000, latency=[1_000_000]))
    assert ssdtwin.replay(path, small).elapsed_s == pytest.approx((99 * 1_200_000 + READ_NS) / 1e9)
    assert ssdtwin.replay(path, small, think=True).elapsed_s == pytest.approx((100 * READ_NS + 99 * 200_000) / 1e9)
    assert ssdtwin.replay(path, "null", think=True, speed=2).elapsed_s == pytest.approx(99 * 100_000 / 1e9)
    slow = ssdtwin.replay(path, small, think=True, overrides={"timing.read": "5ms"})
    assert slow.latency_us.max == 5000


@pytest.mark.parametrize("count", [3, 5000])
def test_think_times_need_completions(trace, count):
    with pytest.raises(InputError, match=r"no completion times.*--iodepth"):
        ssdtwin.replay(trace(steady(count, 1000)), "null", think=True)


def test_a_lost_completion_takes_the_latency_before_it(trace):
    result = ssdtwin.replay(trace([*steady(2, 1000, latency=[900]), *steady(4, 1000)[2:]]), "null", think=True)
    assert result.elapsed_s == 300e-9
    assert any("2 requests had no completion" in notice for notice in result.notices)


def test_repeats_follow_after_the_mean_gap(tmp_path, trace):
    result, lines = replayed(
        tmp_path, trace([(0, "read", 0, 512), (10, "read", 512, 512), (40, "write", 0, 512)]), repeat=3
    )
    assert lines.arrival_ns.tolist() == [0, 10, 40, 60, 70, 100, 120, 130, 160]
    assert (result.reads, result.writes, result.duration_s) == (6, 3, 40e-9)


@pytest.mark.parametrize("warm_up", [{"warm_up": "100ms"}, {"warm_up_requests": 100}])
def test_a_warm_up_changes_the_drive_but_not_the_figures(tmp_path, trace, small, warm_up):
    writes = steady(100, 10**6, "write")
    reads = [(time_ns + 10**8, "read", *rest) for time_ns, _, *rest in writes]
    result, lines = replayed(tmp_path, trace(writes + reads), small, state="fresh", **warm_up)
    alone = ssdtwin.replay(trace(reads), small)
    assert (result.requests, result.warm_up_requests, result.writes) == (100, 100, 0)
    assert (result.elapsed_s, result.latency_us, result.flash) == (alone.elapsed_s, alone.latency_us, alone.flash)
    assert result.utilisation == alone.utilisation
    assert lines.arrival_ns.tolist() == [time_ns for time_ns, *_ in writes]


def test_a_warm_up_leaves_out_the_hosts_time_too(trace, small):
    path = trace(steady(20, 10**6))
    result = ssdtwin.replay(path, small, overrides={"host.cpu_per_io": "5us"}, warm_up_requests=8)
    assert [item.busy_ns for item in result.resources if item.kind == "host-cpu"] == [12 * 5000]


def test_a_first_pass_can_be_the_warm_up(trace, small):
    path = trace(steady(80, 1000, "write"))
    result = ssdtwin.replay(path, small, iodepth=1, repeat=3, warm_up_requests=80)
    assert (result.writes, result.flash["pages_programmed"]) == (160, 160)
    assert result.elapsed_s == pytest.approx(160 * PROGRAM_NS / 1e9)
    with pytest.raises(InputError, match="warm-up takes all its requests"):
        ssdtwin.replay(path, small, warm_up="1s")


def test_tenants_share_the_drive_and_have_results_of_their_own(tmp_path, trace, small):
    reader = trace(steady(50, 10**6, stride=DIES), "reader.bin")
    writer = trace(steady(25, 2 * 10**6, "write", stride=DIES), "writer.bin")
    result, lines = replayed(tmp_path, [writer, reader], small)
    writes, reads = result.tenants
    assert (writes.trace, writes.writes, writes.reads, reads.reads, result.requests) == (str(writer), 25, 0, 50, 75)
    assert (writes.base_bytes, reads.base_bytes) == (0, 2 * MIB)
    # Every second read arrives with a write to its die, and waits for it.
    assert writes.latency_us.mean == PROGRAM_NS / 1000
    assert reads.latency_us.mean == (READ_NS + PROGRAM_NS / 2) / 1000
    assert lines.groupby("source").latency_ns.mean().tolist() == [PROGRAM_NS, READ_NS + PROGRAM_NS / 2]
    assert result.tenant_table.requests.tolist() == [25, 50]


def test_each_tenant_keeps_its_own_depth(trace, small):
    short, long = trace(steady(10, 1), "short.bin"), trace(steady(40, 1), "long.bin")
    result = ssdtwin.replay([short, long, long], "null", iodepth=1, overlap=True)
    assert [each.requests for each in result.tenants] == [10, 40, 40]
    shifted = trace([(0, "read", offset + PAGE, size) for _, _, offset, size in steady(40, 1)], "shifted.bin")
    result = ssdtwin.replay([short, shifted], small, iodepth=1, overlap=True)
    assert [each.elapsed_s for each in result.tenants] == pytest.approx([10 * READ_NS / 1e9, 40 * READ_NS / 1e9])
    assert any("share the same addresses" in notice for notice in result.notices)


def test_offsets_past_the_capacity_can_be_scaled_or_refused(tmp_path, trace, small):
    offsets = [
        0,
        PAGE,
        5 * SMALL_CAPACITY_BYTES,
        10 * SMALL_CAPACITY_BYTES - 2 * PAGE,
        10 * SMALL_CAPACITY_BYTES - PAGE,
    ]
    path = trace([(turn, "read", offset, PAGE) for turn, offset in enumerate(offsets)])
    result, lines = replayed(tmp_path, path, small, past_capacity="scale")
    assert lines.offset_bytes.tolist() == [0, PAGE, 31 * MIB, 63 * MIB - 2 * PAGE, 63 * MIB - PAGE]
    assert not result.wrapped_requests
    with pytest.raises(InputError, match="reach 640 MiB, past the capacity of 64 MiB"):
        ssdtwin.replay(path, small, past_capacity="refuse")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"iodepth": 4, "speed": 2}, "--iodepth ignores"),
        ({"iodepth": 4, "think": True}, "--think uses"),
        ({"iodepth": 0}, "--iodepth"),
        ({"speed": 0}, "--speed"),
        ({"speed": float("nan")}, "--speed"),
        ({"speed": 1e-9}, "73 years"),
        ({"repeat": 0}, "--repeat"),
        ({"warm_up": "1s", "warm_up_requests": 1}, "give one"),
        ({"past_capacity": "drop"}, "--past-capacity"),
        ({"destroy_data": True}, "only with --device physical"),
        ({"size": "1g"}, "only with --device physical"),
    ],
)
def test_options_that_cannot_apply_are_refused(trace, options, message):
    with pytest.raises(InputError, match=message):
        ssdtwin.replay(trace(steady(3, 10**10)), "null", **options)


def test_the_program_reports_each_tenant(tmp_path, trace, small):
    paths = trace(steady(20, 10**6), "<b>a.bin"), trace(steady(30, 10**6), "b.bin")
    options = "--device", small, "--speed", 2, "--repeat", 2
    assert [each["requests"] for each in command_json("replay", *paths, *options)["tenants"]] == [40, 60]
    done = command("replay", *paths, *options, "--report", tmp_path / "r.html", "--requests", tmp_path / "r.csv")
    assert "Tenants" in done.stdout
    assert "<b>a.bin" not in (tmp_path / "r.html").read_text()
    assert pd.read_csv(tmp_path / "r.csv").source.value_counts().to_dict() == {0: 40, 1: 60}
