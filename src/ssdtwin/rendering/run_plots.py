"""The plots of any run on a drive."""

from collections.abc import Iterator, Mapping
from itertools import zip_longest
from typing import TYPE_CHECKING

import plotly.graph_objects as go

from ssdtwin.rendering.markup import plot_text
from ssdtwin.rendering.plots import (
    COLOURS,
    latency_parts,
    latency_tails,
    log_axis,
    new_figure,
    rounded,
    side_by_side,
    throughput_over_time,
)
from ssdtwin.rendering.run_tables import parts_by_group
from ssdtwin.rendering.wear_plots import wear_plots

if TYPE_CHECKING:
    from ssdtwin import RunResult
    from ssdtwin.simulator.emulator.results import LiveResult
    from ssdtwin.simulator.results.run import StreamResult

# A plot is about this many pixels wide.
_MOST_CHANNELS = 512
_MOST_DIES_ON_A_CHANNEL = 256
_MOST_CELLS_WITH_GAPS = 64
# Plotly shrinks a label to fit its cell. With more cells than this each way, "100%" is too small to read on a phone.
_MOST_CELLS_WITH_TEXT = 8


def _latency_over_time(result: "RunResult") -> go.Figure:
    figure = new_figure("Latency over time", "Time of completion (s)", "Latency (µs)")
    timeline = result.timeline[lambda steps: steps.max_latency_us > 0]
    for name, latency_us, colour in (
        ("max", timeline.max_latency_us, COLOURS[4]),
        ("mean", timeline.mean_latency_us, COLOURS[6]),
    ):
        figure.add_scatter(
            x=timeline.time_s, y=latency_us, name=name, mode="markers", marker={"size": 4, "color": colour}
        )
    return figure.update_yaxes(log_axis([timeline.mean_latency_us.min(), timeline.max_latency_us.max()]))


def _by_channel(result: "RunResult", title: str, y_title: str) -> tuple[go.Figure, list[str]]:
    channels = [item for item in result.resources if item.kind == "channel"]
    is_array = any(item.member for item in channels)
    title += f", on {_MOST_CHANNELS} of {len(channels):,} channels" * (len(channels) > _MOST_CHANNELS)
    figure = new_figure(title, "Member/channel" if is_array else "Channel", y_title).update_xaxes(type="category")
    names = [f"{item.member}/{item.channel}" if is_array else str(item.channel) for item in channels]
    return figure, names[:_MOST_CHANNELS]


def _busy_label(share: float | None) -> str:
    if share is None:
        return ""
    return "<1%" if 0 < share < 0.01 else f"{share:.0%}"


def _die_heat_map(result: "RunResult") -> go.Figure:
    rows = list(zip_longest(*result.die_utilisation[:_MOST_CHANNELS]))
    cut = f" (the first {_MOST_DIES_ON_A_CHANNEL} of {len(rows):,})" * (len(rows) > _MOST_DIES_ON_A_CHANNEL)
    figure, names = _by_channel(result, "How busy each die was", f"Die on the channel{cut}")
    rows = rows[:_MOST_DIES_ON_A_CHANNEL]
    figure.add_heatmap(
        x=names,
        y=list(range(len(rows))),
        z=[[None if share is None else float(f"{100 * share:.3g}") for share in row] for row in rows],
        zmin=0,
        zmax=max(100 * max(map(max, result.die_utilisation)), 0.01),
        colorscale="Cividis",
        colorbar={"title": "Busy (%)"},
        xgap=int(len(names) <= _MOST_CELLS_WITH_GAPS),
        ygap=int(len(rows) <= _MOST_CELLS_WITH_GAPS),
        hovertemplate="channel %{x}, die %{y}: busy %{z:.3g}% of the time<extra></extra>",
    )
    if max(len(names), len(rows)) <= _MOST_CELLS_WITH_TEXT:
        figure.update_traces(text=[list(map(_busy_label, row)) for row in rows], texttemplate="%{text}")
    return figure.update_layout(yaxis_type="category")


def _channel_bars(result: "RunResult") -> go.Figure:
    figure, names = _by_channel(result, "How busy each channel was", "Busy (%)")
    return figure.add_bar(x=names, y=rounded(100 * share for share in result.channel_utilisation[: len(names)]))


def _run_plots(result: "RunResult") -> Iterator[go.Figure]:
    if groups := parts_by_group(result):
        yield latency_parts(groups)
    if result.latency_us.max:
        yield latency_tails(result.histograms)
        yield _latency_over_time(result)
    if result.elapsed_s and (throughput := throughput_over_time({result.device: result})).data:
        yield throughput
    if result.die_utilisation:
        yield _die_heat_map(result)
    if any(result.channel_utilisation):
        yield _channel_bars(result)
    yield from wear_plots(result)


def run_plots(result: "RunResult") -> list[go.Figure]:
    return list(_run_plots(result))


def _latency_dots(streams: Mapping[str, "StreamResult"], noun: str) -> go.Figure:
    figure = new_figure(f"Mean and p99 latency of every {noun}", f"Place in the table of {noun}s", "Latency (µs)")
    for name, colour in (("p99", COLOURS[4]), ("mean", COLOURS[6])):
        figure.add_scatter(
            y=rounded(getattr(each.latency_us, name) for each in streams.values()),
            hovertext=[plot_text(each) for each in streams],
            name=name,
            mode="markers",
            marker_color=colour,
        )
    return figure


def stream_plots(streams: Mapping[str, "StreamResult"], noun: str) -> list[go.Figure]:
    """With more streams than colours, only the slowest get a line, and a plot of dots shows them all."""
    if len(streams) <= len(COLOURS):
        return side_by_side(streams, f"each {noun}", noun) if len(streams) > 1 else []
    slowest = sorted(streams, key=lambda name: -streams[name].latency_us.p99)[: len(COLOURS)]
    shown = {name: each for name, each in streams.items() if name in slowest}
    which = f"the {len(shown)} of {len(streams):,} {noun}s with the highest p99"
    return [*side_by_side(shown, which, noun), _latency_dots(streams, noun)]


def live_plots(result: "LiveResult") -> list[go.Figure]:
    """Those of any run, and how late its replies were."""
    late = latency_tails({"replies": result.lateness}, "How late the replies left, on the machine's clock")
    late.update_layout(xaxis_title="Lateness (µs)", yaxis_title="Replies at least this late (%)", showlegend=False)
    return [*run_plots(result), *([late] if late.data else [])] if result.requests else []
