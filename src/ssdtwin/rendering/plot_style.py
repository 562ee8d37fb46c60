"""Plotly figures whose toolbar has nothing that leads to an outside service, wherever they are shown."""

from typing import Any

import plotly.graph_objects as go
import plotly.io as pio

# The palette of Okabe and Ito, which readers with any common colour blindness can tell apart.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
# The layout travels with a figure's copies and its JSON. But the logo, which is a link, goes only by the config.
LAYOUT = {"colorway": COLOURS, "modebar": {"remove": ["sendChartToCloud", "select2d", "lasso2d"]}}
_CONFIG = {"displaylogo": False, "showSendToCloud": False}


def _configured(options: dict[str, Any]) -> dict[str, Any]:
    return options | {"config": _CONFIG | (options.get("config") or {})}


class Plot(go.Figure):  # type: ignore[misc]
    """Plotly keeps no config in a figure, so each way to show one has to pass it."""

    def show(self, *arguments: Any, **options: Any) -> None:
        super().show(*arguments, **_configured(options))

    def to_html(self, **options: Any) -> str:
        return str(super().to_html(**_configured(options)))

    def write_html(self, file: Any, **options: Any) -> None:
        super().write_html(file, **_configured(options))

    def _repr_mimebundle_(self, *arguments: Any, **options: Any) -> Any:
        return super()._repr_mimebundle_(*arguments, **_configured(options))

    def _repr_html_(self) -> str:
        # Plotly's own would fetch its script from the web.
        return self.to_html(full_html=False)

    def _ipython_display_(self) -> None:
        if pio.renderers.render_on_display and pio.renderers.default:
            self.show()
        else:
            super()._ipython_display_()


def style_plots() -> None:
    """Give your own Plotly figures, from now on, the colours and toolbar of ssdtwin's, and linear axes that reach 0."""
    axis = {"rangemode": "tozero", "exponentformat": "none", "separatethousands": True}
    pio.templates["ssdtwin"] = go.layout.Template(layout=LAYOUT | {"xaxis": axis, "yaxis": axis})
    pio.templates.default = "plotly_white+ssdtwin"
    for renderer in (pio.renderers[name] for name in pio.renderers):
        if hasattr(renderer, "config"):
            renderer.config = _CONFIG | (renderer.config or {})
