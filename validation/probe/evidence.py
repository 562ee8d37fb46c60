"""What a probe saw, with reads of one size."""

from dataclasses import dataclass, field
from typing import NamedTuple


class NoPatternError(Exception):
    """Its message is the reason."""


class OffsetTime(NamedTuple):
    """The mean time of the reads on either side of an offset, and of reading twice from it."""

    offset_bytes: int
    neighbours_us: float
    same_place_us: float
    pairs: int


class StrideTime(NamedTuple):
    """The mean time of two reads that are a random multiple of a stride apart."""

    stride_chunks: int
    stride_bytes: int
    pair_us: float
    pairs: int


@dataclass
class Evidence:
    """It is filled in as the probe goes, so that one that gives up has something to show."""

    read_bytes: int
    same_place_us: float | None = None
    random_places_us: float | None = None
    same_domain_us: float | None = None
    next_domain_us: float | None = None
    period_chunks: int | None = None
    offsets: list[OffsetTime] = field(default_factory=list)
    strides: list[StrideTime] = field(default_factory=list)
