"""The sizes of the tables and columns that `load` added, in plots."""

import plotly.graph_objects as go

from ssdtwin import LoadedDatabase
from ssdtwin.common.units import MIB, format_size
from ssdtwin.rendering.plots import MOST_ROWS, new_row_figure


def plots(result: LoadedDatabase) -> list[go.Figure]:
    sizes = [(each.name, each.size_bytes) for each in result.tables]
    sizes += [(f"index on {each.table}.{each.column}", each.size_bytes) for each in result.indexes]
    charts: list[tuple[str, str, list[tuple[str, float, str]]]] = []
    if sizes[1:]:
        charts.append(
            ("Size of each table", "Size (MiB)", [(name, size / MIB, format_size(size)) for name, size in sizes])
        )
    if len(result.tables) == 1:
        widths = [(each.name, float(each.bits), each.encoding) for each in result.tables[0].columns]
        charts.append(("Stored width of each column", "Width (bits)", widths))
    figures = []
    for title, x_title, bars in charts:
        names, values, labels = zip(*sorted(bars, key=lambda bar: -bar[1])[:MOST_ROWS], strict=True)
        cut = f", the largest {MOST_ROWS} of {len(bars):,}" * (len(bars) > MOST_ROWS)
        figure = new_row_figure(title + cut, x_title, names)
        figures.append(figure.add_bar(y=list(range(len(names))), x=values, text=labels, orientation="h"))
    return figures
