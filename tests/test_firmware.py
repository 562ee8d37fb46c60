"""The details of hosts, links and firmware that calibration fits, against times worked out by hand."""

import pytest

import ssdtwin
from support import PAGE, PROGRAM_NS, READ_NS, reads, spaced, writes

FREE_FLASH = {"timing.read": 0, "timing.program": 0, "timing.erase": 0}


def run(small, settings, **load):
    return ssdtwin.run(small, overrides=FREE_FLASH | settings, **{"number_ios": 20_000, "bs": PAGE} | load)


def test_a_small_read_senses_only_a_part_of_the_page(play):
    _, latencies = play(spaced([*reads(0, size=4096), *reads(1, size=4608), *reads(2)]), timing__partial_read="20us")
    assert latencies == [20_000, READ_NS, READ_NS]


def test_a_command_holds_the_link_beside_its_data(play, small):
    link = {"host__bandwidth": "1GB/s", "host__command": "3us"}
    assert play(spaced([*reads(0), *writes(1)]), **link)[1] == [READ_NS + PAGE + 3000, PROGRAM_NS + PAGE + 3000]
    iops = run(small, {"host.bandwidth": "1GB/s", "host.command": "3us"}, iodepth=8).iops
    assert iops == pytest.approx(1e9 / (PAGE + 3000), rel=1e-3)


def test_the_hosts_delay_overlaps_and_it_wakes_only_for_a_lone_request(play):
    requests = [*reads(0, 1), (10**8, "read", 0, PAGE)]
    _, latencies = play(requests, host__delay="2us", host__wake_up="7us")
    assert latencies == [READ_NS + 9000, READ_NS + 2000, READ_NS + 9000]


@pytest.mark.parametrize(("numjobs", "iodepth", "iops"), [(1, 64, 100_000), (2, 16, 100_000), (2, 32, 70_000)])
def test_jobs_contend_only_when_together_they_overflow_the_queue(small, numjobs, iodepth, iops):
    settings = {"host.queue_depth": 32, "firmware.read_iops": 100_000, "host.contended_iops": 70_000}
    assert run(small, settings, numjobs=numjobs, iodepth=iodepth).iops == pytest.approx(iops, rel=0.01)


def test_a_stream_has_its_own_ceiling(small):
    settings = {"firmware.read_iops": 50_000, "firmware.sequential_iops": 200_000}
    assert run(small, settings, rw="read", iodepth=8, numjobs=1).iops == pytest.approx(200_000, rel=0.01)
    assert run(small, settings, rw="randread", iodepth=8).iops == pytest.approx(50_000, rel=0.01)


def test_a_batch_is_shared_by_all_that_waited_for_it(small):
    def cycle_us(iodepth):
        return 1e6 / run(small, {"firmware.read_iops": 100_000, "firmware.batch": "40us"}, iodepth=iodepth).iops

    assert cycle_us(1) == pytest.approx(50, rel=0.03)
    assert cycle_us(64) == pytest.approx(10 + 40 / 64, rel=0.01)


@pytest.mark.parametrize("op", ["read", "write"])
def test_variation_keeps_the_mean_and_gives_a_log_normal_tail(small, op):
    times = {"firmware.read": "100us", "firmware.write": "100us", f"firmware.{op}_variation": 0.5}
    by_op = run(small, times, rw="randrw", number_ios=60_000).latency_us_by_op
    assert by_op[op].mean == pytest.approx(100, rel=0.01)
    assert by_op[op].p99 == pytest.approx(268.4, rel=0.03)
    assert by_op[{"read": "write", "write": "read"}[op]].max == 100


def test_a_fixed_share_is_a_floor_under_the_log_normal(small):
    times = {"firmware.write": "100us", "firmware.write_variation": 2, "firmware.write_fixed_share": 0.7}
    latency_us = run(small, times, rw="randwrite", number_ios=60_000).latency_us
    # A log-normal with a mean of 30 and a spread of 2 has a median of 30 ÷ √5, and a p99 of 19.1 times that.
    assert (latency_us.mean, latency_us.p50) == pytest.approx((100, 83.4), rel=0.015)
    assert latency_us.p99 == pytest.approx(326.7, rel=0.05)
    with pytest.raises(ssdtwin.InputError, match="write_fixed_share: has no effect"):
        ssdtwin.load_profile(small, times | {"firmware.write_variation": 0})


def test_variation_does_not_reorder_a_stream(small):
    settings = {"firmware.read": "20us", "firmware.read_variation": 1, "cache.read_ahead": "256KiB"}
    result = run(small, settings, rw="read", iodepth=8, number_ios=4000)
    assert result.flash["read_ahead_bytes_read"] > 0.99 * result.bytes_read


@pytest.mark.parametrize(("iodepth", "numjobs", "wait_us"), [(1, 4, 0), (5, 1, 20), (5, 3, 20), (64, 1, 50)])
def test_a_random_read_waits_for_those_of_its_job_up_to_a_limit(small, iodepth, numjobs, wait_us):
    settings = {"firmware.read": "100us", "firmware.gather": "5us", "firmware.gather_limit": "50us"}
    mean_us = run(small, settings, iodepth=iodepth, numjobs=numjobs).latency_us.mean
    assert mean_us == pytest.approx(100 + wait_us, rel=0.01)


def test_a_write_of_part_of_a_unit_holds_the_processor_to_merge_it(small):
    settings = {"firmware.write_iops": 10**6, "firmware.merge": "2us", "firmware.merge_bandwidth": "1GB/s"}
    assert run(small, settings, rw="write", bs=1024, iodepth=8).iops == pytest.approx(1e9 / (2000 + 7168), rel=0.01)
    assert run(small, settings, rw="write", iodepth=8).iops == pytest.approx(1e6, rel=0.01)


def test_the_firmware_pauses_after_so_much_is_written(small):
    settings = {"firmware.write": "10us", "firmware.pause": "1ms", "firmware.pause_every": 50 * PAGE}
    result = run(small, settings, rw="randwrite")
    assert (result.latency_us.p50, result.latency_us.p99, result.latency_us.mean) == (10, 1010, 30)


def test_a_disk_settles_longer_before_a_write():
    def mean_ms(rw, settling):
        settings = {"seek.write": settling, "cache.size": 0}
        return ssdtwin.run("barracuda-2009", rw=rw, number_ios=20_000, overrides=settings).latency_us.mean / 1000

    assert mean_ms("randwrite", "3ms") - mean_ms("randwrite", 0) == pytest.approx(3, abs=0.1)
    assert mean_ms("randread", "3ms") == mean_ms("randread", 0)


@pytest.mark.parametrize(
    ("device", "key"),
    [("teaching", "firmware.gather_limit"), ("barracuda-2009", "firmware.merge"), ("teaching", "firmware.pause_every")],
)
def test_a_key_without_effect_is_refused(device, key):
    with pytest.raises(ssdtwin.InputError, match=f"{key}: has no effect"):
        ssdtwin.load_profile(device, {key: "1MiB" if key.endswith("every") else "1us"})


@pytest.mark.parametrize(("write_rate", "write_ns"), [("100MB/s", 81_920), ("2GB/s", 8192)])
def test_writes_can_cross_the_link_more_slowly_and_never_faster(play, write_rate, write_ns):
    link = {"host__bandwidth": "1GB/s", "host__write_bandwidth": write_rate}
    _, latencies = play([(0, "read", 0, PAGE), (10**8, "write", 0, PAGE)], **link)
    assert latencies == [READ_NS + 8192, PROGRAM_NS + write_ns]
