"""Choosing each column's encoding, from a first pass over the table.

The schemes are those of "Revisiting Database Storage Optimizations on Flash". Each gives all of a column's values the
same number of bits, so a row's place can still be computed from its number:

    bit-packing  The value less the column's least.
    dictionary   The value's place in a list of the column's distinct values.
    for-delta    The value less a base that each page has for itself (a frame of reference).

The first pass keeps each column's range and its distinct values, and the encoding with the fewest bits for a row wins.

FOR-delta is circular: its bits depend on the widest range of values within a page, and the rows in a page depend on the
bits of the columns. So the pass bounds that range for every power of two of rows at once. `compressed` then guesses a
small power, a `level`, for each column, lays the table out, and raises each guess until no page holds more rows.
"""

from collections.abc import Iterable, Iterator
from typing import get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssdtwin.common.native import lib
from ssdtwin.engine.storage.arrow_columns import StoredValues, as_bytes, to_stored
from ssdtwin.engine.storage.catalog import Column, Compression, Table
from ssdtwin.engine.storage.native_table import NativeTable
from ssdtwin.engine.storage.regroup import Array, Regrouper
from ssdtwin.engine.storage.table_writer import in_pieces

_ENCODINGS: tuple[Compression, ...] = get_args(Compression)
MAX_DICTIONARY_ENTRIES = 2**16
# A scan holds its dictionaries in memory, so one that was not asked for stays small.
_DICTIONARY_BYTES = {"chosen": 2**16, "asked": 2**24}

_LEAST, _MOST = -(2**63), 2**63 - 1
# Blocks of 2^23 rows cover the largest page, of one-bit values.
_LEVELS = 24
_ROWS_AT_A_TIME = 2**16


class _RangeBounds:
    """For each power of two, a bound on how far apart that many neighbouring values can be.

    Any such run lies within two neighbouring blocks of that size, and a block is two blocks of the level below.
    """

    def __init__(self) -> None:
        self.widest = [0] * _LEVELS
        self._previous = [(_MOST, _LEAST)] * _LEVELS
        self._unpaired = [Regrouper(_ROWS_AT_A_TIME if level == 0 else 2) for level in range(_LEVELS)]

    def add(self, lows: Array, highs: Array, level: int = 0) -> None:
        if level < _LEVELS:
            self._measure(self._unpaired[level].add([lows, highs]), level)

    def finish(self) -> None:
        for level in range(_LEVELS):
            self._measure(self._unpaired[level].rest(), level)

    def _measure(self, blocks: list[Array], level: int) -> None:
        if not blocks:
            return
        lows, highs = blocks
        low_before, high_before = self._previous[level]
        self._previous[level] = (lows[-1], highs[-1])
        low = np.minimum(lows, np.concatenate([[low_before], lows[:-1]]))
        high = np.maximum(highs, np.concatenate([[high_before], highs[:-1]]))
        widest = ((high.view(np.uint64) - low.view(np.uint64)) * (low <= high)).max()
        self.widest[level] = max(self.widest[level], int(widest))
        if len(lows) % 2:
            lows, highs = np.append(lows, _MOST), np.append(highs, _LEAST)
        self.add(np.minimum(lows[::2], lows[1::2]), np.maximum(highs[::2], highs[1::2]), level + 1)


class _ColumnStatistics:
    def __init__(self, column: Column, encodings: tuple[Compression, ...]) -> None:
        self.column = column
        self._encodings = encodings if column.is_whole_number else tuple({"dictionary"} & set(encodings))
        self._is_forced = len(encodings) == 1
        self._rows = 0
        self._least, self._most = _MOST, _LEAST
        self.ranges = _RangeBounds()
        self.entries = pa.array([], pa.binary(column.width_bytes)) if "dictionary" in encodings else None

    def add(self, stored: StoredValues) -> None:
        self._rows += len(stored.values)
        if self.column.is_whole_number:
            values = stored.values.astype(np.int64)
            lows, highs = np.where(stored.nulls, _MOST, values), np.where(stored.nulls, _LEAST, values)
            self._least, self._most = min(self._least, int(lows.min())), max(self._most, int(highs.max()))
            if "for-delta" in self._encodings:
                self.ranges.add(lows, highs)
        if self.entries is not None:
            self.entries = pc.unique(pa.concat_arrays([self.entries, as_bytes(stored.values[~stored.nulls])]))
            most_bytes = _DICTIONARY_BYTES["asked" if self._is_forced else "chosen"]
            if len(self.entries) > min(MAX_DICTIONARY_ENTRIES, most_bytes // self.column.sql_type.width_bytes):
                self.entries = None

    def _candidates(self, level: int, page_bytes: int) -> Iterator[tuple[float, dict[str, object]]]:
        """Each encoding that can hold the column, with its bits for a row, counting what is stored with the codes."""
        if not self._is_forced:
            yield self.column.bits, {}
        for encoding in self._encodings:
            if encoding == "bit-packing":
                largest, overhead_bits = max(self._most - self._least, 0), 0.0
                extra = {"base": self._least if self._least <= self._most else 0}
            elif encoding == "for-delta":
                largest, overhead_bits, extra = self.ranges.widest[level], 128 / 2**level, {}
            elif self.entries:
                largest, extra = len(self.entries) - 1, {"dictionary_entries": len(self.entries)}
                overhead_bits = 8 * max(page_bytes, self.entries.nbytes) / self._rows
            else:
                continue
            if (bits := max(largest.bit_length(), 1)) <= lib.MAX_CODE_BITS:
                yield bits + overhead_bits, {"encoding": encoding, "code_bits": bits} | extra

    def encoded(self, level: int, page_bytes: int) -> Column:
        """The column at its smallest, if a page holds at most 2^level rows."""
        ranked = sorted(self._candidates(level, page_bytes), key=lambda candidate: candidate[0])
        return self.column.model_copy(update=ranked[0][1]) if ranked else self.column


def compressed(
    table: Table, batches: Iterable[pa.RecordBatch], encoding: Compression | None
) -> tuple[Table, dict[str, pa.Array]]:
    """The table with each column in its smallest encoding, or `encoding` where it applies, and its dictionaries."""
    statistics = [_ColumnStatistics(column, (encoding,) if encoding else _ENCODINGS) for column in table.columns]
    for batch in in_pieces(batches, table.columns):
        for each in statistics:
            each.add(to_stored(batch.column(each.column.name), each.column, table.name))
    for each in statistics:
        each.ranges.finish()
    levels = [_LEVELS - 1 if not each.column.is_whole_number else 1 for each in statistics]
    while True:
        columns = [each.encoded(level, table.page_bytes) for each, level in zip(statistics, levels, strict=True)]
        native = NativeTable(table.model_copy(update={"columns": columns}))
        too_low = [
            native.rows_per_page(native.place_of(column)) > 2**level
            for column, level in zip(columns, levels, strict=True)
        ]
        if not any(too_low):
            return native.table, {each.column.name: each.entries for each in statistics if each.entries}
        levels = [level + low for level, low in zip(levels, too_low, strict=True)]
