"""Joins, groups and sorts of random tables, with duplicates, NULL keys, skew and empty inputs, against DuckDB."""

import os
import random
from decimal import Decimal

import duckdb
import numpy as np
import pyarrow as pa
import pytest

import ssdtwin
from support import JOINS, bag, expected_bag, expected_rows, keeps_its_limits, least_kib, rows_of, with_extra

pytestmark = pytest.mark.slow

SEEDS = with_extra(range(int(os.environ.get("SSDTWIN_SEEDS", "10"))), range(24))
MOST_RESULT_ROWS = 30_000
KEYS = [
    "{0}.k = {1}.k",
    "{0}.big = {1}.k",
    "{0}.t = {1}.t",
    "{0}.k = {1}.k AND {1}.t = {0}.t",
    "{0}.k + 1 = {1}.big",
    "{0}.f = {1}.f",
    "{0}.d = {1}.k",
]


def random_table(seed, rows):
    generator = np.random.default_rng(seed)
    keys = generator.integers(-(span := int(generator.choice([rows // 6, rows, 3 * rows])) + 1), span, rows)
    keys[generator.random(rows) < generator.choice([0, 0, 0.02, 0.5, 1])] = 7
    null_share, padding = generator.choice([0, 0.1]), "é" * int(generator.choice([0, 3, 60]))

    def column(values, kind):
        return pa.array(values, kind, mask=generator.random(rows) < null_share)

    return pa.table(
        {
            "id": np.arange(rows, dtype=np.int32),
            "k": column(keys, pa.int32()),
            "big": column(np.where(keys % 9 == 0, keys << 32, keys), pa.int64()),
            "t": column([f"key number {key}" if key else "" for key in keys], pa.string()),
            "f": column(keys / 4 * generator.choice([1, -1], rows), pa.float64()),
            "d": column([Decimal(int(key)) / 2 for key in keys], pa.decimal128(15, 2)),
            "note": column([f"{value}{padding}" for value in generator.integers(0, 99, rows)], pa.string()),
        }
    )


def load(folder, chance):
    connection = duckdb.connect(config={"threads": 1})
    for name in "abc":
        table = random_table(chance.getrandbits(32), chance.choice([0, 1, 300, *[4000, 9000] * 5]))
        connection.from_arrow(table).create(name)
        storage = {"layout": chance.choice(["nsm", "pax", "dsm"]), "page_size": chance.choice(["4k", "8k", "32k"])}
        ssdtwin.load(folder, tables={name: table}, compress=chance.random() < 0.3, **storage)
    return connection


def random_options(chance, join):
    options = {
        "join": join,
        "join_order": chance.choice(["estimated", "written"]),
        "threads": 1 if join == "trad-hash" else chance.choice([1, 1, 2, 5]),
        "io_unit": chance.choice([None, None, "page", "12k"]),
        "allocation": chance.choice([None, "haas", "plain"]),
        "iodepth": chance.choice([1, 4]),
        "scan": chance.choice([None, None, "flashscan-opt", "plain"]),
    }
    if join in ("flashjoin", "parahashjoin"):
        options["fetch"] = chance.choice([None, "tuple", "sort", "hash"])
    if join not in ("bnl", "sort-merge"):
        options["partitioner"] = chance.choice(["classic", "n-hash"])
    return options


def run_in_little_memory(chance, sql, folder, options):
    option = chance.choice(["memory", "operator_memory"])
    budget_kib = least_kib(ssdtwin.query, sql, folder, "null", option=option, **options) + chance.choice(
        [0, 0, 9, 60, 400]
    )
    result = ssdtwin.query(
        sql, folder, chance.choice(["generic-sata", "physical"]), **options, **{option: f"{budget_kib}k"}
    )
    held = [result] if option == "memory" else result.operators
    assert max(each.peak_memory_bytes for each in held) <= budget_kib << 10
    assert keeps_its_limits(result)
    return result


def random_join(chance, connection):
    """Skew on both sides can make millions of rows, so it thins a side until they are few."""
    joined = pairs = f"a JOIN b ON {chance.choice(KEYS).format('a', 'b')}"
    columns = "a.id, b.id, a.f, b.note, b.big, a.t"
    if chance.random() < 0.5:
        joined += f" JOIN c ON {chance.choice('ab')}.id = c.id"
        columns += ", c.note, c.d"
    thinned = chance.choice("ab")
    condition = chance.choice(["1 = 1", "a.note <= b.note", "(a.id > 50 AND b.d < 9 OR a.id < 9 AND b.note IS NULL)"])
    for most_id in (10**6, 1000, 100, 10, 2):
        where = f"WHERE {thinned}.id < {most_id}"
        if connection.sql(f"SELECT count(*) FROM {pairs} {where}").fetchall()[0][0] <= MOST_RESULT_ROWS:
            break
    return f"SELECT {columns} FROM {joined} {where} AND {condition}"


@pytest.mark.parametrize("seed", SEEDS)
def test_every_join_gives_duckdbs_rows_within_its_memory(tmp_path, seed):
    chance = random.Random(seed)
    connection = load(tmp_path, chance)
    sql = random_join(chance, connection)
    expected = expected_bag(connection, sql)
    for join in JOINS:
        options = random_options(chance, join)
        assert bag(run_in_little_memory(chance, sql, tmp_path, options).table) == expected, (sql, options)


@pytest.mark.parametrize("seed", SEEDS)
def test_groups_and_sorts_give_duckdbs_rows_within_their_memory(tmp_path, seed):
    chance = random.Random(seed)
    connection = load(tmp_path, chance)
    for table in "abc":
        keys = chance.sample(
            ["k", "big", "t", "f * f", "d", "note", "CASE WHEN k > 0 THEN t END"], chance.choice([1, 2, 3])
        )
        order = ", ".join(
            f"{key} {chance.choice(['ASC', 'DESC'])} NULLS {chance.choice(['FIRST', 'LAST'])}" for key in keys
        )
        limit = chance.choice(["", "", "LIMIT 1", "LIMIT 70", "LIMIT 3000"])
        totals = "count(*), count(t), sum(big), avg(d), min(note), max(k), sum(f * f), max(f * f)"
        for sql in (
            f"SELECT * FROM {table} ORDER BY {order}, id {limit}",
            f"SELECT {', '.join(keys)}, {totals} FROM {table} GROUP BY {', '.join(keys)} ORDER BY {order} {limit}",
        ):
            options = {"threads": chance.choice([1, 3]), "allocation": chance.choice([None, "plain"])}
            assert rows_of(run_in_little_memory(chance, sql, tmp_path, options).table) == expected_rows(
                connection, sql
            ), sql
