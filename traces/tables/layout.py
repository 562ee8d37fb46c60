"""Recognising a table of requests from the start of its text."""

from dataclasses import dataclass
from typing import Any

from ssdtwin.traces.options import TraceOptions

TABLE_FORMATS: tuple[str, ...] = ()


@dataclass(frozen=True)
class Layout:
    """`native` is a `line_layout *`, which lives as long as this does. `notices` state what was assumed."""

    format: str
    native: Any
    notices: tuple[str, ...]


def layout_of(name: str, head: bytes, options: TraceOptions) -> Layout | None:
    """`head` is the start of the decoded text, whose last line may be cut. None if it is no table."""
    return None
