"""A stepped drive's pages, as a picture and as an animation."""

from collections.abc import Sequence
from typing import Any

import plotly.graph_objects as go

from ssdtwin.commands.stepped_drive.summary import MARKS, block_names
from ssdtwin.rendering.finishing import finished
from ssdtwin.rendering.plots import COLOURS, GREY, new_figure
from ssdtwin.simulator.drivers.stepping import ERASED, STALE, FlashPicture, SteppedDrive

_COLOURS = {ERASED: "#F4F6F8", STALE: GREY, "valid": COLOURS[0], "just programmed": COLOURS[1]}
_FRAME_MS = 600
_CELL_PIXELS = 34
_MOST_BLOCKS_ALL_NUMBERED = 12


def _cells(picture: FlashPicture, before: FlashPicture) -> dict[str, Any]:
    """A column for each block, so that a drive is wider than it is tall."""

    def kind(held: int | str, was: int | str) -> int:
        return list(_COLOURS).index(held if isinstance(held, str) else "valid" if held == was else "just programmed")

    rows, old_rows = (list(zip(*each.blocks, strict=True)) for each in (picture, before))
    return {
        "type": "heatmap",
        "z": [list(map(kind, row, old)) for row, old in zip(rows, old_rows, strict=True)],
        "text": [["" if held == ERASED else MARKS.get(held, str(held)) for held in row] for row in rows],
    }


def _controls(count: int) -> dict[str, Any]:
    def show(frames: object, duration_ms: int) -> list[object]:
        timing = {"frame": {"duration": duration_ms, "redraw": True}, "transition": {"duration": 0}}
        return [frames, timing | {"mode": "immediate", "fromcurrent": True}]

    buttons = [("Play", show(None, _FRAME_MS)), ("Pause", show([None], 0))]
    steps = [{"label": str(number), "method": "animate", "args": show([str(number)], 0)} for number in range(count)]
    below = {"y": 0, "yanchor": "top", "xanchor": "left"}
    menu = {"type": "buttons", "direction": "left", "x": 0, "pad": {"t": 80}, "showactive": False}
    slider = {"x": 0, "len": 1, "pad": {"t": 118}, "currentvalue": {"visible": False}, "steps": steps}
    return {
        "updatemenus": [
            below | menu | {"buttons": [{"label": name, "method": "animate", "args": args} for name, args in buttons]}
        ],
        "sliders": [below | slider],
    }


def flash_animation(pictures: Sequence[FlashPicture], before: FlashPicture | None = None) -> go.Figure:
    """`before` is the picture that came before the first, and shows which of the first one's pages are new."""
    first, is_moving = pictures[0], len(pictures) > 1
    cells = list(map(_cells, pictures, [before or first, *pictures]))
    figure = new_figure(first.caption, "Erase block", "Page in the block", "animation" if is_moving else "flash")
    scale = [[at / (len(_COLOURS) - 1), colour] for at, colour in enumerate(_COLOURS.values())]
    style = {"zmin": 0, "zmax": len(_COLOURS) - 1, "colorscale": scale, "showscale": False, "ygap": 2}
    is_crowded = len(first.blocks) > _MOST_BLOCKS_ALL_NUMBERED
    # With no size, the text shrinks to fit its cell.
    style |= {"xgap": 1} if is_crowded else {"xgap": 4, "textfont": {"size": 13}}
    figure.add_trace(cells[0] | style | {"texttemplate": "%{text}", "hoverinfo": "skip"})
    for name, colour in _COLOURS.items():
        marker = {"symbol": "square", "size": 12, "color": colour, "line": {"width": 1, "color": GREY}}
        figure.add_scatter(x=[None], y=[None], mode="markers", name=name, marker=marker)
    names, pages = [name.replace(" (", "<br>(") for name in block_names(first)], len(first.blocks[0])
    bare = {"showgrid": False, "zeroline": False, "fixedrange": True}
    ticks = list(range(0, len(names), 4 if is_crowded else 1))
    labels = [names[at].partition("<br>")[0] if at % first.blocks_per_die else names[at] for at in ticks]
    figure.update_xaxes(tickvals=ticks, ticktext=labels, tickangle=0, range=[-0.5, len(names) - 0.5], **bare)
    figure.update_yaxes(dtick=1, range=[pages - 0.5, -0.5], **bare)
    bottom = 180 if is_moving else 60
    figure.update_layout(height=max(_CELL_PIXELS * pages, 160) + bottom, margin_b=bottom, legend_itemclick=False)
    if is_moving:
        figure.frames = [
            {"name": str(number), "data": [each], "traces": [0], "layout": {"title": {"text": picture.caption}}}
            for number, (each, picture) in enumerate(zip(cells, pictures, strict=True))
        ]
        figure.update_layout(_controls(len(pictures)))
    return finished(figure)


def plots(drive: SteppedDrive) -> list[go.Figure]:
    return [drive.picture(), *([drive.animation()] if drive.pictures[1:] else [])]
