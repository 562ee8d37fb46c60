"""One self-contained HTML page, of bounded size. All its text outside the plots is escaped here.

The page embeds Plotly's script, so that it opens offline. Tables have a budget of bytes, and plots get what is left of
`MAX_REPORT_BYTES`. A table or a plot that does not fit is left out whole, and a notice on the page counts them.
"""

from collections.abc import Iterable, Iterator, Sequence
from html import escape
from itertools import takewhile

import plotly.graph_objects as go
from plotly.offline import get_plotlyjs

from ssdtwin.common.units import format_count
from ssdtwin.rendering.finishing import finished
from ssdtwin.rendering.markup import TableLimits, html_text, sentence, table_html
from ssdtwin.rendering.text import Summary, TextTable

MAX_REPORT_BYTES = 10_000_000

_LIMITS = TableLimits(rows=200, columns=40, characters=500)
_MOST_NOTICES = 50
_MOST_PLOTS = 60
_LONGEST_CODE = 20_000
_TABLES_BYTES = 1_000_000
_FRAME_BYTES = 20_000
_TABLES_BEFORE_PLOTS = 2
_ROWS_BEFORE_PLOTS = 16
_NARROW_CHARACTERS = 66

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2530; max-width: 1200px; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1rem; font-weight: 600; color: #56616e; margin: 0; }
h2 { font-size: 1rem; margin: 0 0 .3rem; }
.finding { font-size: 1.4rem; line-height: 1.3; margin: .3rem 0 1.2rem; overflow-wrap: anywhere; }
.headline { display: flex; flex-wrap: wrap; gap: .6rem; margin: 0 0 1.2rem; }
.headline div { flex: 1 1 auto; max-width: 18rem; background: #f4f6f8; padding: .5rem .9rem; border-radius: 4px; }
.headline dt { font-size: .85rem; color: #56616e; }
.headline dd { font-size: 1.3rem; font-weight: 600; margin: 0; }
.grid { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(520px, 100%), 1fr)); gap: 1.2rem 2rem; }
.grid { grid-auto-flow: dense; margin-bottom: 1.5rem; }
.grid > * { min-width: 0; }
.wide { grid-column: 1 / -1; }
section { overflow-x: auto; }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; }
th, td { text-align: left; vertical-align: top; padding: .2rem .8rem .2rem 0; border-bottom: 1px solid #e3e7ec; }
table:has(th) td { white-space: pre; }
table:not(:has(th)) td:first-child { white-space: nowrap; width: 1%; padding-right: 1.5rem; }
table:not(:has(th)) td + td { overflow-wrap: anywhere; }
th { font-weight: 600; color: #56616e; }
caption { caption-side: bottom; text-align: left; color: #56616e; }
.notices { background: #fff6e0; border-left: 4px solid #e69f00; padding: .6rem 1rem .6rem 2rem; margin: 1.2rem 0; }
pre { background: #f4f6f8; padding: .8rem; white-space: pre-wrap; margin: 0 0 1.2rem; }
"""


def _is_wide(table: TextTable) -> bool:
    """Whether a table needs the full width. Only one with a header does, since its cells do not wrap."""
    columns = zip(table.header, *table.rows[: _LIMITS.rows], strict=False)
    return sum(max(map(len, column)) + 1 for column in columns) > _NARROW_CHARACTERS and bool(table.header)


def _leading(summary: Summary) -> list[TextTable]:
    """The tables that come before the plots."""
    if summary.tables_before_plots is not None:
        return list(summary.tables[: summary.tables_before_plots])
    first = summary.tables[:_TABLES_BEFORE_PLOTS]
    return list(takewhile(lambda table: len(table.rows) <= _ROWS_BEFORE_PLOTS, first))


def _sections(summary: Summary) -> Iterator[str]:
    untitled = "Overview" if summary.headline else "Key metrics"
    # A narrow table above a wide one would leave half a row empty.
    opens_wide = any(map(_is_wide, _leading(summary)))
    for number, table in enumerate(summary.tables):
        is_wide = opens_wide if number < len(_leading(summary)) else _is_wide(table)
        start = '<section class="wide">' if is_wide else "<section>"
        yield f"{start}<h2>{html_text(table.title or untitled)}</h2>{table_html(table, _LIMITS)}</section>"


def _plots(figures: Sequence[go.Figure]) -> Iterator[str]:
    for number, figure in enumerate(figures[:_MOST_PLOTS]):
        yield finished(figure).to_html(
            full_html=False, include_plotlyjs=False, auto_play=False, div_id=f"figure-{number}"
        )


def _size_bytes(*pieces: str) -> int:
    return sum(len(piece.encode(errors="replace")) for piece in pieces)


def _those_that_fit(pieces: Iterable[str], room_bytes: int) -> list[str]:
    kept = []
    for piece in pieces:
        if (size_bytes := _size_bytes(piece)) <= room_bytes:
            kept.append(piece)
            room_bytes -= size_bytes
    return kept


def _opening(summary: Summary) -> str:
    tiles = "".join(
        f"<div><dt>{html_text(name)}</dt><dd>{html_text(value)}</dd></div>" for name, value in summary.headline
    )
    return (
        f'<h1>ssdtwin · {escape(summary.title)}</h1>\n<p class="finding">{html_text(summary.finding)}</p>\n'
        + f'<dl class="headline">{tiles}</dl>' * bool(tiles)
    )


def render_page(summary: Summary, figures: Sequence[go.Figure], code: str = "") -> str:
    """The finding and the key metrics, the first tables, the plots, and then the other tables."""
    script, opening, leading = get_plotlyjs(), _opening(summary), len(_leading(summary))
    listing = f"<pre>{html_text(code, _LONGEST_CODE)}</pre>" if code else ""
    notices = [f"<li>{html_text(sentence(notice))}</li>" for notice in summary.notices[:_MOST_NOTICES]]
    tables = _those_that_fit(_sections(summary), _TABLES_BYTES)
    used_bytes = _FRAME_BYTES + _size_bytes(script, opening, listing, *notices, *tables)
    plots = _those_that_fit(_plots(figures), MAX_REPORT_BYTES - used_bytes)
    parts = (("notice", summary.notices, notices), ("table", summary.tables, tables), ("plot", figures, plots))
    if missing := [format_count(len(given) - len(kept), noun) for noun, given, kept in parts if given[len(kept) :]]:
        notices.append(f"<li>To keep it small, this page leaves out {' and '.join(missing)}.</li>")
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{escape(summary.title)} · ssdtwin</title>
<style>{_STYLE}</style>
<script>{script}</script>
</head>
<body>
{opening}
{f'<ul class="notices">{"".join(notices)}</ul>' if notices else ""}
{listing}
<div class="grid">{"".join(tables[:leading])}</div>
<div class="grid figures">{"".join(plots)}</div>
<div class="grid">{"".join(tables[leading:])}</div>
<script>window.dispatchEvent(new Event("resize"))</script>
</body>
</html>
"""
