"""A queueing estimate of flash: dies and channels as servers, behind the controller of `controller_queues.py`.

First it finds the work of one read and of one write: how many dies it reaches, and how long it holds each of them and
the channels. On a steady drive, a write's work includes its share of garbage collection (GC).

The highest rate is set by the tightest of four limits: all the dies, all the channels, the few dies that a sequential
stream reaches at once, and dies that stall while they collect a whole block. Below that rate, a request waits for the
rest of the operation that its die is doing and for those queued ahead of it, as in the Pollaczek–Khinchine formula.
Read priority and suspension take writes out of a read's wait. A request that spans several dies waits for the slowest.

The estimate only steers the search, and runs of the model correct it. So a constant that is called a shape factor below
need only give the right trend, and is not derived. Times are microseconds.
"""

from dataclasses import dataclass

import numpy as np

from ssdtwin.common.units import KIB
from ssdtwin.validation.calibrate import controller_queues
from ssdtwin.validation.calibrate.controller_queues import (
    RANDOM_ARRIVALS,
    TAIL_SHARE,
    Medium,
    idle_share,
    in_drive,
    log_normal_tail,
    saturation,
    wait_us,
)
from ssdtwin.validation.calibrate.evidence import Array, LoadArrays, Mask
from ssdtwin.validation.calibrate.space import Values

# The values of the choice "aged": which loads meet a drive that must collect garbage. The second means random writes.
NEVER_AGED, AGED_BY_WRITES, ALWAYS_AGED = 0, 1, 2
# The values of the choice "reads_first": a read waits its turn, passes queued writes, or also suspends a running one.
IN_ORDER, READS_FIRST, SUSPENDING = 0, 1, 2

# The next four are not fitted. The first is fixed in the model, and `flash_profile.py` writes the others.
# Reads up to this size take `timing.partial_read`.
PARTIAL_READ_BYTES = 4 * KIB
# Stopping a program or an erase for a read.
SUSPEND_US = 20.0
# The mapping units in a block, where GC is not paced and so stalls a die for a whole block.
UNPACED_BLOCK_UNITS = 256
# Erasing, as a share of the time of programming a block. Throughput cannot tell the two apart.
ERASE_SHARE = 0.02

# Greedy GC moves about 0.5 ÷ over-provisioning − 0.3 pages for each page written. For over-provisioning up to 0.5, that
# gives a write amplification within 1% of `greedy_write_amplification`, which has to be solved by iteration.
_MOVES_SLOPE, _MOVES_OFFSET = 0.5, 0.3
# Shape factor: the share of a random read's wait that remains when requests cover all the dies, and so move in step.
_IN_STEP_WAIT = 0.2
# Shape factor: the longest of n exponential waits is about 1 + ln n times one of them. The waits of one request's dies
# are not independent, so this scales the logarithm down.
_FORK_GROWTH = 0.6
# Shape factor: scales down the p99 of an exponential wait, since a closed loop bounds its queues.
_TAIL_FACTOR = 0.8
# Shape factor: at the p99, a write to a full cache waits for this many of the drive's programs to end.
_PROGRAMS_FOR_ROOM = 3
# Shape factor: divides the bound on the wait for a channel, where sensing hides most of the other dies' transfers.
_CHANNEL_OVERLAP = 3


@dataclass(frozen=True)
class _Work:
    """One request's work: `each_us` on each of `dies`, of which all but `own_share` is GC, and `channel_us` in all.

    One operation of a die takes `cell_us` to sense or program, and `transfer_us` on the channel. `lone_us` is the
    request's latency on an idle drive, apart from the host's link.
    """

    dies: Array
    each_us: Array
    channel_us: Array
    transfer_us: Array
    cell_us: Array
    lone_us: Array
    own_share: Array | float = 1


def _unit_bytes(values: Values) -> Array:
    return np.minimum(values["ftl.mapping_unit"], values["geometry.page_size"])


