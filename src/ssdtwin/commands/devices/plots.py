"""Models beside their drives' published figures, in a plot."""

from collections import defaultdict

import plotly.graph_objects as go

from ssdtwin import PublishedCheck
from ssdtwin.commands.devices.summary import figure_words
from ssdtwin.rendering.plots import COLOURS, GREY, new_row_figure

_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "x", "cross", "star")


def plots(result: PublishedCheck) -> list[go.Figure]:
    from ssdtwin.validation.compare.published import TOLERANCE

    devices = list(dict.fromkeys(check.device for check in result.figures))
    errors: dict[str, list[tuple[float, int]]] = defaultdict(list)
    for check in result.figures:
        errors[figure_words(check.figure)].append((100 * check.error, devices.index(check.device)))
    title, x_title = f"Error of the model, with ±{TOLERANCE:.0%} shaded", "Modelled against published (%)"
    if len(devices) == 1:
        figure = new_row_figure(title, x_title, list(errors))
        figure.add_bar(x=[each[0][0] for each in errors.values()], y=list(range(len(errors))), orientation="h")
    else:
        figure = new_row_figure(title, x_title, devices)
        for number, (name, points) in enumerate(errors.items()):
            x, y = zip(*points, strict=True)
            marker = {
                "color": COLOURS[number % len(COLOURS)],
                "symbol": _SYMBOLS[number // 2 % len(_SYMBOLS)],
                "size": 8,
            }
            figure.add_scatter(x=x, y=y, name=name, mode="markers", marker=marker)
        figure.update_layout(showlegend=True)
    reach = 110 * max([1.5 * TOLERANCE, *(abs(check.error) for check in result.figures)])
    figure.add_vrect(-100 * TOLERANCE, 100 * TOLERANCE, fillcolor=GREY, opacity=0.15, line_width=0, layer="below")
    return [figure.update_xaxes(range=[-reach, reach])] if devices else []
