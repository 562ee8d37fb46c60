"""Building an index.

A B-tree over a whole table would need an external sort to build. Here the table is cut into sections of a fixed number
of rows, and each is sorted by itself, so memory does not grow with the table. The price is that a lookup visits every
section.

An index is two ordinary tables. `entries` has each section's keys in order, each with its row's number in the section.
`fences` has the least and the greatest key of each group of entries, where a group is at most a page long. A scan of
the small fence table thus shows which pages of entries are worth reading.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssdtwin.common.native import lib
from ssdtwin.engine.storage.catalog import Column, Index, Table
from ssdtwin.engine.storage.folders import Folder
from ssdtwin.engine.storage.native_table import NativeTable
from ssdtwin.engine.storage.table_writer import writing_table

SECTION_ROWS = lib.INDEX_SECTION_ROWS
_ROW = Column(
    name="row", type="integer", width_bytes=4, encoding="bit-packing", code_bits=(SECTION_ROWS - 1).bit_length()
)


def _sections(values: Iterable[pa.ChunkedArray]) -> Iterator[pa.Array]:
    held = None
    for more in values:
        held = more if held is None else pa.chunked_array([*held.chunks, *more.chunks], more.type)
        while len(held) >= SECTION_ROWS:
            yield held.slice(0, SECTION_ROWS).combine_chunks()
            held = held.slice(SECTION_ROWS)
    if held:
        yield held.combine_chunks()


def _fences(keys: pa.Array, step: int) -> pa.RecordBatch:
    """NULLs sort last, so a group's greatest key is its last that is not NULL."""
    firsts = np.arange(0, len(keys), step)
    lasts = np.maximum(firsts, np.minimum(firsts + step, len(keys) - keys.null_count) - 1)
    return pa.record_batch({"least": keys.take(firsts), "most": keys.take(lasts)})


def build_index(table: Table, column: Column, values: Iterable[pa.ChunkedArray], folder: Folder, tag: str) -> Index:
    """`values` are the column's, in the table's order. `tag` keeps the files' names apart from an older index's."""
    prefix = f"{table.columns.index(column)}.{tag}"
    entries = table.auxiliary(f"{prefix}.entries", [column.plain("key", nullable=column.nullable), _ROW])
    fences = table.auxiliary(
        f"{prefix}.fences", [column.plain(name, nullable=column.nullable) for name in ("least", "most")]
    )
    step = 1 << (NativeTable(entries).rows_per_page().bit_length() - 1)
    with writing_table(entries, folder, {}) as entry_writer, writing_table(fences, folder, {}) as fence_writer:
        for section in _sections(values):
            order = pc.sort_indices(section)
            keys = section.take(order)
            entry_writer.add(pa.record_batch({"key": keys, "row": order}))
            fence_writer.add(_fences(keys, step))
        return Index(
            column=column.name, entries_per_fence=step, entries=entry_writer.finish(), fences=fence_writer.finish()
        )
