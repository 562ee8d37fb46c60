"""Each mechanism of the flash model, against times worked out by hand."""

import pytest

import ssdtwin
from support import DIES, ERASE_NS, PAGE, PROGRAM_NS, READ_NS, SMALL_CAPACITY_BYTES, reads


def test_reads_wait_for_their_die_only(play):
    assert play(reads(0, 1, DIES, 2 * DIES))[1] == [READ_NS, READ_NS, 2 * READ_NS, 3 * READ_NS]


def test_dies_on_one_channel_take_turns_to_transfer(play):
    _, latencies = play(reads(0, 1, 2), channel__bandwidth="1GB/s")
    assert latencies == [READ_NS + PAGE, READ_NS + PAGE, READ_NS + 2 * PAGE]


def test_a_die_is_busy_until_its_page_has_left(play):
    assert play(reads(0, DIES), channel__bandwidth="1GB/s")[1] == [READ_NS + PAGE, 2 * (READ_NS + PAGE)]


def test_the_link_carries_one_transfer_at_a_time_each_way(play):
    _, latencies = play([*reads(0, 1), (READ_NS, "write", 2 * PAGE, PAGE)], host__bandwidth="1GB/s")
    assert latencies == [READ_NS + PAGE, READ_NS + 2 * PAGE, PAGE + PROGRAM_NS]


def test_part_of_a_page_transfers_only_that_part(play):
    assert play(reads(0, size=512), channel__bandwidth="1GB/s")[1] == [READ_NS + 512]


def test_the_queue_depth_bounds_what_the_drive_works_on(play):
    result, latencies = play(reads(*range(6)), host__queue_depth=2)
    assert latencies == [READ_NS, READ_NS, 2 * READ_NS, 2 * READ_NS, 3 * READ_NS, 3 * READ_NS]
    assert any("4 requests found the drive's queue full" in notice for notice in result.notices)


def test_a_large_read_uses_every_die(play):
    assert play(reads(0, size=3 * DIES * PAGE))[1] == [3 * READ_NS]


def test_a_chunk_stays_on_one_die(play):
    assert play(reads(0, size=4 * PAGE), striping__chunk_size="32KiB")[1] == [4 * READ_NS]


