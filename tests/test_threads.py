"""Every path on which real threads meet. `make sanitize` also runs these under ThreadSanitizer."""

import pytest

import nbd_client as nbd
import ssdtwin
from nbd_client import Client
from support import JOINS, bag, tool

pytestmark = pytest.mark.slow

JOIN = """SELECT c_name, o_comment, l_comment FROM lineitem JOIN orders ON l_orderkey = o_orderkey
JOIN customer ON o_custkey = c_custkey WHERE l_quantity < 15 AND l_tax * 100000 < o_totalprice"""
WIDE_JOIN = "SELECT o_comment, l_comment FROM orders JOIN lineitem ON l_orderkey = o_orderkey"
GROUPS = "SELECT l_partkey, l_shipmode, count(*), min(l_comment) FROM lineitem GROUP BY 1, 2 ORDER BY 4"
TOTALS = "SELECT count(*), sum(l_tax), max(l_comment) FROM lineitem WHERE l_quantity < 9"


def agrees_with_one_thread(sql, database, **options):
    threaded = ssdtwin.query(sql, database, "physical", threads=4, **options)
    return bag(threaded.table) == bag(ssdtwin.query(sql, database, "physical").table)


@pytest.mark.parametrize("memory", [None, "1500k", "600k"])
@pytest.mark.parametrize("join", [join for join in JOINS if join != "trad-hash"])
def test_joins(tpch, join, memory):
    assert agrees_with_one_thread(JOIN, tpch, join=join, memory=memory, join_order="written")


@pytest.mark.parametrize("fetch", ["tuple", "sort", "hash"])
def test_fetches_and_n_hash(tpch, fetch):
    assert agrees_with_one_thread(
        JOIN, tpch, join="parahashjoin", fetch=fetch, partitioner="n-hash", operator_memory="150k"
    )


@pytest.mark.parametrize(
    "options", [{}, {"memory": "500k"}, {"buffer_pool": "1m"}, {"io_engine": "threads"}, {"scheduler": "fair"}]
)
def test_groups_sorts_and_totals(tpch, options):
    assert agrees_with_one_thread(GROUPS, tpch, **options)
    assert agrees_with_one_thread(TOTALS, tpch, **options)


@pytest.mark.parametrize("memory", [None, "3m", "1200k"])
@pytest.mark.parametrize("keys", ["l_orderkey", "l_partkey, l_suppkey", "l_returnflag"])
def test_lanes_of_groups(tpch, keys, memory):
    sql = f"SELECT {keys}, sum(l_tax * 1e0), max(l_shipmode) FROM lineitem GROUP BY {keys}"
    assert agrees_with_one_thread(sql, tpch, operator_memory=memory)


@pytest.mark.parametrize("memory", [None, "1500k"])
@pytest.mark.parametrize("limit", ["", "LIMIT 20", "LIMIT 25000"])
def test_sorted_rows_keep_their_order(tpch, limit, memory):
    sql = f"SELECT l_tax + 1, l_comment FROM lineitem ORDER BY l_shipmode, l_orderkey, l_linenumber {limit}"
    threaded = ssdtwin.query(sql, tpch, "physical", threads=4, operator_memory=memory)
    assert threaded.table == ssdtwin.query(sql, tpch, "physical").table


@pytest.mark.parametrize("memory", [None, "2m"])
@pytest.mark.parametrize("fetch", ["tuple", "sort", "hash"])
def test_lanes_of_fetches(tpch, fetch, memory):
    assert agrees_with_one_thread(WIDE_JOIN, tpch, join="flashjoin", fetch=fetch, operator_memory=memory)


@pytest.mark.parametrize("join", ["hybrid", "grace"])
def test_several_writers_of_partitions(tpch, join):
    assert agrees_with_one_thread(WIDE_JOIN, tpch, join=join, join_order="written", operator_memory="2m")


@pytest.mark.parametrize("join", ["bnl", "hybrid", "flashjoin", "parahashjoin"])
def test_stopping_at_a_limit_and_at_an_error(tpch, join):
    options = {"join": join, "memory": "600k", "threads": 4}
    assert ssdtwin.query([f"{JOIN} LIMIT 3000", TOTALS], tpch, "physical", **options).rows == 3001
    with pytest.raises(ssdtwin.InputError, match="overflows"):
        ssdtwin.query(JOIN.replace("c_name", "o_totalprice * 300000000000"), tpch, "physical", **options)


@pytest.mark.parametrize("options", [{}, {"memory": "1m"}, {"join": "bnl", "memory": "1m"}, {"join": "index"}], ids=str)
@pytest.mark.parametrize("number", [4, 13, 16, 21, 22])
def test_one_sided_joins_and_key_sets(tpch, number, options):
    sql = ssdtwin.TPCH_QUERIES[number]
    assert ssdtwin.query(sql, tpch, "physical", threads=3, **options).table == ssdtwin.query(sql, tpch, "null").table


def test_an_offset_within_sorted_rows(tpch):
    sql = """SELECT * FROM (SELECT l_orderkey, l_linenumber, l_tax FROM lineitem ORDER BY l_comment, 1, 2
    LIMIT 20000 OFFSET 9000) WHERE l_tax > 0.02 OFFSET 5000"""
    assert ssdtwin.query(sql, tpch, "physical", threads=3).table == ssdtwin.query(sql, tpch, "null").table


def test_a_served_drive_with_two_clients_and_its_status(tmp_path, small):
    emulator = ssdtwin.Emulator(small, backing=tmp_path / "drive.img")
    with emulator, Client(emulator.uri) as one, Client(emulator.uri) as other:
        for turn in range(20):
            data = bytes([turn]) * 2**20
            other.send(nbd.request(nbd.TRIM, 2**21, 2**20) + nbd.request(nbd.FLUSH))
            one.write(0, data, nbd.FUA)
            assert [other.reply()[0], other.reply()[0]] == [0, 0]
            assert other.read(0, 2**20) == data
            assert emulator.status().clients <= 2
    assert emulator.result.requests == 80


def test_a_folder_with_syncs_and_a_deleted_file(tmp_path, small, monkeypatch):
    # ThreadSanitizer's runtime crashes the shell.
    monkeypatch.delenv("LD_PRELOAD", raising=False)
    tool("fusermount3")
    script = "dd if=/dev/zero of=f bs=1M count=2 conv=fsync && dd if=f of=g bs=64k iflag=direct oflag=dsync && rm f"
    result = ssdtwin.exec(small, tmp_path / "data", ["sh", "-c", script], cwd=tmp_path / "data", sync=True)
    assert (result.command_status, result.bytes_read) == (0, 2**21)
