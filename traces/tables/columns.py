"""How to read the columns of any table: their roles, their words and numbers, and their units."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import compress
from typing import NamedTuple

from ssdtwin.common.errors import option_error
from ssdtwin.common.notices import Notice
from ssdtwin.common.units import NS_PER_S, SECTOR_BYTES
from ssdtwin.traces.options import TraceOptions
from ssdtwin.traces.tables.numbers import Punctuation, punctuation_of
from ssdtwin.traces.tables.operations import given_words, is_scsi, is_transfer, refuse_half_known, scsi_words
from ssdtwin.traces.tables.range_units import ANY_TABLE, counts_from_zero, range_units, ranges_in
from ssdtwin.traces.tables.roles import (
    UNITS_BY_ROLE,
    Sampler,
    find_places,
    guess_notices,
    plain_name,
    stated_unit,
    wanted_columns,
)
from ssdtwin.traces.tables.units import (
    Units,
    choose_units,
    could_be_a_date,
    has_clocks,
    mean_gap,
    numbers_in,
    shares_time_unit,
)

_SAMPLE_ROWS = 2000
_COUNTS_BLOCKS = re.compile(r"lba|lbn|sector|blkno|blockno|blocks?$")


class Columns(NamedTuple):
    """`places` are by role, and counted from 0."""

    places: dict[str, int]
    units: Units
    notices: tuple[Notice, ...]
    op_words: Mapping[str, str]
    punctuation: Punctuation
    time_is_completion: bool


def _op_words(table: str, sample: Sampler, places: Mapping[str, int], wanted: Mapping[str, str]) -> Mapping[str, str]:
    if "op" not in places:
        return {}
    words = given_words(wanted) or scsi_words(sample(places["op"]))
    if wanted and not words and "action" not in places:
        refuse_half_known(table, sample(places["op"]), sample(places["size"]))
    return words


def _moves_data(sample: Sampler, places: Mapping[str, int], op_words: Mapping[str, str]) -> list[bool]:
    """For each row of the sample. Only reads and writes are evidence of units, if there are any."""
    words = sample(places.get("op", places["size"]))[:_SAMPLE_ROWS]
    moving = {word for word in set(words) if "op" in places and is_transfer(word, op_words)}
    return [word in moving or not moving for word in words]


def _scsi_time_unit(times: Sequence[str]) -> dict[str, int]:
    """VMware's vscsiStats counts microseconds, which libCacheSim's copies of its traces cut to seconds."""
    numbers = numbers_in(times)
    if not numbers or any(each % 1 for each in numbers) or numbers[0] >= 10**14 or could_be_a_date(numbers[0]):
        return {}
    return {"time": NS_PER_S if numbers[1:] and mean_gap(numbers) < 1 else 10**3}


def _time_notices(places: Mapping[str, int], is_completion: bool, lost_latency: bool) -> Iterator[Notice]:
    if lost_latency:
        text = "the latencies were left out, since nothing tells their unit (--latency-unit does)"
        yield Notice("latencies-left-out", text, "--latency-unit")
    if "time" not in places:
        text = "no column was taken for the time, so all requests have time 0 (--columns time=COLUMN names one)"
        yield Notice("no-time-column", text, "--columns")
    if is_completion and "latency" not in places:
        yield Notice(
            "completions-used", "the table has no issue times or latencies, so completions were used: times are late"
        )


def choose_columns(
    table: str,
    names: Sequence[str],
    sample: Sampler,
    options: TraceOptions,
    typed_unit: Callable[[int], int | None],
    separator: str = ",",
) -> Columns:
    """A table without a header has blank `names`. `typed_unit` is the unit of time that a column's type fixes."""
    wanted = wanted_columns(options)
    places = find_places(table, names, sample, wanted)
    op_words = _op_words(table, sample, places, wanted)
    stated = {
        role: unit
        for role, place in places.items()
        if role in UNITS_BY_ROLE and (unit := typed_unit(place) or stated_unit(role, names[place]))
    }
    if (
        "time" in places
        and "completion" in places
        and stated.pop("completion", stated.get("time")) != stated.get("time")
    ):
        if "completion" in wanted:
            raise option_error("--columns", "the completions have another unit than the times; name a latency instead")
        del places["completion"]
    guesses = tuple(guess_notices(names, places, wanted))
    is_completion = "time" not in places and "completion" in places
    if is_completion:
        places["time"] = places.pop("completion")
        stated |= {"time": stated.pop("completion")} if "completion" in stated else {}
    moves_data = _moves_data(sample, places, op_words)
    texts = {role: list(compress(sample(place), moves_data)) for role, place in places.items() if role in UNITS_BY_ROLE}
    spans = [each for role in ("time", "completion", "latency") for each in texts.get(role, ())]
    punctuation = punctuation_of(table, separator, [*texts["offset"], *texts["size"]], spans)
    samples = {role: list(map(punctuation.plain, each)) for role, each in texts.items() if role != "completion"}
    if "latency" in samples and "latency" not in stated and options.latency_unit is None:
        if has_clocks(samples["latency"]):
            stated["latency"] = NS_PER_S
        elif (
            "time" not in places
            or typed_unit(places["time"])
            or not shares_time_unit(samples["time"], samples["latency"])
        ):
            del samples["latency"], places["latency"]
    in_blocks = (role for role in ("offset", "size") if _COUNTS_BLOCKS.search(plain_name(names[places[role]])))
    ranges = ranges_in(samples["offset"], samples["size"])
    is_from_zero = counts_from_zero(ranges) and stated.get("size") is None
    ranges = [(offset, size + is_from_zero) for offset, size in ranges]
    of_ranges = partial(range_units, table, ranges, ANY_TABLE, dict.fromkeys(in_blocks, SECTOR_BYTES))
    is_vscsi = is_scsi(op_words) and plain_name(names[places["offset"]]) == "lbn"
    usual = _scsi_time_unit(samples.get("time", ())) if is_vscsi else {}
    units, assumed = choose_units(table, samples, stated, usual, options, of_ranges)
    if is_from_zero and units.size_bytes > 1:
        units = units._replace(sizes_are_from_zero=True)
        assumed += (
            Notice("sizes-from-zero", "sizes were taken to count from 0, as in NVMe's commands, so 7 is 8 blocks"),
        )
    notices = (*guesses, *assumed, *_time_notices(places, is_completion, "latency" in texts.keys() - places.keys()))
    return Columns(places, units, notices, op_words, punctuation, is_completion)
