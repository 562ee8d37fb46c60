"""Between Arrow arrays and the fixed-width values that the engine stores and returns."""

from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from ssdtwin.common.errors import InputError
from ssdtwin.engine.sql.types import WIDE_BYTES, SqlType
from ssdtwin.engine.storage.catalog import Column


class StoredValues(NamedTuple):
    """Where `nulls` is true, the value is zero."""

    values: npt.NDArray[Any]
    nulls: npt.NDArray[np.bool_]


def _stored_arrow_type(column: Column) -> pa.DataType:
    if column.type == "decimal":
        return pa.decimal128(9 if column.width_bytes == 4 else 18, column.scale)
    if column.type == "integer":
        return pa.int32() if column.width_bytes == 4 else pa.int64()
    return {"double": pa.float64(), "date": pa.date32(), "text": pa.string()}[column.type]


def _raw(array: pa.Array, dtype: str, per_value: int = 1) -> npt.NDArray[Any]:
    values: npt.NDArray[Any] = np.frombuffer(array.buffers()[1] or b"", dtype)
    return values[array.offset * per_value : (array.offset + len(array)) * per_value : per_value]


def longest_bytes(texts: pa.Array) -> int:
    return int(pc.max(pc.binary_length(texts)).as_py() or 0)


def _padded_text(array: pa.Array, column: Column, place: str) -> npt.NDArray[Any]:
    if longest_bytes(array) > column.width_bytes:
        raise InputError(f"{place}: has text longer than its width of {column.width_bytes} bytes")
    if pc.any(pc.match_substring(array, "\0")).as_py():
        raise InputError(f"{place}: has text with a zero byte, which cannot be stored")
    padded = pc.ascii_rpad(array, column.width_bytes, "\0").cast(pa.binary(column.width_bytes))
    return _raw(padded, f"S{column.width_bytes}")


def to_stored(array: pa.Array, column: Column, table_name: str) -> StoredValues:
    place = f"{table_name}.{column.name}"
    if array.null_count and not column.nullable:
        raise InputError(f"{place}: has missing values, where it had none before; load it again")
    try:
        array = array.cast(_stored_arrow_type(column))
    except pa.ArrowInvalid as error:
        raise InputError(f"{place}: {error}") from None
    nulls = array.is_null().to_numpy(zero_copy_only=False) if array.null_count else np.zeros(len(array), bool)
    if column.type == "text":
        return StoredValues(_padded_text(array.fill_null(""), column, place), nulls)
    dtype = "<f8" if column.type == "double" else f"<i{column.width_bytes}"
    values = np.ascontiguousarray(_raw(array, "<i8", 2) if column.type == "decimal" else _raw(array, dtype), dtype)
    return StoredValues(np.where(nulls, values.dtype.type(0), values) if array.null_count else values, nulls)


def as_bytes(values: npt.NDArray[Any]) -> pa.Array:
    """Stored values as strings of bytes, so that every type is compared bit for bit."""
    return pa.Array.from_buffers(pa.binary(values.itemsize), len(values), [None, pa.py_buffer(values.tobytes())])


def from_engine(data: bytes, sql_type: SqlType, nulls: npt.NDArray[np.bool_] | None = None) -> pa.Array:
    if nulls is None or not nulls.any():
        return _array_of(data, sql_type)
    # What lies under a NULL need not be a date, or UTF-8.
    cleared = np.where(nulls, b"", np.frombuffer(data, f"S{sql_type.width_bytes}")).tobytes()
    return pc.if_else(pa.array(nulls), None, _array_of(cleared, sql_type))


def _array_of(data: bytes, sql_type: SqlType) -> pa.Array:
    if sql_type.kind == "text":
        return pa.array(np.frombuffer(data, f"S{sql_type.width_bytes}"), pa.binary()).cast(pa.string())
    if sql_type.kind == "double":
        return pa.array(np.frombuffer(data, "<f8"))
    if sql_type.width_bytes != WIDE_BYTES:
        integers = np.frombuffer(data, "<i8")
        if sql_type.kind == "integer":
            return pa.array(integers)
        if sql_type.kind == "date":
            # The years 1 to 9999, in days from 1970.
            if len(integers) and not -719162 <= integers.min() <= integers.max() <= 2932896:
                raise InputError("a date in the result is outside the years 1 to 9999")
            return pa.array(integers.astype("<i4"), pa.date32())
        data = np.stack([integers, integers >> 63], axis=1).tobytes()
    return pa.Array.from_buffers(pa.decimal128(38, sql_type.scale), len(data) // WIDE_BYTES, [None, pa.py_buffer(data)])
