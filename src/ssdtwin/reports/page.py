"""One self-contained HTML page. Every piece of text is escaped here."""

from collections.abc import Sequence
from html import escape

import plotly.graph_objects as go
from plotly.offline import get_plotlyjs

from ssdtwin.reports.text import Summary, TextTable

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2530; max-width: 1200px; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1rem; font-weight: 600; color: #56616e; margin: 0; }
h2 { font-size: 1rem; margin: 0 0 .3rem; }
.finding { font-size: 1.4rem; line-height: 1.3; margin: .3rem 0 1.5rem; }
.grid { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(520px, 100%), 1fr)); gap: 1.2rem 2rem; }
.grid > * { min-width: 0; }
section { overflow-x: auto; }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; }
th, td { text-align: left; vertical-align: top; padding: .2rem .8rem .2rem 0; border-bottom: 1px solid #e3e7ec; }
table:has(th) td { white-space: pre; }
th { font-weight: 600; color: #56616e; }
.notices { background: #fff6e0; border-left: 4px solid #e69f00; padding: .6rem 1rem .6rem 2rem; margin: 1.2rem 0; }
.figures { margin-top: 1.5rem; }
pre { background: #f4f6f8; padding: .8rem; white-space: pre-wrap; }
"""


def _row(cells: Sequence[str], tag: str) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"


def _table(table: TextTable) -> str:
    header = _row(table.header, "th") if table.header else ""
    rows = "".join(_row(row, "td") for row in table.rows)
    return f"<section><h2>{escape(table.title or 'Key figures')}</h2><table>{header}{rows}</table></section>"


def render_page(summary: Summary, figures: Sequence[go.Figure], code: str = "") -> str:
    notices = "".join(f"<li>{escape(notice[:1].upper() + notice[1:])}.</li>" for notice in summary.notices)
    plots = "".join(
        figure.to_html(
            full_html=False, include_plotlyjs=False, div_id=f"figure-{number}", config={"displaylogo": False}
        )
        for number, figure in enumerate(figures)
    )
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{escape(summary.title)} · ssdtwin</title>
<style>{_STYLE}</style>
<script>{get_plotlyjs()}</script>
</head>
<body>
<h1>ssdtwin · {escape(summary.title)}</h1>
<p class="finding">{escape(summary.finding)}</p>
{f"<pre>{escape(code)}</pre>" if code else ""}
{f'<ul class="notices">{notices}</ul>' if notices else ""}
<div class="grid">{"".join(_table(table) for table in summary.tables)}</div>
<div class="grid figures">{plots}</div>
<script>window.dispatchEvent(new Event("resize"))</script>
</body>
</html>
"""
