"""The synthetic tables of Tsirogiannis and others, "Query Processing Techniques for Solid State Drives".

Every value is a function of the seed, the table's name, the column and the row's number. So a table of any size is made
batch by batch, and is the same each time that it is read. Random columns hash the row's number. Columns that must match
in an exact share of the rows take the row's rank in a random permutation, and the lowest ranks are those that match.
"""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from ssdtwin.common.errors import check_integer, option_error, suggest
from ssdtwin.common.native import Progress
from ssdtwin.common.units import divide_up
from ssdtwin.engine.storage.catalog import Column, Table
from ssdtwin.engine.storage.loader import TableSource

_INTEGERS, _TEXT_BYTES = 8, 32
_BATCH_BYTES = 2**23

Numbers = npt.NDArray[np.uint64]


@dataclass(frozen=True)
class SyntheticTable:
    """Up to eight 4-byte integers and then 32-byte texts, named a1, a2 and so on, that fill `width` bytes.

    `a1 = 0` holds for the share `selectivity` of the rows, and `a1 < n` for n rows if that is more. `sorted` orders
    the rows by a1. a2 is a key. From a3 on, a column for each of `references` matches a2 of that table in the given
    share of the rows. The rest is random.
    """

    rows: int
    width: int = 128
    selectivity: float = 0.01
    sorted: bool = False
    references: Sequence[tuple[str, float]] = ()
    seed: int = 0


def _mixed(numbers: Numbers, key: int) -> Numbers:
    """The finaliser of SplitMix64."""
    bits = numbers + np.uint64(key * 0x9E3779B97F4A7C15 % 2**64)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray(bits ^ bits >> np.uint64(31), np.uint64)


def _shuffled(numbers: Numbers, count: int, key: int) -> Numbers:
    """A random permutation of range(count), without a table: a Feistel network, repeated until it lands in range."""
    half_bits = np.uint64(max(1, divide_up((count - 1).bit_length(), 2)))
    mask = (np.uint64(1) << half_bits) - np.uint64(1)
    result, outside = numbers.copy(), np.arange(len(numbers))
    while len(outside):
        left, right = result[outside] >> half_bits, result[outside] & mask
        for turn in range(4):
            left, right = right, left ^ (_mixed(right, 4 * key + turn) & mask)
        result[outside] = left << half_bits | right
        outside = outside[result[outside] >= count]
    return result


def _columns(width: int) -> list[Column]:
    integers = min(_INTEGERS, width // 4)
    widths = [4] * integers + [min(_TEXT_BYTES, width - at) for at in range(4 * integers, width, _TEXT_BYTES)]
    return [
        Column(name=f"a{place + 1}", type="integer" if place < integers else "text", width_bytes=width_bytes)
        for place, width_bytes in enumerate(widths)
    ]


def _integers(
    table: SyntheticTable, place: int, rows: Numbers, key: int, key_counts: Sequence[int]
) -> npt.NDArray[np.int64]:
    if place >= 2 + len(table.references):
        return (_mixed(rows, key) >> np.uint64(33)).astype(np.int64)
    ranks = (rows if table.sorted and not place else _shuffled(rows, table.rows, key)).astype(np.int64)
    if place < 2:
        return ranks if place else np.where(ranks < round(table.selectivity * table.rows), 0, ranks)
    matching = round(table.references[place - 2][1] * table.rows)
    return np.where(ranks < matching, ranks % max(key_counts[place - 2], 1), -1 - ranks)


def _text(rows: Numbers, width_bytes: int, key: int) -> pa.Array:
    words = _TEXT_BYTES // 8
    random = _mixed(rows[:, None] * np.uint64(words) + np.arange(words, dtype=np.uint64), key)
    letters = np.ascontiguousarray(random.view(np.uint8)[:, :width_bytes] % 26 + ord("a"))
    return pa.Array.from_buffers(pa.binary(width_bytes), len(rows), [None, pa.py_buffer(letters)]).cast(pa.binary())


def _batches(
    name: str, table: SyntheticTable, key_counts: Sequence[int], progress: Progress, stage: str
) -> Iterator[pa.RecordBatch]:
    step, columns = _BATCH_BYTES // max(table.width, 64), _columns(table.width)
    for first in range(0, table.rows, step):
        rows = np.arange(first, min(first + step, table.rows), dtype=np.uint64)
        arrays = {}
        for place, column in enumerate(columns):
            key = (table.seed << 42 | zlib.crc32(name.encode()) << 10 | place) % (2**61 - 1)
            is_text = column.type == "text"
            arrays[column.name] = (
                _text(rows, column.width_bytes, key) if is_text else _integers(table, place, rows, key, key_counts)
            )
        yield pa.record_batch(arrays)
        progress(stage, (first + len(rows)) / table.rows)


def _check_share(option: str, share: float) -> None:
    if not 0 <= share <= 1:
        raise option_error(option, f"{share!r} is not a share from 0 to 1; write 5% as 0.05")


def _key_counts(table: SyntheticTable, rows_of: Mapping[str, int]) -> list[int]:
    check_integer("--rows", table.rows, 0, 2**31 - 1)
    check_integer("--width", table.width, 8, 8192)
    check_integer("--seed", table.seed, 0, 2**64 - 1)
    _check_share("--selectivity", table.selectivity)
    if len(table.references) > (room := min(_INTEGERS, table.width // 4) - 2):
        raise option_error("--references", f"rows of {table.width} bytes have columns for at most {room}")
    for name, share in table.references:
        _check_share("--references", share)
        if name.lower() not in rows_of:
            remedy = suggest(name, rows_of, "load it first, with --synthetic")
            raise option_error("--references", f"{name!r} is not a synthetic table of the database; {remedy}")
        if share and not rows_of[name.lower()]:
            raise option_error("--references", f"{name} is empty, so no row can match it")
    return [rows_of[name.lower()] for name, _ in table.references]


def synthetic_sources(
    tables: Mapping[str, SyntheticTable], stored: Mapping[str, Table], progress: Progress
) -> list[TableSource]:
    rows_of = {
        name: table.rows for name, table in stored.items() if [each.name for each in table.columns[:2]] == ["a1", "a2"]
    }
    rows_of |= {name: table.rows for name, table in tables.items()}
    key_counts = {name: _key_counts(table, rows_of) for name, table in tables.items()}
    return [
        TableSource(name, _columns(table.width), partial(_batches, name, table, key_counts[name], progress))
        for name, table in tables.items()
    ]
