"""Finding the delimiter and the header of a table in text.

If the reader knows the names of its columns, the line that names them best is the header, and gives the delimiter.
Otherwise the delimiter is the one that splits the most records alike.

No library does this for the files that people have: `csv.Sniffer` fails on titles, aligned columns and decimal commas,
and CleverCSV splits a single column at a stray comma or bar, and fails on a zero byte.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

SAMPLE_RECORDS = 100
_LINES_FOR_A_HEADER = 50
# These win a tie, in this order, because commas and spaces are also common inside fields.
_RARE_IN_FIELDS = {"\t": 3, ";": 2, "|": 1}


def split_line(line: str, delimiter: str) -> list[str]:
    """Without the empty cells at its end. A space stands for any run of blanks."""
    if delimiter == " ":
        cells = [each.strip('"') for each in re.findall(r'"[^"]*"|\S+', line)] if '"' in line else line.split()
    elif '"' in line:
        try:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        except csv.Error:
            cells = []
    else:
        cells = line.split(delimiter)
    cells = [each.strip() for each in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def records_of(text: str, delimiter: str) -> Iterator[tuple[list[str], int]]:
    """Each with the number of lines up to its end. A field over the limit of `csv` ends them."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
    with suppress(csv.Error):
        yield from ((record, reader.line_num) for record in reader)


def usual_width(records: Iterable[Sequence[str]]) -> tuple[int, int]:
    """The commonest number of fields, the larger on a tie, and how many records have it."""
    widths = Counter(len(record) for record in records if record)
    return max(widths.items(), key=lambda item: (item[1], item[0]), default=(0, 0))


def find_dialect(
    text: str, delimiters: Sequence[str], header_score: Callable[[str, str], int] | None = None, least_fields: int = 2
) -> tuple[str, int]:
    """The delimiter, and the header's line or 0. `header_score(line, delimiter)` is 0 for no header."""
    lines = text.split("\n")
    headers: list[tuple[int, str, int]] = []
    filled = ((number, line) for number, line in enumerate(lines, 1) if line.strip(" \t\r,;|-=+"))
    for number, line in islice(filled, _LINES_FOR_A_HEADER):
        scores = ((score, each, number) for each in delimiters if header_score and (score := header_score(line, each)))
        headers += islice(scores, 1)
    if headers:
        return max(headers, key=lambda header: header[0])[1:]

    def evenness(delimiter: str) -> tuple[int, int, int]:
        records = (record for record, _ in records_of(text, delimiter))
        records = (split_line(line, " ") for line in lines) if delimiter == " " else records
        width, count = usual_width(islice((each for each in records if each and each[0][:1] != "#"), SAMPLE_RECORDS))
        return (count, _RARE_IN_FIELDS.get(delimiter, 0), width) if width >= least_fields else (0, 0, 0)

    best = max(delimiters, key=evenness)
    first_line = re.split("[\r\n]", text.lstrip(), maxsplit=1)[0]
    return best if evenness(best)[0] else next((each for each in delimiters if each in first_line), ","), 0