@pytest.mark.parametrize(("domain", "dies"), [("die", 1), ("package", 2), ("channel", 4)])
def test_a_chunk_spreads_over_the_dies_of_its_domain(play, domain, dies):
    result, latencies = play(reads(0, size=4 * PAGE), striping__chunk_size="32KiB", striping__domain=domain)
    assert latencies == [4 * READ_NS // dies]
    assert {item.channel for item in result.resources if item.kind == "die" and item.busy_ns} == {0}


def test_planes_add_blocks(small):
    assert ssdtwin.load_profile(small).capacity_bytes == SMALL_CAPACITY_BYTES
    assert ssdtwin.load_profile(small, {"geometry.planes": 3}).capacity_bytes == 3 * SMALL_CAPACITY_BYTES


def test_a_write_crosses_the_link_and_the_channel_before_its_program(play):
    _, latencies = play([(0, "write", 0, PAGE)], channel__bandwidth="500MB/s", host__bandwidth="1GB/s")
    assert latencies == [PAGE + 2 * PAGE + PROGRAM_NS]


def test_a_read_waits_behind_a_write_on_its_die(play):
    assert play([(0, "write", 0, PAGE), (1000, "read", DIES * PAGE, PAGE)])[1][1] == PROGRAM_NS + READ_NS - 1000


@pytest.mark.parametrize(("state", "expected_ns"), [("filled", READ_NS + PROGRAM_NS), ("fresh", PROGRAM_NS)])
def test_part_of_a_unit_is_read_modified_and_written(play, state, expected_ns):
    result, latencies = play([(0, "write", 1024, 2048)], state=state)
    assert latencies == [expected_ns]
    assert result.flash["read_modify_writes"] == result.flash["pages_read"] == (state == "filled")
    assert result.write_amplification == 4


def test_a_unit_smaller_than_a_page_needs_no_read_and_shares_pages(play):
    writes = [(0, "write", stripe * DIES * PAGE, 4096) for stripe in range(3)]
    result, latencies = play(writes, ftl__mapping_unit="4KiB")
    assert latencies == [PROGRAM_NS, 2 * PROGRAM_NS, 2 * PROGRAM_NS]
    assert (result.flash["pages_read"], result.flash["pages_programmed"]) == (0, 2)


def test_units_written_apart_are_read_apart(play):
    requests = [(0, "read", 0, PAGE), (10**6, "write", 0, 4096), (10**7, "read", 0, PAGE)]
    assert play(requests, ftl__mapping_unit="4KiB")[1][::2] == [READ_NS, 2 * READ_NS]


def test_a_unit_larger_than_a_page_is_rewritten_whole(play):
    result, latencies = play([(0, "write", PAGE, PAGE), (10**7, "read", 0, PAGE)], ftl__mapping_unit="32KiB")
    assert latencies == [3 * READ_NS + 4 * PROGRAM_NS, READ_NS]
    assert result.write_amplification == 4


def test_unwritten_data_touches_no_flash_and_says_so(small):
    result = ssdtwin.run(small, bs=PAGE, number_ios=1, state="fresh", overrides={"host.bandwidth": "1GB/s"})
    assert result.latency_us.max == PAGE / 1000
    assert any("never written" in notice for notice in result.notices)


def test_a_discard_drops_only_whole_units(play):
    assert play([(0, "discard", 4096, 2 * PAGE), *reads(0, 1, 2)])[1] == [0, READ_NS, 0, READ_NS]


def test_a_flush_waits_for_earlier_writes_only(play):
    requests = [(0, "write", 0, PAGE), (0, "flush"), (0, "write", DIES * PAGE, PAGE), (0, "flush"), (10**7, "flush")]
    assert play(requests)[1] == [PROGRAM_NS, PROGRAM_NS, 2 * PROGRAM_NS, 2 * PROGRAM_NS, 0]


def test_collection_moves_the_emptiest_block(play):
    # Die 0 has 32 full blocks and 7 that the host may fill. Those writes take 12 pages from block 3, and 7 or
    # fewer from each other block, so the next write waits for 20 pages to move and one erase.
    pages = [3 * 32 + page for page in range(12)]
    pages += [block * 32 + page for page in range(7) for block in range(32) if block != 3][: 7 * 32 - 12 + 1]
    result, latencies = play([(turn * 10**8, "write", page * DIES * PAGE, PAGE) for turn, page in enumerate(pages)])
    assert latencies == [PROGRAM_NS] * (7 * 32) + [20 * (READ_NS + PROGRAM_NS) + ERASE_NS + PROGRAM_NS]
    assert [result.flash[name] for name in ("gc_pages_read", "gc_pages_programmed", "blocks_erased")] == [20, 20, 1]


def test_sequential_overwrites_move_nothing(small):
    result = ssdtwin.run(small, rw="write", bs="64k", number_ios=5000)
    assert result.write_amplification == 1
    assert result.flash["blocks_erased"] > 0


def test_discarded_space_lowers_write_amplification(play):
    half = SMALL_CAPACITY_BYTES // 2
    writes = [(turn * 10**6, "write", turn * turn * 7919 % 4093 * PAGE, PAGE) for turn in range(5000)]
    kept, _ = play(writes, state="steady")
    trimmed, _ = play([(0, "discard", half, half), *writes], state="steady")
    assert trimmed.write_amplification < 0.75 * kept.write_amplification


@pytest.mark.parametrize(
    ("rw", "key", "resource"),
    [("read", "channel", "channel"), ("read", "host", "link_to_host"), ("write", "host", "link_from_host")],
)
def test_a_narrow_bus_sets_the_throughput(small, rw, key, resource):
    result = ssdtwin.run(small, rw=rw, bs="64k", iodepth=8, number_ios=2000, overrides={f"{key}.bandwidth": "50MB/s"})
    assert result.bytes_per_s == pytest.approx(50e6 * (2 if key == "channel" else 1), rel=0.01)
    assert 0.99 < result.utilisation[resource] <= 1
