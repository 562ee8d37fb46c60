"""The plots of garbage collection and wear."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import plotly.graph_objects as go

from ssdtwin.common.units import format_count
from ssdtwin.rendering.markup import plot_text
from ssdtwin.rendering.plots import COLOURS, GREY, line_style, new_figure

if TYPE_CHECKING:
    from ssdtwin import RunResult

_AMPLIFICATION = ("Write amplification over time", "Time (s)", "Flash bytes ÷ host bytes")


def _add_amplification_so_far(figure: go.Figure, result: "RunResult", name: str, number: int) -> None:
    steps = result.collection_timeline
    host_bytes = steps.host_bytes.cumsum()
    so_far = steps.programmed_bytes.cumsum() / host_bytes.where(host_bytes > 0)
    figure.add_scatter(x=steps.end_s, y=so_far, name=name, mode="lines", line=line_style(number))


def _amplification(result: "RunResult") -> go.Figure:
    figure, steps = new_figure(*_AMPLIFICATION), result.collection_timeline
    figure.add_scatter(
        x=(steps.start_s + steps.end_s) / 2,
        y=steps.write_amplification,
        name="in each step",
        mode="markers",
        marker={"size": 4, "color": GREY},
    )
    _add_amplification_so_far(figure, result, "since the start", 0)
    return figure


def _collection(result: "RunResult") -> go.Figure:
    figure = new_figure("Garbage collection over time", "Time (s)", "Share of all the dies' time (%)")
    steps = result.collection_timeline
    figure.add_bar(
        x=steps.start_s,
        y=100 * steps.gc_share,
        width=steps.end_s - steps.start_s,
        offset=0,
        hovertext=[f"{format_count(count, 'block')} erased" for count in steps.blocks_erased],
        marker={"color": COLOURS[1], "line_width": 0},
    )
    return figure


def _erases(result: "RunResult") -> go.Figure:
    figure = new_figure("Wear of the blocks", "Times erased", "Blocks")
    least, most, blocks = zip(*result.erase_rows, strict=True)
    figure.add_bar(
        x=[(low + high) / 2 for low, high, _ in result.erase_rows],
        y=blocks,
        customdata=[f"{low:,}" + f" to {high:,}" * (high > low) for low, high, _ in result.erase_rows],
        # The few most worn blocks matter most, and their bars can be too low to see.
        text=[f"{count:,}" for count in blocks] if len(blocks) <= 12 else None,
        hovertemplate="%{y:,} blocks, erased %{customdata} times<extra></extra>",
    )
    # These are a histogram's bins, and the amounts are its heights.
    return figure.update_xaxes(dtick=1 if most[-1] - least[0] < 12 else None, rangemode="normal")


def _was_amplified(result: "RunResult") -> bool:
    return bool(result.collection_rows) and result.write_amplification not in (None, 1)


def wear_plots(result: "RunResult") -> Iterator[go.Figure]:
    """Leaves out any plot that would be a flat line."""
    if _was_amplified(result):
        yield _amplification(result)
    if result.collection_rows and result.utilisation.get("gc"):
        yield _collection(result)
    if result.erase_rows:
        yield _erases(result)


def amplification_of_each(runs: Mapping[str, "RunResult"]) -> Iterator[go.Figure]:
    if any(map(_was_amplified, runs.values())):
        figure = new_figure("Write amplification since the start", *_AMPLIFICATION[1:])
        for number, (name, run) in enumerate(runs.items()):
            if run.collection_rows:
                _add_amplification_so_far(figure, run, plot_text(name), number)
        yield figure.update_layout(showlegend=True)