def _is_steady(values: Values, loads: LoadArrays) -> Mask:
    by_writes = (values["aged"] == AGED_BY_WRITES) & loads.random & (loads.read_share < 1)
    return np.asarray(loads.known_steady | (~loads.known_filled & (by_writes | (values["aged"] == ALWAYS_AGED))))


def _chunk_bytes(values: Values) -> Array:
    return np.maximum(values["striping.chunk_size"], values["geometry.page_size"])


def _read_work(values: Values, size_bytes: Array, scattered: Mask) -> _Work:
    byte_us, link_byte_us = values["channel.bandwidth"], values["host.bandwidth"]
    piece_bytes = np.minimum(size_bytes, np.where(scattered, _unit_bytes(values), values["geometry.page_size"]))
    dies = np.clip(size_bytes / _chunk_bytes(values), 1, values["dies"])
    rounds = size_bytes / piece_bytes / dies
    is_partial = (piece_bytes <= PARTIAL_READ_BYTES) & (values["timing.partial_read"] > 0)
    sense_us = np.where(
        is_partial, np.minimum(values["timing.partial_read"], values["timing.read"]), values["timing.read"]
    )
    senses = np.where(scattered, rounds, np.maximum(rounds / values["geometry.planes"], 1))
    transfer_us = rounds / senses * piece_bytes * byte_us
    each_us = senses * (sense_us + transfer_us)
    channels = np.minimum(dies, values["geometry.channels"])
    # The slowest of n dies is late by roughly √(ln n) standard deviations of its senses.
    slowest_us = values["timing.variation"] * sense_us * np.sqrt(senses * np.log(dies))
    whole_us = np.maximum(
        np.maximum(
            sense_us + transfer_us + size_bytes * link_byte_us,
            sense_us + size_bytes / channels * byte_us + channels * piece_bytes * link_byte_us,
        ),
        each_us + slowest_us + piece_bytes * link_byte_us,
    )
    return _Work(dies, each_us, size_bytes * byte_us, transfer_us, sense_us, whole_us - size_bytes * link_byte_us)


def _write_work(values: Values, loads: LoadArrays, steady: Mask) -> _Work:
    page_bytes, unit_bytes, byte_us = values["geometry.page_size"], _unit_bytes(values), values["channel.bandwidth"]
    cached, planes = values["cache_programs"] > 0, values["geometry.planes"]
    rewrites = (loads.size_bytes < unit_bytes) & (loads.random | ~cached)
    pages = np.maximum(loads.size_bytes, np.where(cached, rewrites * unit_bytes, page_bytes)) / page_bytes
    is_dynamic = values["ftl.placement"] > 0
    spread_bytes = np.where(is_dynamic, page_bytes * planes, _chunk_bytes(values))
    dies = np.clip(loads.size_bytes / spread_bytes, 1, values["dies"])
    # Without a cache, a program takes the pages that queued at its die during the one before.
    waiting = (1 - loads.read_share) * in_drive(values, loads) * pages / values["dies"]
    gang = np.where(cached, planes, np.clip(np.maximum(pages / dies, waiting / 2), 1, planes))
    transfer_us = gang * page_bytes * byte_us
    old_data_us = rewrites * (values["timing.read"] + (unit_bytes - loads.size_bytes) * byte_us)
    own_us = pages / gang / dies * (values["timing.program"] + transfer_us) + old_data_us
    moved = steady * pages * (_MOVES_SLOPE / values["ftl.overprovisioning"] - _MOVES_OFFSET)
    rows_read = np.minimum(moved * page_bytes / unit_bytes, moved + pages) / planes
    moving_us = (
        moved * (values["timing.program"] / planes + 2 * page_bytes * byte_us) + rows_read * values["timing.read"]
    )
    moving_us += steady * (moved + pages) * ERASE_SHARE * values["timing.program"] / planes
    channel_us = (pages + 2 * moved) * page_bytes * byte_us
    sharing_us = (np.maximum(dies / values["geometry.channels"], 1) - 1) * transfer_us
    each_us = own_us + moving_us / dies
    return _Work(
        dies,
        each_us,
        channel_us,
        transfer_us,
        values["timing.program"],
        ~cached * (own_us + sharing_us),
        own_us / each_us,
    )


