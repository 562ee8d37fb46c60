"""Text as HTML and as Plotly's labels, so that users' names stay text and stay short."""

import textwrap
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape, unescape

from ssdtwin.rendering.text import TextTable, printable

# Plotly reads tags, %{templates} and, in a notebook, $formulas$. It decodes these entities, but not &quot;.
_PLOTLY_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "{": "&#123;", "$": "&#36;", "\n": "?"})


@dataclass(frozen=True)
class TableLimits:
    rows: int
    columns: int
    characters: int


def _shortened(text: str, characters: int) -> str:
    """Paths and numbered names differ at their ends, so the middle goes."""
    return text if len(text) <= characters else f"{text[: characters // 2 - 1]}…{text[-(characters // 2) :]}"


def html_text(text: str, characters: int = 2000) -> str:
    return escape(printable(_shortened(text, characters).replace("\r\n", "\n").replace("\t", " ")))


def plot_text(text: str, characters: int = 48) -> str:
    """For any name from a user that goes into a plot: a title, a legend, a tick or a hover label."""
    return printable(_shortened(text, characters)).translate(_PLOTLY_ENTITIES)


def _width_in_letters(character: str) -> float:
    if character in "MWmw@%" or unicodedata.east_asian_width(character) in "WF":
        return 2
    return 1.3 if character.isupper() else 1


def wrapped(label: str, characters: int) -> str:
    """Breaks a label of a plot, which may hold `plot_text` and `<br>`, into lines as wide as that many letters."""
    lines = []
    for text in map(unescape, label.split("<br>")):
        width = round(characters * len(text) / sum(map(_width_in_letters, text))) if text else characters
        # A space stays at the end of its line, so that the label can still be copied and searched.
        pieces = textwrap.wrap(text, width, break_on_hyphens=False)
        lines += [piece + " " * (f"{piece} " in text) for piece in pieces]
    return "<br>".join(line.translate(_PLOTLY_ENTITIES) for line in lines)


def sentence(notice: str) -> str:
    """A notice that opens with a file's name, or the like, keeps its case."""
    return f"{notice[:1].upper() + notice[1:] if notice.partition(' ')[0].isalpha() else notice}."


def table_html(table: TextTable, limits: TableLimits, cell_style: str = "") -> str:
    def line(cells: Sequence[str], tag: str) -> str:
        start = f'<{tag} style="{cell_style}">' if cell_style else f"<{tag}>"
        shown = (f"{start}{html_text(cell, limits.characters)}</{tag}>" for cell in cells[: limits.columns])
        return f"<tr>{''.join(shown)}</tr>"

    sizes = (("rows", len(table.rows), limits.rows), ("columns", len(table.header), limits.columns))
    cuts = [f"{limit} of {size:,} {noun}" for noun, size, limit in sizes if size > limit]
    caption = f"<caption>The first {' and '.join(cuts)}</caption>" if cuts else ""
    header = line(table.header, "th") if table.header else ""
    return f"<table>{caption}{header}{''.join(line(row, 'td') for row in table.rows[: limits.rows])}</table>"
