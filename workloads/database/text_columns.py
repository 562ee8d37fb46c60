"""Finding the type of a column of text from all of its values, and converting it.

A guess from the first rows can fail far into a load, so every value is looked at. A column starts with three candidate
kinds: exact number, double and date. Each batch removes those that any of its values does not match, and counts the
digits of the numbers. If no kind is left, the column is text. Exact numbers become integers or decimals if their digits
fit, and otherwise doubles, or text if they are whole.

Where a reading is ambiguous, as when a comma may mark decimals or group thousands, the column stays text or gets a
notice. If a text column at first or mostly looked like numbers or dates, the notice names a value that was not.
"""

import re

import pyarrow as pa
import pyarrow.compute as pc

from ssdtwin.common.errors import InputError
from ssdtwin.common.notices import Notice
from ssdtwin.engine.storage.arrow_columns import longest_bytes

# These mean NULL only in a column that otherwise holds numbers or dates.
NULL_WORDS = ("", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "None", "\\N", "NaT")
# With more places, products would run out of exact digits.
_MOST_DECIMAL_PLACES = 4

# A leading zero marks a code, such as a postcode, which is not a number.
_EXACT = r"[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)"
_LOOSE_EXACT = r"[-+]?(\d+(\.\d*)?|\.\d+)"
_EXPONENT = r"([eE][-+]?\d+)?|[-+]?(?i:nan|inf|infinity)"
_DATE = r"\d{4}[-/]\d\d[-/]\d\d([ T]00:00(:00(\.0+)?)?)?"
_OTHER_DATE = r"\d{1,4}[-/. ](\d\d?|[A-Za-z]{3})[-/. ]\d{1,4}([ T].*)?"
_FORMATTED_NUMBER = r"[-−+(]?[$€£]?[-−]?\d[\d,.'\x{a0}\x{202f} ]*[%$€£)]?"


def looks_typed(field: str) -> bool:
    return bool(re.fullmatch(f"{_LOOSE_EXACT}{_EXPONENT}|{_DATE}|{_OTHER_DATE}", field.strip().replace(",", ".", 1)))


