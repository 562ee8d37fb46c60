"""The served model on a pretended clock, so that its times can be compared exactly."""

import heapq
import random
from contextlib import contextmanager

import pytest

import ssdtwin
from ssdtwin.common.native import Job, call, ffi, lib, owned
from ssdtwin.device_models.drive import open_drive
from ssdtwin.simulator.drivers.driver import NEVER_NS, Driver
from support import PAGE, record, replayed

START_NS = 10**15


@contextmanager
def live_model(device, slowdown):
    job = Job(None)
    with (
        open_drive(ssdtwin.load_profile(device, state="filled"), 0, job) as drive,
        Driver(drive, job, -1).statistics as statistics,
    ):
        settings = ffi.new("live_settings *", [drive.pointer, statistics, slowdown, -1, -1])
        with owned(call(lib.live_drive_open, settings), lib.live_drive_close) as model:
            yield model


def closed_loop(device, requests, depth, trip_ns, slowdown=1):
    """When each request arrived and was due. The next arrives when a reply is due, if that left a round trip early."""
    waiting, arrivals, times = iter(enumerate(requests)), [START_NS] * depth, {}
    done = ffi.new("live_completion *")
    with live_model(device, slowdown) as model:
        now_ns = START_NS
        while (next_ns := min([*arrivals[:1], lib.live_drive_next_ns(model, trip_ns)])) != NEVER_NS:
            now_ns = max(now_ns, next_ns)
            while call(lib.live_drive_advance, model, now_ns, trip_ns, done) == lib.ADVANCE_COMPLETED:
                times[done.tag].append(done.due_ns - START_NS)
                heapq.heappush(arrivals, max(done.due_ns, now_ns + trip_ns))
            if arrivals and arrivals[0] <= now_ns:
                heapq.heappop(arrivals)
                if numbered := next(waiting, None):
                    tag, (op, offset, size) = numbered
                    fields = {"op": getattr(lib, f"OP_{op.upper()}"), "offset_bytes": offset, "size_bytes": size}
                    call(lib.live_drive_submit, model, ffi.new("block_request *", fields | {"time_ns": now_ns}), tag)
                    times[tag] = [now_ns - START_NS]
    return list(times.values())


def random_requests(count, size, write_share=0.0):
    choose = random.Random(0)
    return [
        ("write" if choose.random() < write_share else "read", choose.randrange(8000) * PAGE, size)
        for _ in range(count)
    ]


@pytest.mark.parametrize("slowdown", [1, 7])
def test_one_read_after_another_takes_exactly_the_drives_time(small, slowdown):
    times = closed_loop(small, random_requests(50, PAGE), 1, 20_000, slowdown)
    assert [due - arrival for arrival, due in times] == [50_000 * slowdown] * 50
    assert times[-1][1] == 50 * 50_000 * slowdown


@pytest.mark.parametrize("device", ["generic-sata", "generic-nvme-qlc", "intel-x25-m", "barracuda-2009-raid0"])
@pytest.mark.parametrize(("depth", "write_share"), [(2, 0), (32, 0), (8, 0.3)])
def test_running_ahead_by_the_round_trip_keeps_a_replays_times(tmp_path, device, depth, write_share):
    requests = random_requests(1500, PAGE, write_share)
    trace = tmp_path / "trace.bin"
    trace.write_bytes(b"".join(record(number, "D", *each) for number, each in enumerate(requests)))
    expected, _ = replayed(tmp_path, trace, device, state="filled", iodepth=depth)
    times = closed_loop(device, requests, depth, 20_000)
    assert max(due for _, due in times) == pytest.approx(expected.elapsed_s * 1e9, rel=0.04)