def _stream_demand_us(values: Values, loads: LoadArrays, work: _Work, ahead_bytes: Array | float) -> Array:
    """Neighbouring requests share a die, so a stream keeps only as many busy as it reaches over."""
    reach_bytes = (loads.depth - 1) * loads.size_bytes + ahead_bytes
    dies_reached = loads.jobs * (work.dies + reach_bytes / _chunk_bytes(values))
    return ~loads.random * work.dies * work.each_us / dies_reached


def _stalls(values: Values, loads: LoadArrays, write: _Work, steady: Mask) -> tuple[Array, Array]:
    """A request's time, and the tail of a write, when writes pile up behind a die that moves a whole victim."""
    dies, writes, unit_bytes = values["dies"], 1 - loads.read_share, _unit_bytes(values)
    stalls = steady & (values["ftl.gc_paced"] == 0)
    requests = writes * in_drive(values, loads)
    units_each = np.maximum(loads.size_bytes / unit_bytes, 1)
    cached_units = (
        values["cache_programs"] * dies * values["geometry.planes"] * values["geometry.page_size"] / unit_bytes
    )
    freed_units = UNPACED_BLOCK_UNITS * write.own_share
    # The other dies go on until the queue has piled up, and some of them begin to collect meanwhile.
    collecting = 1 + (dies - 1) * np.where(
        values["ftl.placement"] > 0, 1, np.tanh((requests * units_each / write.dies + cached_units) / freed_units)
    )
    writing = np.clip(requests * write.dies + cached_units, 1, dies)
    work_us = write.dies * write.each_us
    # A smooth step: a stall enters the p99 once it catches more than that share of the writes.
    caught = (requests * units_each / freed_units / TAIL_SHARE) ** 3
    victim_us = work_us * (1 - write.own_share) / units_each * freed_units
    each_us = work_us * (write.own_share / writing + (1 - write.own_share) / collecting)
    return stalls * writes * each_us, stalls * victim_us * caught / (1 + caught)


