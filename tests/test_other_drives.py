"""Disks, arrays and drives that write in place."""

import pytest

import ssdtwin
from ssdtwin.common.settings import parse_override
from support import DIES, PAGE, READ_NS, SMALL_CAPACITY_BYTES, reads, record, replayed

REVOLUTION_US = 10_000
DISK = """\
format = 1
kind = "disk"
capacity = "100GB"
platter = { rpm = 6000, outer_rate = "100MB/s" }
seek = { track = "1ms", average = "8ms", full = "16ms" }
"""
IN_PLACE = """\
format = 1
kind = "in-place"
capacity = "64MiB"
media = { channels = 2, dies = 2, read = "5us", write = "8us" }
"""


@pytest.fixture
def profile(tmp_path):
    def write(text, name="drive.toml"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


@pytest.fixture
def array(profile, small):
    return profile(
        'format = 1\nkind = "raid0"\nmembers = ["small.toml"]\ncopies = 3\nchunk_size = "16KiB"\n', "array.toml"
    )


def test_a_random_read_costs_the_average_seek_and_half_a_turn(profile):
    result = ssdtwin.run(profile(DISK), number_ios=50_000)
    expected = dict.fromkeys(result.latency_parts_us, 0) | {"seek": 8000, "rotation": REVOLUTION_US / 2, "media": 40.96}
    assert result.latency_parts_us == pytest.approx(expected, rel=0.01)
    assert result.bottleneck.name == "arm"


@pytest.mark.parametrize(("offset_bytes", "seek_us"), [(4096, 0), (2**21, 1000), (10**11 - 4096, 16_000)])
def test_the_seek_curve_runs_from_one_track_to_the_full_stroke(profile, tmp_path, offset_bytes, seek_us):
    (tmp_path / "one.bin").write_bytes(record(0, "D", "read", offset_bytes, 4096))
    result = ssdtwin.replay(tmp_path / "one.bin", profile(DISK))
    assert result.latency_parts_us["seek"] == pytest.approx(seek_us, abs=50)


def test_inner_tracks_are_slower(profile, tmp_path):
    (tmp_path / "two.bin").write_bytes(record(0, "D", "read", 0, 10**6) + record(1, "D", "read", 10**11 - 2**20, 10**6))
    _, lines = replayed(tmp_path, tmp_path / "two.bin", profile(DISK), overrides={"platter.inner_rate": "50MB/s"})
    assert lines.media_ns.tolist() == pytest.approx([10**7, 2 * 10**7], rel=0.001)


def test_reordering_needs_a_queue_and_gains_most_from_rotation(profile):
    def iops(order, depth):
        return ssdtwin.run(profile(DISK), iodepth=depth, number_ios=5000, overrides={"seek.order": order}).iops

    assert iops("fifo", 32) == iops("fifo", 1) == iops("shortest-access", 1)
    assert iops("shortest-access", 32) > 1.2 * iops("shortest-seek", 32) > 1.2 * 1.5 * iops("fifo", 32)


@pytest.mark.parametrize(("rw", "cache"), [("read", {"read_ahead": "256KiB"}), ("write", {"size": "1MiB"})])
def test_without_its_buffer_a_sequential_stream_misses_a_turn_each_time(profile, rw, cache):
    def run(**cache):
        overrides = {"firmware.read": "20us", "firmware.write": "20us", "cache": cache}
        return ssdtwin.run(profile(DISK), rw=rw, bs="16k", number_ios=10_000, overrides=overrides)

    assert run().latency_us.p50 == pytest.approx(REVOLUTION_US + 163.84, rel=0.001)
    assert run(**cache).bytes_per_s == pytest.approx(100e6, rel=0.01)


def test_a_flush_waits_for_the_platter(profile, tmp_path):
    (tmp_path / "t.bin").write_bytes(record(0, "D", "write", 5 * 10**10, 4096) + record(1, "D", "flush"))
    _, lines = replayed(tmp_path, tmp_path / "t.bin", profile(DISK), overrides={"cache.size": "1MiB"})
    assert lines.latency_ns[0] == 0
    assert lines.latency_ns[1] > 8 * 10**6


def test_a_disk_says_that_it_has_no_state(profile):
    assert "changed nothing" in ssdtwin.run(profile(DISK), number_ios=1, state="steady").notices[0]


@pytest.mark.parametrize("state", ["filled", "steady"])
def test_writing_in_place_never_collects(profile, state):
    result = ssdtwin.run(profile(IN_PLACE), rw="randwrite", state=state)
    assert (result.latency_us.max, result.write_amplification, result.erase_counts) == (8, 1, None)
    assert ssdtwin.run(profile(IN_PLACE), rw="read", bs="64k", state=state).latency_us.max == 4 * 5


def test_an_array_puts_each_chunk_on_the_next_member(array, tmp_path):
    assert ssdtwin.load_profile(array).capacity_bytes == 3 * SMALL_CAPACITY_BYTES
    # Pages 5 to 9 of the array: the end of chunk 2, chunk 3, and chunk 4.
    (tmp_path / "t.bin").write_bytes(record(0, "D", *reads(5, size=5 * PAGE)[0][1:]))
    result = ssdtwin.replay(tmp_path / "t.bin", array)
    busy = {
        (item.member, item.channel + 2 * item.index) for item in result.resources if item.kind == "die" and item.busy_ns
    }
    assert busy == {(2, 1), (0, 2), (0, 3), (1, 2), (1, 3)}


def test_an_array_adds_its_members_bandwidth(array):
    result = ssdtwin.run(
        array, rw="read", bs="1m", iodepth=4, number_ios=500, overrides={"member.host.bandwidth": "100MB/s"}
    )
    assert result.bytes_per_s == pytest.approx(300e6, rel=0.01)
    assert len(result.die_utilisation) * len(result.die_utilisation[0]) == 3 * DIES


def test_an_array_of_anything_is_as_slow_as_its_slowest_member(profile, array):
    profile(DISK, "disk.toml")
    mixed = profile('format = 1\nkind = "raid0"\nmembers = ["array.toml", "disk.toml"]\nchunk_size = "8KiB"\n')
    result = ssdtwin.run(mixed, bs="16k", number_ios=1000)
    assert result.capacity_bytes == 6 * SMALL_CAPACITY_BYTES
    assert result.latency_us.mean > 50 * READ_NS / 1000
    assert result.flash["pages_read"] == 1000


def test_a_query_runs_on_any_kind_of_drive(profile, array, tpch):
    results = [ssdtwin.query("SELECT count(*) FROM lineitem", tpch, device) for device in (array, profile(DISK))]
    assert results[0].table == results[1].table
    assert results[1].elapsed_s == pytest.approx(results[1].bytes_read / 100e6, abs=0.026)
    assert sum(results[1].latency_parts_us.values()) == pytest.approx(results[1].latency_us.mean)


@pytest.mark.parametrize(
    ("text", "setting", "message"),
    [
        (DISK, "seek.average=20ms", "seek.average: must lie between"),
        (DISK, "platter.inner_rate=1GB/s", "platter.inner_rate"),
        (DISK, "ftl.gc=fifo", "unknown key"),
        (DISK, "kind=tape", "the choices are flash, disk"),
        (IN_PLACE, "media.unit_size=3000", "media.unit_size"),
        (IN_PLACE, "media.dies=4096", "capacity: leaves a die fewer"),
        ('format = 1\nkind = "raid0"\nmembers = ["drive.toml"]', "copies=2", "holds this array"),
        ('format = 1\nkind = "raid0"\nmembers = ["teaching"]', "chunk_size=1m", "chunk_size: is larger"),
        ('format = 1\nkind = "raid0"\nmembers = ["teaching"]', "member.timing.red=1us", "did you mean timing.read?"),
    ],
)
def test_a_bad_setting_is_named(profile, text, setting, message):
    with pytest.raises(ssdtwin.InputError) as caught:
        ssdtwin.load_profile(profile(text), dict([parse_override(setting)]))
    assert message in str(caught.value)


@pytest.mark.parametrize("bs", ["64k", "256k", "512k"])
def test_a_disk_keeps_reading_ahead_when_a_request_becomes_several_commands(bs):
    result = ssdtwin.run("barracuda-2009", rw="read", bs=bs, size="256MiB")
    assert result.bytes_per_s == pytest.approx(80e6, rel=0.02)
