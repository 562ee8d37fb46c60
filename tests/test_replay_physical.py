import pytest

import ssdtwin
from ssdtwin import InputError
from support import error_of, record, replayed

MIB, BLOCK = 2**20, 4096
OLD = b"\x55"


@pytest.fixture
def disk(tmp_path):
    (tmp_path / "disk").write_bytes(OLD * 2 * MIB)
    return tmp_path / "disk"


@pytest.fixture
def mixed(tmp_path):
    fua_and_preflush = 2**15 | 4
    events = [
        record(0, "D", "write", BLOCK, BLOCK),
        record(10**6, "D", "read", 0, 16 * BLOCK),
        record(2 * 10**6, "D", "flush"),
        record(3 * 10**6, "D", "discard", 4 * BLOCK, 2 * BLOCK),
        record(40 * 10**6, "D", "write", 2 * MIB + 8 * BLOCK, BLOCK, extra=fua_and_preflush),
    ]
    (tmp_path / "mixed.bin").write_bytes(b"".join(events))
    return tmp_path / "mixed.bin"


def changed_blocks(path):
    data = path.read_bytes()
    return {
        at // BLOCK: data[at : at + BLOCK] for at in range(0, len(data), BLOCK) if data[at : at + BLOCK] != OLD * BLOCK
    }


@pytest.mark.parametrize("io_engine", [None, "aio", "threads"])
def test_each_request_reaches_its_place_and_no_sooner_than_its_time(tmp_path, mixed, disk, io_engine):
    result, lines = replayed(
        tmp_path, mixed, f"physical:{disk}", destroy_data=True, io_engine=io_engine, past_capacity="wrap"
    )
    assert (result.reads, result.writes, result.flushes, result.discards, result.wrapped_requests) == (1, 2, 1, 1, 1)
    assert lines.arrival_ns.tolist() == [0, 10**6, 2 * 10**6, 3 * 10**6, 40 * 10**6]
    assert (lines.latency_ns > 0).all()
    assert result.elapsed_s > 0.04
    changed = changed_blocks(disk)
    assert sorted(changed) == [1, 4, 5, 8]
    assert changed[4] == changed[5] == bytes(BLOCK)
    assert len(set(changed[1])) > 200
    assert result.io_engine == io_engine or io_engine is None


def test_an_existing_file_is_written_only_with_the_flag(mixed, disk):
    assert "--destroy-data" in error_of("replay", mixed, "--device", f"physical:{disk}")
    result = ssdtwin.replay(mixed, f"physical:{disk}", read_only=True)
    assert (result.requests, result.reads) == (1, 1)
    assert any("left out 4 of the requests" in notice for notice in result.notices)
    with disk.open("rb"), pytest.raises(InputError, match="is in use"):
        ssdtwin.replay(mixed, f"physical:{disk}", destroy_data=True)
    assert not changed_blocks(disk)


def test_the_target_may_not_be_the_trace_or_an_output(tmp_path, mixed, disk):
    mixed.write_bytes(mixed.read_bytes() * 5000)
    before = mixed.read_bytes()
    assert "would destroy" in error_of("replay", mixed, "--device", f"physical:{mixed}", "--destroy-data")
    error_of("replay", mixed, "--device", f"physical:{disk}", "--destroy-data", "--report", disk)
    assert mixed.read_bytes() == before
    assert not changed_blocks(disk)


def test_a_damaged_trace_is_refused_before_the_first_write(mixed, disk):
    mixed.write_bytes(mixed.read_bytes() * 40_000 + b"\0" * 7)
    with pytest.raises(InputError, match="damaged"):
        ssdtwin.replay(mixed, f"physical:{disk}", destroy_data=True)
    assert not changed_blocks(disk)


def test_a_folder_gets_a_scratch_file_that_leaves_nothing(tmp_path, mixed):
    (tmp_path / "folder").mkdir()
    result = ssdtwin.replay([mixed, mixed], f"physical:{tmp_path / 'folder'}", iodepth=2, repeat=3)
    assert [each.requests for each in result.tenants] == [15, 15]
    assert (result.capacity_bytes, result.wrapped_requests) == (6 * MIB, 0)
    assert not list((tmp_path / "folder").iterdir())


def test_more_requests_than_the_kernels_queue_takes_all_complete(tmp_path):
    (tmp_path / "burst.bin").write_bytes(b"".join(record(0, "D", "read", turn * 100, 512) for turn in range(3000)))
    result = ssdtwin.replay(tmp_path / "burst.bin", f"physical:{tmp_path}", io_engine="threads")
    assert result.reads == 3000
