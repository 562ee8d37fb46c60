"""Memory limits, skew, and what becomes of spill files."""

import os
import resource
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import ssdtwin
from support import JOINS, PROGRAM, bag, command, keeps_its_limits, least_kib, operators

pytestmark = pytest.mark.slow

THREE_WAY = """SELECT c_name, o_comment, l_comment FROM lineitem JOIN orders ON l_orderkey = o_orderkey
JOIN customer ON o_custkey = c_custkey"""
SPILLING = "SELECT a.l_comment, b.l_comment FROM lineitem a JOIN lineitem b ON a.l_suppkey = b.l_suppkey ORDER BY 1, 2"


def in_order(table):
    return table.sort_by([(name, "ascending") for name in table.column_names])


@pytest.fixture(scope="module")
def three_way_rows(oracle):
    return in_order(oracle.sql(THREE_WAY).to_arrow_table())


@pytest.mark.parametrize("device", ["generic-sata", "physical"])
@pytest.mark.parametrize("join", JOINS)
def test_two_mib_are_enough_for_a_three_way_join(tpch, three_way_rows, join, device):
    result = ssdtwin.query(THREE_WAY, tpch, device, join=join, memory="2m")
    assert in_order(result.table).equals(three_way_rows)
    assert result.peak_memory_bytes <= 2 * 2**20


@pytest.mark.parametrize("option", ["memory", "operator_memory"])
@pytest.mark.parametrize("join", JOINS[:6])
def test_a_refusal_names_the_least_that_would_do(tpch, join, option):
    sql, options = f"{THREE_WAY} WHERE l_quantity < 3 ORDER BY 1", {"join": join, "threads": 2, "keep_rows": 0}
    least = least_kib(ssdtwin.query, sql, tpch, "null", option=option, **options)
    assert least < 400
    assert ssdtwin.query(sql, tpch, "null", **options, **{option: f"{least}k"}).rows == 2407
    with pytest.raises(ssdtwin.InputError, match=f"is {least}KiB; raise --{option.replace('_', '-')}"):
        ssdtwin.query(sql, tpch, "null", **options, **{option: f"{least - 1}k"})


def test_operator_memory_bounds_each_operator_and_not_their_sum(tpch):
    result = ssdtwin.query(f"{THREE_WAY} ORDER BY 1", tpch, "null", operator_memory="500k", keep_rows=0)
    assert max(each.peak_memory_bytes for each in result.operators) <= 500 << 10 < result.peak_memory_bytes


def test_a_small_table_leaves_its_share_to_a_large_one(tpch):
    sql = f"{THREE_WAY} JOIN nation ON c_nationkey = n_nationkey JOIN region ON n_regionkey = r_regionkey"
    result = ssdtwin.query(sql, tpch, "null", memory="4m", join_order="written", keep_rows=0)
    assert result.bytes_written == 0
    assert max(each.peak_memory_bytes for each in operators(result, "join")) > 2**20 * 4 / 3


@pytest.mark.parametrize("join", ["flashjoin", "parahashjoin"])
def test_fetches_that_do_not_overlap_share_their_memory(tpch, join):
    result = ssdtwin.query(f"{THREE_WAY} ORDER BY 1", tpch, "null", join=join, memory="1m", threads=2, keep_rows=0)
    assert sum(each.memory_limit_bytes for each in result.operators) > 2**20 * 1.5
    assert 2**20 * 0.6 < result.peak_memory_bytes <= 2**20


def test_a_buffer_pool_and_indexes_count_against_the_limit(tpch):
    sql = f"{THREE_WAY} WHERE l_quantity = 1"
    for options in ({"buffer_pool": "300k"}, {"scan": "index"}):
        for join in ("bnl", "flashjoin"):
            result = ssdtwin.query(sql, tpch, "null", join=join, memory="700k", **options)
            assert result.peak_memory_bytes <= 700 << 10
            assert (result.rows, keeps_its_limits(result)) == (1207, True)


@pytest.fixture(scope="module")
def one_key(tmp_path_factory):
    """Every row of `many` has the same key, which three rows of `few` have."""
    many = pa.table({"k": np.full(100_000, 7), "v": np.arange(100_000)})
    few = pa.table({"k": np.append(np.arange(5000), [7, 7]), "v": np.ones(5002, int)})
    return ssdtwin.load(tmp_path_factory.mktemp("skew"), tables={"many": many, "few": few}).db


@pytest.mark.parametrize("tables", ["few, many", "many, few"])
@pytest.mark.parametrize("join", JOINS)
def test_one_key_that_holds_every_row_completes_within_the_limit(one_key, join, tables):
    sql = f"SELECT count(*), sum(many.v * few.v) FROM {tables} WHERE many.k = few.k"
    threads = None if join == "trad-hash" else 2
    result = ssdtwin.query(sql, one_key, "physical", join=join, join_order="written", memory="300k", threads=threads)
    assert list(bag(result.table)) == [(300_000, 3 * sum(range(100_000)))]
    assert result.peak_memory_bytes <= 300 << 10
    assert result.bytes_written < 20 * 2**20


@pytest.mark.parametrize("join", ["sort-merge", "grace", "hybrid"])
def test_one_key_on_both_sides_gives_their_product(one_key, join):
    sql = "SELECT count(*), sum(a.v * b.v) FROM many a JOIN many b ON a.k = b.k WHERE a.v < 3000 AND b.v < 4000"
    least = least_kib(ssdtwin.query, sql, one_key, "null", join=join)
    result = ssdtwin.query(sql, one_key, "null", join=join, memory=f"{least}k")
    assert list(bag(result.table)) == [(12_000_000, sum(range(3000)) * sum(range(4000)))]
    assert result.bytes_written > 0


