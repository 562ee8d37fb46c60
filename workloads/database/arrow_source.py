"""Columns of Arrow's types as columns of the engine's, with their sizes found from the values."""

from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from ssdtwin.common.errors import InputError
from ssdtwin.common.notices import Notice
from ssdtwin.engine.storage.arrow_columns import longest_bytes
from ssdtwin.engine.storage.catalog import MAX_TEXT_BYTES, Column

_WANTED_TYPES = {"integer": pa.int64(), "double": pa.float64(), "date": pa.date32(), "text": pa.string()}


def _storable_type(given: pa.DataType, place: str) -> tuple[pa.DataType, str | None]:
    """The nearest type that the engine can store, and a notice's text if the column will then behave differently."""
    kinds = pa.types
    if kinds.is_dictionary(given):
        return _storable_type(given.value_type, place)
    if kinds.is_signed_integer(given) or kinds.is_null(given):
        return pa.int64() if given == pa.int64() else pa.int32(), None
    if kinds.is_unsigned_integer(given):
        return pa.decimal128(38, 0), None
    if kinds.is_decimal(given):
        return pa.decimal128(38, max(given.scale, 0)), None
    if kinds.is_floating(given):
        widened = "its floats were widened to doubles, so a stored 0.1 no longer equals 0.1 in a query"
        return pa.float64(), None if given == pa.float64() else widened
    if kinds.is_date(given):
        return pa.date32(), None
    if kinds.is_boolean(given):
        return pa.int32(), "true and false were stored as 1 and 0"
    if kinds.is_timestamp(given) or kinds.is_time(given):
        return pa.string(), "its times were stored as text (--type can make them dates)"
    if kinds.is_nested(given) or kinds.is_duration(given) or kinds.is_interval(given):
        raise InputError(
            f"{place}: has the type {given}, which cannot be stored; leave it out with --type COLUMN=skip",
            option="--type",
        )
    return pa.string(), None


def _fits_places(decimals: pa.Array, places: int) -> bool:
    try:
        decimals.cast(pa.decimal128(38, places))
    except pa.ArrowInvalid:
        return False
    return True


class ArrowColumn:
    """A decimal with no places becomes an integer, as narrow as its values allow."""

    def __init__(self, name: str, place: str, given: pa.DataType, wanted: str | None) -> None:
        self._name, self._place = name, place
        self._type, notice = (_WANTED_TYPES[wanted], None) if wanted in _WANTED_TYPES else _storable_type(given, place)
        if wanted and wanted not in _WANTED_TYPES and not (wanted == "decimal" and pa.types.is_decimal(self._type)):
            raise InputError(
                f"{place}: cannot turn {given} into {wanted}; choose from {', '.join(_WANTED_TYPES)} and skip",
                option="--type",
            )
        self.notices = [Notice("type-changed", f"{place}: {notice}", "--type")] if notice else []
        self._nullable, self._longest_bytes = False, 1
        self._places_used = 0
        self._least: Decimal | int = 0
        self._most: Decimal | int = 0

    def convert(self, array: pa.Array) -> pa.Array:
        try:
            array = array.dictionary_decode() if pa.types.is_dictionary(array.type) else array
            return array.cast(self._type, safe=self._type != pa.float64())
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            raise InputError(f"{self._place}: {error}; choose another --type, or skip", option="--type") from None

    def observe(self, array: pa.Array) -> None:
        array = self.convert(array)
        self._nullable |= array.null_count > 0
        if self._type == pa.string():
            self._longest_bytes = max(self._longest_bytes, longest_bytes(array))
        elif pa.types.is_decimal(self._type):
            extremes = pc.min_max(array).as_py()
            self._least, self._most = min(self._least, extremes["min"] or 0), max(self._most, extremes["max"] or 0)
            while self._places_used < self._type.scale and not _fits_places(array, self._places_used):
                self._places_used += 1

    def _exact_column(self) -> Column:
        scale, largest = self._type.scale, max(self._most, Decimal(self._least).copy_abs())
        # Some tools declare far more places than their values have.
        scale = scale if scale <= 18 and largest < 10 ** (18 - scale) else self._places_used
        for width_bytes, digits in ((4, 9), (8, 18)):
            half = 2 ** (8 * width_bytes - 1)
            fits_as_decimal = scale <= digits and largest < 10 ** (digits - scale)
            if fits_as_decimal if scale else -half <= self._least <= self._most < half:
                return Column(
                    name=self._name,
                    type="decimal" if scale else "integer",
                    width_bytes=width_bytes,
                    scale=scale,
                    nullable=self._nullable,
                )
        raise InputError(
            f"{self._place}: {largest} needs over 18 digits; store the column with --type COLUMN=double or text",
            option="--type",
        )

    def column(self) -> Column:
        if pa.types.is_decimal(self._type):
            return self._exact_column()
        if self._longest_bytes > MAX_TEXT_BYTES:
            raise InputError(
                f"{self._place}: has a text of {self._longest_bytes:,} bytes, over the limit of 64 KiB; leave it "
                "out with --type COLUMN=skip",
                option="--type",
            )
        kind = next((name for name, each in _WANTED_TYPES.items() if each == self._type), "integer")
        width_bytes = self._longest_bytes if kind == "text" else self._type.byte_width
        return Column.model_validate(
            {"name": self._name, "type": kind, "width_bytes": width_bytes, "nullable": self._nullable}
        )
