"""The plots of a probe's evidence."""

import plotly.graph_objects as go

from ssdtwin import ProbeResult
from ssdtwin.common.units import KIB, format_size
from ssdtwin.rendering.plots import COLOURS, new_figure

_REPEATS_SHOWN = 6.5
_LEAST_POINTS_SHOWN = 32
_TIME_TITLE = "Mean time of the pair (µs)"


def _show_first_repeats(figure: go.Figure, period: float, step: float, end: float) -> None:
    """The rest is there for zooming out."""
    figure.update_xaxes(range=[0, min(max(_REPEATS_SHOWN * period, _LEAST_POINTS_SHOWN * step), end + step)])


def _by_offset(result: ProbeResult) -> go.Figure:
    offsets = result.offsets
    figure = new_figure("Reads by offset: neighbours end sooner across a chunk's boundary", "Offset (KiB)", _TIME_TITLE)
    offsets_kib = offsets.offset_bytes / KIB
    for name, times_us, colour in (
        ("one place, twice", offsets.same_place_us, COLOURS[4]),
        ("either side of the offset", offsets.neighbours_us, COLOURS[0]),
    ):
        figure.add_scatter(
            x=offsets_kib,
            y=times_us,
            name=name,
            mode="lines+markers",
            marker_size=4,
            line={"width": 1, "color": colour},
        )
    if result.chunk_size_bytes:
        _show_first_repeats(figure, result.chunk_size_bytes / KIB, offsets_kib.min(), offsets_kib.max())
    else:
        figure.update_layout(title_text="Reads by offset")
    return figure


def _by_stride(result: ProbeResult) -> go.Figure:
    strides = result.strides
    step_bytes = int(strides.stride_bytes.min())
    figure = new_figure("Reads by stride", f"Stride (steps of {format_size(step_bytes)})", _TIME_TITLE)
    figure.add_scatter(
        x=strides.stride_chunks,
        y=strides.pair_us,
        hovertext=[f"from {count:,} pairs" for count in strides.pairs],
        name="a multiple of the stride apart",
        mode="lines+markers",
        marker_size=4,
        line_width=1,
    )
    figure.add_scatter(
        x=[0, len(strides)],
        y=[result.evidence.same_place_us] * 2,
        name="one place, twice",
        mode="lines",
        line={"width": 1, "dash": "dash", "color": COLOURS[4]},
    )
    if period := result.evidence.period_chunks:
        peaks = strides[strides.stride_chunks % period == 0]
        figure.add_scatter(
            x=peaks.stride_chunks,
            y=peaks.pair_us,
            name=f"multiples of {period}",
            mode="markers",
            marker_color=COLOURS[1],
        )
        figure.update_layout(title_text="Reads by stride: they wait for each other where the pattern repeats")
        _show_first_repeats(figure, period, 1, len(strides))
    return figure


def plots(result: ProbeResult) -> list[go.Figure]:
    """A probe that ran out of time may not have reached either."""
    drawn = [(_by_offset, result.evidence.offsets), (_by_stride, result.evidence.strides)]
    return [plot(result).update_layout(showlegend=True) for plot, rows in drawn if rows]
