"""Which of the point and the comma is a table's decimal mark, and which separates its thousands."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ssdtwin.common.errors import InputError

_OTHER = {".": ",", ",": "."}
_ONE_GROUP = re.compile(r"[1-9]\d{0,2}([.,])\d{3}", re.ASCII)
_MARKED = re.compile(r"[-+]?(?:\d[\d\s'\u2019_.,]*)?[.,]\d+(?:[eE][-+]?\d+)?")
_SPACED = re.compile(r"[1-9]\d{0,2}(?:[\s'\u2019_\udca0]\d{3})+(?:[.,]\d*)?")


class Punctuation(NamedTuple):
    """A table whose `group` is empty has no point or comma between thousands."""

    point: str = "."
    group: str = ""

    def plain(self, text: str) -> str:
        """A number without its thousands' separators, and with a point. Other text stays as it is."""
        if text.isdigit():
            return text
        if _SPACED.fullmatch(text):
            text = re.sub(r"[^\d.,]", "", text)
        if self.group and re.fullmatch(rf"[1-9]\d{{0,2}}(?:[{self.group}]\d{{3}})+(?:[{self.point}]\d*)?", text):
            text = text.replace(self.group, "")
        return text.replace(",", ".") if self.point == "," and _MARKED.fullmatch(text) else text


def _decimal_mark(text: str, is_count: bool) -> str | None:
    """The mark that this number shows to be the decimal one. A count has no fraction."""
    if text.isdigit() or not _MARKED.fullmatch(text):
        return None
    if one := _ONE_GROUP.fullmatch(text):
        return _OTHER[one[1]] if is_count and not text.endswith("000") else None
    marks = re.findall("[.,]", text)
    return _OTHER[marks[-1]] if marks.count(marks[-1]) > 1 else str(marks[-1])


def punctuation_of(table: str, separator: str, counts: Sequence[str], spans: Sequence[str]) -> Punctuation:
    """From a sample of the offsets and sizes, and of the times and latencies."""
    shown = {_decimal_mark(each, False) for each in (*counts, *spans)} - {None}
    by_counts = {_decimal_mark(each, True) for each in counts} - {None}
    # Those who put points between thousands do not put commas between cells, so 4.096 is then no count.
    shown = shown or by_counts - ({","} if separator == "," else set())
    if shown == {","}:
        return Punctuation(",", ".")
    if shown == {"."}:
        return Punctuation(".", ",")
    if shown or separator == ";":
        return Punctuation(",")
    if doubtful := next((each for each in spans if "," in each and _ONE_GROUP.fullmatch(each)), None):
        raise InputError(
            f"{table}: the comma in {doubtful} could be a decimal mark or could separate thousands; save the table "
            "with a decimal point and no separators"
        )
    return Punctuation(".", ",")