def _matching(values: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(values, f"^({pattern})$")


def _first_not(values: pa.Array, passed: pa.Array) -> str | None:
    failed = values.filter(pc.invert(passed))
    return str(failed[0].as_py()) if len(failed) else None


class TextColumn:
    """`wanted` is integer, decimal, double, text, date or date:FORMAT. Without it, the first that fits is taken."""

    def __init__(self, place: str, wanted: str | None, allows_decimal_comma: bool) -> None:
        self._place, self._allows_comma = place, allows_decimal_comma
        self._wanted, _, self._date_format = (wanted or "").partition(":")
        self._kinds = (
            {"exact", "double", "date"}
            if not wanted
            else {"exact" if self._wanted in ("integer", "decimal") else self._wanted} - {"text"}
        )
        self._whole_digits = self._places = 0
        self._marks: set[str] = set()
        self._may_be_thousands = True
        self._has_values = False
        self._null_words: set[str] = set()
        self._odd_value: str | None = None

    def _trimmed(self, array: pa.Array) -> pa.Array:
        trimmed = pc.utf8_trim_whitespace(array)
        return pc.if_else(pc.is_in(trimmed, pa.array(NULL_WORDS)), None, trimmed)

    def _as_number(self, values: pa.Array) -> pa.Array:
        return pc.utf8_ltrim(pc.replace_substring(values, ",", ".") if "," in self._marks else values, "+")

    def _as_date(self, values: pa.Array) -> pa.Array:
        """NULL where a value is no date. Arrow reads 30 February as a day in March, so each is checked in reverse."""
        form = self._date_format or "%Y-%m-%d"
        if not self._date_format:
            values = pc.if_else(
                _matching(values, _DATE), pc.replace_substring(pc.utf8_slice_codeunits(values, 0, 10), "/", "-"), None
            )
        times = pc.strptime(values, form, "s", error_is_null=True)
        written, given = (
            pc.ascii_lower(pc.replace_substring_regex(each, r"\b0+", "")) for each in (pc.strftime(times, form), values)
        )
        return pc.if_else(pc.and_(pc.equal(written, given), pc.greater_equal(pc.year(times), 1)), times, None).cast(
            pa.date32()
        )

    def _observe_numbers(self, values: pa.Array) -> dict[str, pa.Array]:
        for mark in ".," if self._allows_comma else ".":
            marked = values.filter(pc.match_substring(values, mark))
            if len(marked):
                self._marks.add(mark)
                self._may_be_thousands &= pc.all(_matching(marked, r"[-+]?[1-9]\d{0,2}[.,]\d{3}")).as_py()
        numbers = pc.replace_substring(values, ",", ".") if self._marks == {","} else values
        exact = _LOOSE_EXACT if self._wanted else _EXACT
        passed = {"exact": _matching(numbers, r"[-+]?\d+(\.0*)?" if self._wanted == "integer" else exact)}
        if pc.all(passed["exact"]).as_py():
            passed["double"] = passed["exact"]
            parts = pc.extract_regex(numbers, r"^[-+]?0*(?P<whole>\d*)\.?(?P<places>\d*)")
            self._whole_digits = max(self._whole_digits, longest_bytes(parts.field("whole")))
            self._places = max(self._places, longest_bytes(parts.field("places")))
        else:
            passed["double"] = _matching(numbers, exact + _EXPONENT)
        return passed

    def observe(self, array: pa.Array) -> None:
        if not self._kinds:
            return
        trimmed = self._trimmed(array)
        if trimmed.null_count > array.null_count:
            self._null_words.update(
                pc.unique(pc.utf8_trim_whitespace(array.filter(trimmed.is_null()).drop_null())).to_pylist()
            )
        values = trimmed.drop_null()
        if not len(values):
            return
        passed = self._observe_numbers(values) if self._kinds - {"date"} else {}
        if "date" in self._kinds:
            passed["date"] = self._as_date(values).is_valid()
        best = max(sorted(self._kinds), key=lambda kind: passed[kind].true_count)
        odd_value = _first_not(values, passed[best])
        if odd_value is not None and self._wanted:
            raise InputError(
                f"{self._place}: {odd_value[:40]!r} is not of type {self._wanted}; correct it, name it with "
                "--null, or change --type",
                option="--type",
            )
        nearly = (
            passed[best].true_count + _matching(values, f"{_OTHER_DATE}|{_FORMATTED_NUMBER}").true_count
            if odd_value
            else 0
        )
        if odd_value is not None and (self._has_values or 2 * nearly > len(values)):
            self._odd_value = odd_value
        self._kinds = {kind for kind in self._kinds if passed[kind].true_count == len(values)}
        self._has_values = True

    @property
    def arrow_type(self) -> pa.DataType:
        if not self._kinds or (not self._wanted and (not self._has_values or self._comma_is_ambiguous)):
            return pa.string()
        if "date" in self._kinds:
            return pa.date32()
        if "exact" in self._kinds and (self._wanted == "integer" or not (self._places or self._wanted)):
            return pa.decimal128(38, 0) if self._wanted or self._whole_digits <= 19 else pa.string()
        is_exact = self._wanted == "decimal" or (
            self._places <= _MOST_DECIMAL_PLACES and self._whole_digits + self._places <= 18
        )
        return pa.decimal128(38, min(self._places, 38)) if "exact" in self._kinds and is_exact else pa.float64()

    @property
    def _comma_is_ambiguous(self) -> bool:
        return self._marks == {".", ","} or (self._marks == {","} and self._may_be_thousands)

    def notices(self) -> list[Notice]:
        if self.arrow_type != pa.string():
            found = (
                [f"{', '.join(sorted(self._null_words - {''}))} was taken as NULL"] if self._null_words - {""} else []
            )
            if self._allows_comma and self._marks == {"."} and self._may_be_thousands and not self._wanted:
                found.append("its point was taken as a decimal point, though it may group thousands")
            rounded = "exact" in self._kinds and self._whole_digits > 15 - min(self._places, _MOST_DECIMAL_PLACES)
            if rounded and self.arrow_type == pa.float64() and not self._wanted:
                found.append("its numbers have too many digits for a decimal, so they were rounded to doubles")
        elif self._odd_value is not None:
            found = [
                f"it was kept as text, because {self._odd_value[:40]!r} is not a plain number or a date like "
                "2024-01-31 (see --type and --null)"
            ]
        elif self._kinds and self._has_values:
            cause = "its comma may group thousands" if self._comma_is_ambiguous else "its numbers have over 19 digits"
            found = [f"it was kept as text, because {cause} (see --type)"]
        else:
            found = []
        return [Notice("type-assumed", f"{self._place}: {notice}", "--type") for notice in found]

    def convert(self, array: pa.Array) -> pa.Array:
        if self.arrow_type == pa.string():
            return array
        if self.arrow_type == pa.date32():
            return self._as_date(self._trimmed(array))
        try:
            return self._as_number(self._trimmed(array)).cast(self.arrow_type)
        except pa.ArrowInvalid as error:
            raise InputError(f"{self._place}: {error}; choose another --type", option="--type") from None
