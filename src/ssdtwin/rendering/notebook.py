"""Results in a notebook: a small view of each, and its plots by name."""

import re
from itertools import count
from typing import TYPE_CHECKING

from ssdtwin.common.display import Displayed
from ssdtwin.rendering.markup import TableLimits, html_text, sentence, table_html
from ssdtwin.rendering.results import plots_of, summarise
from ssdtwin.rendering.text import printable

if TYPE_CHECKING:
    from collections.abc import Sequence

    import plotly.graph_objects as go

    from ssdtwin.simulator.drivers.stepping import FlashPicture

_LIMITS = TableLimits(rows=20, columns=16, characters=160)
_MOST_TABLES = 4
_MOST_NOTICES = 10
# Styles are inline, so that none reaches the rest of the notebook, and set no colours, so that they suit its theme.
_CELL_STYLE = "text-align:left;padding:2px 12px 2px 4px"


def figures(result: Displayed) -> "dict[str, go.Figure]":
    """The Plotly figures of a result's report, in its order, by names such as `latency_distribution`."""
    from ssdtwin.rendering.finishing import finished

    named: dict[str, go.Figure] = {}
    for figure in plots_of(result):
        # What follows a comma or a colon in a title changes from run to run.
        words = (figure.layout.meta or {}).get("name") or re.split("[,:]", figure.layout.title.text or "plot")[0]
        name = "_".join(re.findall(r"[^\W_]+", words.lower().replace("'", "")))
        numbered = (f"{name}_{number}" for number in count(2))
        named[name if name not in named else next(each for each in numbered if each not in named)] = finished(figure)
    return named


def flash_animation(pictures: "Sequence[FlashPicture]", before: "FlashPicture | None" = None) -> "go.Figure":
    from ssdtwin.commands.stepped_drive import plots

    return plots.flash_animation(pictures, before)


def notebook_text(result: Displayed) -> str:
    return printable(summarise(result).finding)


def notebook_html(result: Displayed) -> str:
    summary = summarise(result).without_details()
    notices = "".join(f"<li>{html_text(sentence(notice))}</li>" for notice in summary.notices[:_MOST_NOTICES])
    if more := summary.notices[_MOST_NOTICES:]:
        notices += f"<li>And {len(more):,} more, in <code>notices</code>.</li>"
    tables = "".join(
        f"<div><strong>{html_text(table.title or 'Key metrics')}</strong>"
        f"{table_html(table, _LIMITS, _CELL_STYLE)}</div>"
        for table in summary.tables[:_MOST_TABLES]
    )
    rest = "<p><code>ssdtwin.write_report</code> shows the other tables.</p>" * bool(summary.tables[_MOST_TABLES:])
    # The classes keep MathJax from reading names between dollar signs.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p style="font-size:1.15em">{html_text(summary.finding)}</p>'
        + f"<ul>{notices}</ul>" * bool(notices)
        + f'<div style="display:flex;flex-wrap:wrap;gap:8px 32px;align-items:flex-start">{tables}</div>{rest}</div>'
    )
