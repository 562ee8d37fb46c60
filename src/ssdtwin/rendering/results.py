"""Finding the summary and the plots of a result, in the folder of the command that makes it."""

from functools import cache
from typing import TYPE_CHECKING

from ssdtwin import commands
from ssdtwin.common.display import Displayed
from ssdtwin.common.errors import InputError
from ssdtwin.rendering.text import Summary

if TYPE_CHECKING:
    import plotly.graph_objects as go


@cache
def _folders_by_result() -> dict[str, str]:
    """By the name of the class, so that showing one kind of result does not import the others."""
    return {getattr(commands.package(folder), "RESULT", ""): folder for folder in commands.folders()}


def _folder_of(result: object) -> str:
    for kind in type(result).__mro__:
        if kind.__name__ in _folders_by_result():
            return _folders_by_result()[kind.__name__]
    raise InputError(
        f"a {type(result).__name__} has no report; give the result of a function of ssdtwin, and put several runs "
        "through compare"
    )


def summarise(result: Displayed) -> Summary:
    summary: Summary = commands.part_of(_folder_of(result), "summary").summary(result)
    return summary


def plots_of(result: Displayed) -> "list[go.Figure]":
    folder = _folder_of(result)
    return list(commands.part_of(folder, "plots").plots(result)) if commands.has_part(folder, "plots") else []