@pytest.mark.parametrize("join", ["grace", "hybrid"])
def test_a_build_side_that_the_sample_misses_still_spills_in_order(tmp_path, join):
    # The sample takes 128 rows from the middle of each thirty-second of the table.
    rows = np.arange(64_000)
    ssdtwin.load(tmp_path, tables={"t": pa.table({"k": rows, "hidden": (rows % 2000 < 900).astype(int)})})
    sql = "SELECT count(*), sum(a.k) FROM t a JOIN t b ON a.k = b.k WHERE b.hidden = 1"
    result = ssdtwin.query(sql, tmp_path, "physical", join=join, memory="250k", threads=3)
    own, _, build = operators(result, "join", "scan")
    assert (build.estimated_rows < 100, own.passes > 1, keeps_its_limits(result)) == (True, True, True)
    assert "sample suggested" in " ".join(result.notices)
    assert list(bag(result.table)) == [(28_800, int(rows[rows % 2000 < 900].sum()))]


@pytest.mark.parametrize("join", JOINS[:6])
def test_the_most_tables_and_rows_wider_than_a_buffer_run_in_the_least_memory(tmp_path, join):
    rows = np.arange(900)
    wide = pa.table({"k": rows[:40], "text": ["x" * 60_000 + str(row % 20) for row in rows[:40]]})
    ssdtwin.load(tmp_path, tables={"wide": wide}, page_size="64k")
    ssdtwin.load(tmp_path, tables={"t": pa.table({"k": rows, "next": (rows + 1) % 900})})
    chain = " ".join(f"JOIN t t{number} ON t{number - 1}.next = t{number}.k" for number in range(1, 16))
    for sql, expected in (
        (f"SELECT count(*), sum(t15.next) FROM t t0 {chain}", {(900, sum(range(900))): 1}),
        ("SELECT count(*) FROM wide a JOIN wide b ON a.text = b.text GROUP BY a.text ORDER BY a.text", {(4,): 20}),
    ):
        least = least_kib(ssdtwin.query, sql, tmp_path, "null", join=join, threads=2)
        result = ssdtwin.query(sql, tmp_path, "null", join=join, threads=2, memory=f"{least}k")
        assert (bag(result.table), keeps_its_limits(result)) == (expected, True)


def test_a_limit_that_fits_keeps_a_sort_in_memory(tpch):
    sql = "SELECT l_comment FROM lineitem ORDER BY l_extendedprice"
    assert ssdtwin.query(sql, tpch, "null", memory="500k").bytes_written > 0
    assert ssdtwin.query(f"{sql} LIMIT 100", tpch, "null", memory="500k").bytes_written == 0
    assert ssdtwin.query(f"{sql} LIMIT 0", tpch, "null", memory="500k").requests == 0


def test_groups_spill_only_if_they_are_many(tpch):
    few, many = (
        ssdtwin.query(f"SELECT count(*) FROM lineitem GROUP BY {key}", tpch, "null", memory="300k")
        for key in ("l_shipmode", "l_comment")
    )
    assert (few.bytes_written, operators(many, "group")[0].passes > 1) == (0, True)


def open_in(folder, process="self"):
    links = []
    for descriptor in Path(f"/proc/{process}/fd").iterdir():
        try:
            links.append(str(descriptor.readlink()))
        except FileNotFoundError:
            continue
    return [link for link in links if link.startswith(str(folder))]


@pytest.mark.parametrize("device", ["generic-sata", "physical"])
def test_spill_files_are_gone_after_success_a_limit_and_a_failure(tpch, tmp_path, device):
    options = {"memory": "300k", "spill_dir": tmp_path, "join": "grace"}
    assert ssdtwin.query(THREE_WAY, tpch, device, **options).bytes_written > 0
    assert ssdtwin.query(f"{THREE_WAY} LIMIT 5", tpch, device, **options).rows == 5
    with pytest.raises(ssdtwin.InputError, match="overflows"):
        ssdtwin.query(THREE_WAY.replace("c_name", "o_totalprice * 9999999999999999"), tpch, device, **options)
    assert (list(tmp_path.iterdir()), open_in(tmp_path)) == ([], [])


def test_a_full_modelled_drive_is_a_clear_error(tpch, tmp_path, small):
    with pytest.raises(ssdtwin.InputError, match=r"a spill file in .* the modelled drive has \d+ left"):
        ssdtwin.query(SPILLING, tpch, small, memory="1m", spill_dir=tmp_path)
    assert (list(tmp_path.iterdir()), open_in(tmp_path)) == ([small], [])


@pytest.mark.parametrize("device", ["null", "physical"])
def test_a_disk_that_takes_no_more_is_a_clear_error(tpch, tmp_path, device):
    done = command(
        *("query", SPILLING, "--db", tpch, "--device", device, "--memory", "1m", "--spill-dir", tmp_path),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2**22, 2**22)),
    )
    assert (done.returncode, done.stderr) == (
        1,
        f"Error: a spill file in {tmp_path}: cannot extend it: File too large\n",
    )
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_spill_files_are_gone_after_ctrl_c_and_even_a_kill(tpch, tmp_path, stop):
    arguments = ["query", SPILLING, "--db", tpch, "--device", "null", "--memory", "1m", "--spill-dir", tmp_path]
    with subprocess.Popen(
        [PROGRAM, *map(os.fspath, arguments)],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as child:
        while not open_in(tmp_path, child.pid):
            assert child.poll() is None
            time.sleep(0.01)
        child.send_signal(stop)
        assert child.wait(60) in (130, -signal.SIGKILL)
    assert list(tmp_path.iterdir()) == []
