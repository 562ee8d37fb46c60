"""How results show themselves in a notebook. The top package says who draws them, since that is a layer above."""

from collections.abc import Callable
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    import plotly.graph_objects as go


class Displayed:
    """A result with a summary and plots."""

    load_presenter: ClassVar[Callable[[], Any]]

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return asdict(self)  # type: ignore[call-overload,no-any-return]

    def plots(self) -> "dict[str, go.Figure]":
        """The Plotly figures of its report, by name."""
        return dict(Displayed.load_presenter().figures(self))

    def _repr_html_(self) -> str:
        return str(Displayed.load_presenter().notebook_html(self))

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        # A notebook also stores the plain form, and a dataclass's own can run to megabytes.
        return {"text/html": self._repr_html_(), "text/plain": Displayed.load_presenter().notebook_text(self)}