def _medium(values: Values, loads: LoadArrays) -> Medium:
    reads, writes, size_bytes = loads.read_share, 1 - loads.read_share, loads.size_bytes
    all_dies, channels, policy = values["dies"], values["geometry.channels"], values["reads_first"]
    steady, cached = _is_steady(values, loads), values["cache_programs"] > 0
    ahead_bytes = ~loads.random * values["cache.read_ahead"]
    fetched_bytes = np.where(ahead_bytes, np.maximum(size_bytes, values["geometry.page_size"]), size_bytes)
    read, write = _read_work(values, fetched_bytes, steady), _write_work(values, loads, steady)
    fetches = reads * size_bytes / fetched_bytes
    read_us = read.lone_us * np.clip(1 - ahead_bytes / size_bytes, 0, 1)
    read_load_us, write_load_us = (
        fetches * read.dies * read.each_us / all_dies,
        writes * write.dies * write.each_us / all_dies,
    )
    channel_load_us = (fetches * read.channel_us + writes * write.channel_us) / channels
    is_pinned_to_dies = ~cached & (values["ftl.placement"] == 0)
    stream_us = np.maximum(
        fetches * _stream_demand_us(values, loads, read, ahead_bytes),
        writes * is_pinned_to_dies * _stream_demand_us(values, loads, write, 0),
    )
    stalling_us, stall_us = _stalls(values, loads, write, steady)
    demand_us = np.maximum(
        np.maximum(read_load_us + write_load_us, channel_load_us), np.maximum(stream_us, stalling_us)
    )

    admitted = in_drive(values, loads)
    others = (admitted - 1) / admitted
    # Streams fall into step with the striping, and meet only other jobs' requests.
    meets = np.where(loads.random, others, (1 - 1 / loads.jobs) / 2)
    writes_met = np.where(cached, 1, meets)
    program_us = write.cell_us + write.transfer_us
    blocking_us = np.where(cached, program_us, write.each_us)
    blocking_us = np.where(
        policy == SUSPENDING, np.minimum(blocking_us, 2 * SUSPEND_US + write.transfer_us), blocking_us
    )
    # The mean remainder of an operation that is under way, as a share of its mean length.
    spread = (1 + values["timing.variation"] ** 2) / 2
    read_seen_us, write_seen_us = read_load_us * meets, write_load_us * writes_met
    ahead_of_reads_us = read_seen_us + (policy == IN_ORDER) * is_pinned_to_dies * write_seen_us
    # Requests that cover most of the dies take turns in step, and waste little time.
    read_scatter, write_scatter = (1 - (work.dies - 0.5) / all_dies for work in (read, write))
    residual_us = spread * (
        read_seen_us * read.each_us * (_IN_STEP_WAIT + (1 - _IN_STEP_WAIT) * read_scatter) + write_seen_us * blocking_us
    )
    # A die waits at most for the others on its channel, which have to sense first.
    sharers = np.maximum(all_dies / channels - 1, 0)
    most_channel_wait_us = (sharers * read.transfer_us) ** 2 / np.hypot(
        sharers * read.transfer_us + read.cell_us, read.cell_us
    )
    most_channel_wait_us = np.maximum(
        sharers * read.transfer_us - read.cell_us, most_channel_wait_us / _CHANNEL_OVERLAP
    )
    read_fork, write_fork = (
        1 + _FORK_GROWTH * np.log(work.dies) * (1 - work.dies / all_dies) for work in (read, write)
    )
    write_fork = write_fork * is_pinned_to_dies

    def waits_us(rate: Array) -> tuple[Array, Array, Array]:
        channel_us = np.minimum(
            wait_us(rate * channel_load_us * meets, read.transfer_us, RANDOM_ARRIVALS), most_channel_wait_us
        )
        stretch = 1 + channel_us / read.each_us
        waiting_us = rate * residual_us * stretch
        return (
            channel_us,
            waiting_us / idle_share(rate * ahead_of_reads_us * stretch) * read_fork,
            waiting_us / idle_share(rate * (read_seen_us + write_seen_us)) * write_fork,
        )

    def times(rate: Array) -> tuple[Array, Array]:
        channel_us, read_wait_us, write_wait_us = waits_us(rate)
        return read_us + channel_us + read_wait_us, write.lone_us + write_wait_us

    def tails(rate: Array) -> tuple[Array, Array]:
        _, read_wait_us, write_wait_us = waits_us(rate)
        busy = np.clip(rate * (read_seen_us + write_seen_us), 1e-6, 1)
        # A share `busy` of requests wait, for an exponential time. So the p99 is ln(100 busy) ÷ busy times the mean.
        above_mean = np.maximum(_TAIL_FACTOR * np.log1p(100 * busy) / busy - 1, 0) * np.minimum(100 * busy, 1)
        blocked_us = blocking_us * np.maximum(1 - TAIL_SHARE / np.maximum(rate * write_seen_us * read.dies, 1e-6), 0)
        for_room_us = saturation(rate, demand_us) * program_us * np.minimum(_PROGRAMS_FOR_ROOM / all_dies, 1)
        tail = log_normal_tail(values["timing.variation"])
        read_tail_us = np.maximum(read_wait_us / read_fork * above_mean * read_scatter, blocked_us)
        return (
            np.hypot(read_tail_us, tail * read.cell_us),
            np.hypot(write_wait_us * above_mean * write_scatter, np.where(cached, for_room_us, tail * write.cell_us))
            + stall_us,
        )

    hidden = cached * np.where(policy == IN_ORDER, write_load_us / (read_load_us + write_load_us), writes > 0)
    return Medium(demand_us, np.asarray(hidden, float), _unit_bytes(values), times, tails)


def estimate(values: Values, loads: LoadArrays) -> Array:
    return controller_queues.estimate(values, loads, _medium(values, loads))
