"""The plots of a trace's workload."""

import math
from collections.abc import Iterator, Mapping
from itertools import accumulate

import plotly.graph_objects as go

from ssdtwin import TraceWorkload
from ssdtwin.common.latency import NS_PER_US, Distribution
from ssdtwin.common.units import GIB, KIB, MIB, format_size, format_time
from ssdtwin.rendering.markup import plot_text
from ssdtwin.rendering.plots import OP_COLOURS, latency_tails, log_axis, new_figure, rounded

_PLOTTED_DEVICES = 4
_MOST_DEPTH_BARS = 64


def _offsets(info: TraceWorkload) -> Iterator[go.Figure]:
    """A plot for each of the busiest devices, since each has its own addresses."""
    sample = info.offset_sample
    x_title, x_column = ("Time (s)", "time_s") if info.arrivals else ("Request", "request")
    for rank, device in enumerate(info.by_device[:_PLOTTED_DEVICES], 1):
        requests = sample[sample.device == device.device]
        if requests.empty:
            continue
        title = "Offset over time" if info.arrivals else "Offset of each request"
        if info.by_device[1:]:
            title += f" on device {plot_text(device.device)} ({rank} of {len(info.by_device):,})"
        if info.detail.sample_one_in > 1:
            title += f", 1 request in {info.detail.sample_one_in:,}"
        unit, unit_bytes = ("GiB", GIB) if device.end_bytes >= GIB else ("MiB", MIB)
        figure = new_figure(title, x_title, f"Offset ({unit})", "offsets")
        marker = {"size": 3, "opacity": 0.6} if len(requests) > 200 else {"size": 6}
        for op, each in requests.groupby("op"):
            figure.add_scatter(
                x=each[x_column], y=each.offset_bytes / unit_bytes, name=op, mode="markers", marker=marker
            )
        yield figure.update_layout(legend_itemsizing="constant")


def _cumulative(title: str, x_title: str, distributions: Mapping[str, Distribution], unit: float = 1) -> go.Figure:
    figure = new_figure(title, x_title, "Share up to this value (%)")
    for name, distribution in distributions.items():
        values, counts = zip(*distribution.points(), strict=True)
        total = distribution.count
        points = [(value / unit, 100 * count / total) for value, count in zip(values, accumulate(counts), strict=True)]
        # A logarithmic axis has no place for 0, so the line starts at the share that is 0.
        points = [(points[0][0], 0), *points] if values[0] else [(points[1][0], points[0][1]), *points[1:]]
        x, y = zip(*points, strict=True)
        figure.add_scatter(x=rounded(x), y=rounded(y), name=name, mode="lines", line_shape="hv")
    axis = log_axis([line.x[end] for line in figure.data for end in (0, -1)])
    return figure.update_xaxes(axis).update_yaxes(range=[0, 102])


def _of_bytes(title: str, x_title: str, distributions: Mapping[str, Distribution]) -> go.Figure:
    sizes_bytes = [value for each in distributions.values() for value, _ in each.points()]
    lowest, highest = int(min(sizes_bytes)).bit_length() - 1, int(max(sizes_bytes)).bit_length()
    ticks = [2**power for power in range(lowest, highest + 1, 1 + (highest - lowest) // 8)]
    figure = _cumulative(title, x_title, distributions, KIB)
    for line in figure.data:
        line.hovertext = [format_size(size_kib * KIB) for size_kib in line.x]
        line.hovertemplate = f"{line.name}: %{{y:.1f}}% up to %{{hovertext}}<extra></extra>"
    figure.update_xaxes(range=[math.log10(min(sizes_bytes) / 1.5 / KIB), math.log10(max(sizes_bytes) * 1.5 / KIB)])
    return figure.update_xaxes(tickvals=[tick / KIB for tick in ticks], ticktext=[format_size(tick) for tick in ticks])


def _over_time(info: TraceWorkload) -> Iterator[go.Figure]:
    timeline = info.timeline
    steps = f"in steps of {format_time(timeline.time_s[1])}"
    line = {"x": timeline.time_s, "mode": "lines", "line": {"width": 1, "shape": "hv"}}
    figure = new_figure(f"Requests over time, {steps}", "Time (s)", "Rate (IOPS)")
    yield figure.add_scatter(y=timeline.iops, name="requests", **line)
    if info.bytes_read or info.bytes_written:
        figure = new_figure(f"Throughput over time, {steps}", "Time (s)", "Throughput (MB/s)")
        for op, bytes_per_s in (("read", timeline.read_bytes_per_s), ("write", timeline.write_bytes_per_s)):
            if bytes_per_s.any():
                figure.add_scatter(y=bytes_per_s / 1e6, name=op, **line)
        yield figure
    if info.depth:
        figure = new_figure(f"Greatest depth at issue, {steps}", "Time (s)", "Requests in flight")
        figure.add_scatter(x=timeline.time_s, y=timeline.max_depth.astype(float), mode="markers", marker_size=4)
        yield figure


def _distributions(info: TraceWorkload) -> Iterator[go.Figure]:
    detail = info.detail
    if detail.sizes_bytes:
        yield _of_bytes("Sizes", "Size", detail.sizes_bytes)
    if detail.seeks_bytes.bins:
        yield _of_bytes("Seeks", "Distance from the end of the device's last transfer", {"seeks": detail.seeks_bytes})
    if info.arrivals and info.arrivals.gap_variation is not None:
        yield _cumulative("Gaps between requests", "Gap (µs)", {"gaps": detail.gaps_ns}, NS_PER_US)
    if info.depth and info.depth.at_issue.max > _MOST_DEPTH_BARS:
        yield _cumulative("Depth at issue", "Requests in flight", {"depth": detail.depths})
    elif info.depth:
        depths, counts = zip(*detail.depths.points(), strict=True)
        figure = new_figure("Depth at issue", "Requests in flight", "Share of the timed requests (%)")
        figure.add_bar(x=depths, y=[100 * count / info.timed_requests for count in counts])
        yield figure.update_xaxes(dtick=1 if depths[-1] <= 16 else None)
    if info.latency_us and info.latency_us.max:
        yield latency_tails(detail.latencies, "Measured latency").update_traces(hovertext="measured")


def plots(info: TraceWorkload) -> list[go.Figure]:
    all_plots = [*_offsets(info), *(_over_time(info) if info.arrivals else ()), *_distributions(info)]
    for figure in all_plots:
        for series in figure.data:
            if colour := OP_COLOURS.get(series.name):
                series.update(marker_color=colour, line_color=colour)
                figure.update_layout(showlegend=True)
    return all_plots
