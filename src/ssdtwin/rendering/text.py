"""A result in plain text, for the terminal and for reports."""

from collections.abc import Sequence
from typing import NamedTuple

UNKNOWN = "–"


class TextTable(NamedTuple):
    """One that `is_detail` is in every report, but in a terminal only if the user asks."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    is_detail: bool = False


class Summary(NamedTuple):
    """`headline` has the few metrics that open a report, each as a name and a value.

    `tables_before_plots` is for a report whose first tables are its point, however long they are.
    """

    title: str
    finding: str
    tables: Sequence[TextTable]
    notices: Sequence[str] = ()
    headline: Sequence[tuple[str, str]] = ()
    tables_before_plots: int | None = None

    def without_details(self) -> "Summary":
        return self._replace(tables=[table for table in self.tables if not table.is_detail])


def known_columns(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> TextTable:
    """A table without the columns in which every cell is `UNKNOWN`."""
    kept = [at for at in range(len(header)) if any(row[at] != UNKNOWN for row in rows)]
    return TextTable(title, [header[at] for at in kept], [[row[at] for at in kept] for row in rows])


def printable(text: str) -> str:
    """Users' text, without the control characters that would drive the terminal."""
    return "".join(character if character.isprintable() or character == "\n" else "?" for character in text)


def table_lines(table: TextTable) -> list[str]:
    cells = [[printable(cell) for cell in row] for row in ([table.header, *table.rows] if table.header else table.rows)]
    widths = [max(len(cell) for cell in column) for column in zip(*cells, strict=True)]
    return [
        "  " + "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in cells
    ]
