"""Every layout, compression, scan and back end against DuckDB, on seeded random tables and queries."""

import datetime
import itertools
import math
import os
import random
from decimal import Decimal

import duckdb
import numpy as np
import pyarrow as pa
import pytest

import ssdtwin
from support import bag, expected_bag, with_extra

LAYOUTS = ["nsm", "pax", "dsm"]
COMPRESSIONS = [{}, {"compress": True}, *({"encoding": name} for name in ("bit-packing", "dictionary", "for-delta"))]
SCANS = ["plain", "flashscan", "flashscan-opt", "parascan", "index"]
ROW_COUNTS = [0, 1, 700, 9000]
# Every pair of values meets. Each layout has each compression on a table of one page or less, and on a longer one.
STORED = [
    (layout, compression, rows)
    for turn, (layout, compression) in enumerate(itertools.product(LAYOUTS, COMPRESSIONS))
    for rows in ROW_COUNTS[turn % 2 :: 2]
]
SEEDS = range(int(os.environ.get("SCAN_SEEDS", "1")))


def day(number):
    return datetime.date.fromordinal(730_000 + number % 100_000)


def word(number):
    return ["", "a", "é", "ab ", "b%", "'"][number % 6] + "x" * (number // 6 % 3) + str(number // 18 or "")


# Each type, with the value for a number, and its extreme values.
TYPES = {
    "i": (pa.int32(), int, [-(2**31), 2**31 - 1]),
    "big": (pa.int64(), lambda number: number * 2**30, [-(2**63) + 1, 2**63 - 1, 2**55, -(2**55)]),
    "price": (
        pa.decimal128(18, 2),
        lambda number: Decimal(number) / 100,
        [Decimal("9" * 16 + ".99"), Decimal("-1e15")],
    ),
    "real": (pa.float64(), lambda number: number / 8, [math.inf, -math.inf, math.nan, 1.7e308, 5e-324]),
    "day": (pa.date32(), day, [datetime.date.min, datetime.date.max]),
    "word": (pa.string(), word, ["", "\U0010ffff" * 20, " "]),
}


def random_column(rng, rows, kind):
    arrow_type, value_of, extremes = TYPES[kind]
    spread = rng.choice([1, 2, 3, 40, 256, 257, 10**6])
    numbers = [rng.randrange(spread) - spread // 3 for _ in range(rows)]
    values = [value_of(number) for number in (sorted(numbers) if rng.random() < 0.4 else numbers)]
    for share, replacements in ((rng.choice([0, 0, 0.01]), extremes), (rng.choice([0, 0, 0.001, 0.3, 1]), [None])):
        values = [rng.choice(replacements) if rng.random() < share else value for value in values]
    return pa.array(values, arrow_type)


def random_table(rng, rows):
    kinds = [*TYPES, *rng.choices(list(TYPES), k=rng.randrange(4))]
    rng.shuffle(kinds)
    return pa.table({f"{kind}_{place}": random_column(rng, rows, kind) for place, kind in enumerate(kinds)})


def literal(value):
    if isinstance(value, float):
        return f"{value:.17e}" if math.isfinite(value) else "0e0"
    if isinstance(value, datetime.date):
        return f"DATE '{value}'"
    return "'" + value.replace("'", "''") + "'" if isinstance(value, str) else format(value, "f")


def random_condition(rng, table):
    name = rng.choice(table.column_names)
    kind, present = name.partition("_")[0], table[name].drop_null()

    def some():
        value = present[rng.randrange(len(present))].as_py() if len(present) else TYPES[kind][1](1)
        return literal(Decimal(value) if isinstance(value, int) else value)

    forms = [
        f"{name} {rng.choice(['=', '<>', '<', '<=', '>', '>='])} {some()}",
        f"{some()} {rng.choice(['=', '<', '>='])} {name}",
        f"{name} BETWEEN {some()} AND {some()}",
        f"{name} IN ({some()}, {some()})",
        f"({name} IS NULL OR {name} = {some()})",
        f"{name} LIKE 'a%'" if kind == "word" else f"{name} IS NOT NULL",
    ]
    return rng.choice(forms)


def random_query(rng, table):
    names = rng.sample(table.column_names, rng.randint(1, table.num_columns))
    if rng.random() < 0.3:
        exact = [f"sum({name})" for name in names if name.startswith(("i_", "big_", "price_"))]
        names = ["count(*)", *exact, *(f"{rng.choice(['min', 'max', 'count'])}({name})" for name in names[1:])]
    conditions = [random_condition(rng, table) for _ in range(rng.randrange(4))]
    if conditions and rng.random() < 0.2:
        conditions[0] = f"({conditions[0]} OR NOT {random_condition(rng, table)})"
    return f"SELECT {', '.join(names)} FROM t" + (" WHERE " + " AND ".join(conditions) if conditions else "")


def random_controls(rng, scan, device):
    controls = {
        "transfer_unit": rng.choice(["4k", "4k", "16k", "64k", *([] if device == "physical" else ["512"])]),
        "io_unit": rng.choice([None, "page", "64k", "192k"]),
        "read_ahead": rng.choice([None, None, "4k", "40k", "1m"]),
        "buffer_pool": rng.choice([None, None, "16m"]),
        "iodepth": rng.choice([None, 1, 3]),
        "threads": rng.choice([1, 2, 5]),
        "scheduler": rng.choice([None, None, "fifo", "fair"]),
    }
    if scan == "parascan":
        controls |= {"chunk_size": rng.choice(["4k", "12k", "128k"]), "domains": rng.choice([1, 3, 8])}
    return controls


def duckdb_with(table):
    connection = duckdb.connect()
    # A copy, because Arrow would apply pushed-down filters with its own rules for NaN.
    connection.from_arrow(table).create("t")
    return connection


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("layout", "compression", "rows"), with_extra(STORED, itertools.product(LAYOUTS, COMPRESSIONS, ROW_COUNTS)), ids=str
)
def test_every_scan_gives_duckdbs_rows(tmp_path, layout, compression, rows, seed):
    rng = random.Random(f"{layout} {compression} {rows} {seed}")
    table = random_table(rng, rows)
    storage = {"page_size": rng.choice(["4k", "4k", "16k", "64k"]), "tuple_header": rng.choice([0, 0, 23])}
    indexes = rng.sample(table.column_names, 2)
    ssdtwin.load(tmp_path, tables={"t": table}, layout=layout, indexes=indexes, **storage, **compression)
    connection = duckdb_with(table)
    assert bag(ssdtwin.query("SELECT * FROM t", tmp_path, "null").table) == bag(table)
    for scan in SCANS:
        for device in ("generic-sata", "physical"):
            sql, controls = random_query(rng, table), random_controls(rng, scan, device)
            result = ssdtwin.query(sql, tmp_path, device, scan=scan, **controls)
            assert bag(result.table) == expected_bag(connection, sql), (sql, scan, device, controls)


@pytest.mark.parametrize("layout", with_extra(["pax", "dsm"], LAYOUTS))
def test_an_index_over_several_sections_gives_duckdbs_rows(tmp_path, layout):
    generator, rows = np.random.default_rng(1), 2 * 2**20 + 1000
    table = pa.table(
        {
            "row": np.arange(rows, dtype=np.int32),
            "few": pa.array(generator.integers(0, 50, rows, np.int32), mask=generator.random(rows) < 0.1),
            "many": generator.integers(0, 10**6, rows, np.int32),
        }
    )
    ssdtwin.load(tmp_path, tables={"t": table}, layout=layout, compress=True, indexes=["row", "few", "many"])
    connection = duckdb_with(table)
    for condition in ("few = 7 AND many < 20000", "row BETWEEN 1048570 AND 1048580", "row > 2097000 AND few > 40"):
        sql = f"SELECT * FROM t WHERE {condition}"
        for device, threads in (("null", 1), ("physical", 2)):
            result = ssdtwin.query(sql, tmp_path, device, scan="index", threads=threads)
            assert bag(result.table) == expected_bag(connection, sql)
