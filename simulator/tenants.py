"""What the loads that share a drive cost it, and what they cost each other.

A tenant's slowdown compares the run with another in which the other tenants are absent. That one starts from the very
same drive, with the others' data on it, and the tenant keeps its addresses, queue, handles and random numbers.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from ssdtwin.common.notices import Notice
from ssdtwin.common.units import format_count
from ssdtwin.simulator.results.namespace_service import Service, Slowdown, namespace_services
from ssdtwin.simulator.results.placement import DataCost, NamespaceResult
from ssdtwin.simulator.results.run import RunResult, StreamResult

if TYPE_CHECKING:
    import pandas as pd

ResultT = TypeVar("ResultT", bound=RunResult)
ServedT = TypeVar("ServedT", StreamResult, NamespaceResult)
Present = frozenset[int]
"""The places of the senders that take part in a run."""

_MOSTLY_SHARED = 0.9
_NOTABLE_EXCESS = 1.05


class Sender(NamedTuple):
    """A trace, a job or a flow. `row` is the place of its results, and it has `handles` only if it writes.

    Senders with different values of `starts_after` may have others' turns between theirs.
    """

    row: int | None
    namespaces: frozenset[int]
    handles: frozenset[int]
    is_closed_loop: bool
    starts_after: tuple[int, ...] = ()


@dataclass(frozen=True)
class AloneRun:
    """`statistics` are those of the whole run, and `rows` has what each row's senders got."""

    statistics: Any
    rows: Mapping[int, Service] = field(default_factory=dict)


def own_handles(needs_one: Sequence[bool], handle_count: int, first_free: int = 0) -> list[int]:
    """The tenants that need one take the free handles in turn. If none is free, they have the default."""
    free, turns = range(first_free, handle_count) or range(1), iter(range(len(needs_one)))
    return [free[next(turns) % len(free)] if needs else 0 for needs in needs_one]


def handle_notices(needs_one: Sequence[bool], handle_count: int, first_free: int = 0) -> Iterator[Notice]:
    wanted = first_free + sum(needs_one)
    if 1 < handle_count < wanted and any(needs_one):
        yield Notice(
            "handles-shared",
            f"the tenants that write need {wanted} placement handles and the drive has {handle_count}, so some shared "
            f"one; --set ftl.streams={wanted} gives each its own",
            "ftl.streams",
        )


def with_tenant_columns(frame: "pd.DataFrame", streams: Sequence[StreamResult]) -> "pd.DataFrame":
    """Adds those that some stream has."""
    names = ("namespace", "handle", "write_amplification", "long_run_write_amplification")
    columns = {name: [getattr(each, name) for each in streams] for name in names}
    for name in ("mean", "p99", "throughput"):
        columns[f"slowdown_{name}"] = [getattr(each.slowdown, name, None) for each in streams]
    return frame.assign(**{name: cells for name, cells in columns.items() if any(each is not None for each in cells)})


def _ratio(value: float | None, base: float | None) -> float | None:
    return value / base if value is not None and base else None


def _compared(shared: ServedT, alone: Service | None, senders: Sequence[Sender]) -> ServedT:
    if not alone or not alone.latency_us or not shared.latency_us or not shared.requests:
        return shared
    has_rate = all(each.is_closed_loop and each.starts_after == senders[0].starts_after for each in senders)
    slowdown = Slowdown(
        _ratio(shared.latency_us.mean, alone.latency_us.mean),
        _ratio(shared.latency_us.p99, alone.latency_us.p99),
        _ratio(alone.iops, shared.iops) if has_rate else None,
    )
    return replace(shared, alone=alone, slowdown=slowdown)


def _only(numbers: set[int]) -> int | None:
    return next(iter(numbers)) if len(numbers) == 1 else None


def _with_cost(stream: StreamResult, row: int, senders: Sequence[Sender], result: RunResult) -> StreamResult:
    """The flash keeps accounts by namespace and by handle, so a row has a cost only if no other writes to its own."""
    count = len(result.handles) - 1

    def handles_of(sender: Sender) -> set[int]:
        return {each if each < count else 0 for each in sender.handles}

    own = [each for each in senders if each.row == row]
    writers = [each for each in senders if each.row != row and each.handles]
    namespace = _only({number for each in own for number in each.namespaces})
    handles = {number for each in own for number in handles_of(each)} if result.handles else set()
    costs: list[DataCost] = []
    if stream.writes and namespace is not None and not any(namespace in each.namespaces for each in writers):
        costs = [result.namespaces[namespace]]
    elif all(handles.isdisjoint(handles_of(each)) for each in writers):
        costs = [result.handles[number] for number in sorted(handles)]
    return replace(
        stream,
        namespace=namespace,
        handle=_only(handles),
        write_amplification=_mean([(each.host_bytes, each.write_amplification) for each in costs]),
        long_run_write_amplification=_mean([(each.host_bytes, each.long_run_write_amplification) for each in costs]),
    )


def _mean(amplifications: Sequence[tuple[int, float | None]]) -> float | None:
    """Each comes after the bytes that it applies to. None if any that counts is unknown."""
    if len(amplifications) == 1:
        return amplifications[0][1]
    counted = [(size_bytes, each) for size_bytes, each in amplifications if size_bytes]
    if not counted or not all(each for _, each in counted):
        return None
    return sum(size_bytes * (each or 0) for size_bytes, each in counted) / sum(size_bytes for size_bytes, _ in counted)


def _uncharged_notices(result: RunResult, rows: Sequence[StreamResult]) -> Iterator[Notice]:
    """A copy counts for the data's owner, so that of data which nobody writes is in no tenant's figure."""
    costs = [(each.host_bytes, each.long_run_write_amplification) for each in result.namespaces]
    mean = _mean(costs or [(each.bytes_written, each.long_run_write_amplification) for each in rows])
    if mean and result.long_run_write_amplification and result.long_run_write_amplification > _NOTABLE_EXCESS * mean:
        yield Notice(
            "idle-data-moved",
            f"the drive's long-run write amplification is {result.long_run_write_amplification:.2f} and the writers' "
            f"own is {mean:.2f}, because garbage collection also copies data that they have not written",
        )


def _notices(result: RunResult, compared: Sequence[StreamResult | NamespaceResult], asked: bool) -> Iterator[Notice]:
    if idle := [str(each.namespace) for each in result.namespaces if not each.requests]:
        text = f"{format_count(len(idle), 'namespace')} of {len(result.namespaces)} got no requests"
        yield Notice("idle-namespaces", text, "namespaces.shares")
    if asked and not compared:
        yield Notice("no-effect", "--alone had no effect, because the run has no separate tenants", "--alone")
    shared = min((each.elapsed_s for each in compared), default=0) / (result.elapsed_s or 1)
    if 0 < shared < _MOSTLY_SHARED and not any(each.code == "tenant-ended-early" for each in result.notices):
        yield Notice(
            "tenant-ended-early",
            f"a tenant ran for only {shared:.0%} of the run, so the others' slowdowns include time without it",
        )


def with_tenant_figures(
    result: ResultT, kind: str, senders: Sequence[Sender], asked: bool | None, run_alone: Callable[[Present], AloneRun]
) -> ResultT:
    """Fills in each namespace's slowdown, and the costs and slowdowns of the rows in the result's field `kind`.

    Unless `asked`, only whole namespaces run alone, and a row has a slowdown if it is all of one's load.
    """
    run_alone = cache(run_alone)

    def can_run(present: Present) -> bool:
        return asked is not False and 0 < len(present) < len(senders)

    of_namespaces = [
        frozenset(at for at, each in enumerate(senders) if number in each.namespaces)
        for number in range(len(result.namespaces))
    ]
    namespaces = list(result.namespaces)
    for number, present in enumerate(of_namespaces):
        if can_run(present):
            alone = namespace_services(run_alone(present).statistics)[number]
            namespaces[number] = _compared(namespaces[number], alone, [senders[at] for at in present])
    rows = [_with_cost(each, row, senders, result) for row, each in enumerate(getattr(result, kind, ()))]
    for row, stream in enumerate(rows):
        present = frozenset(at for at, each in enumerate(senders) if each.row == row)
        if can_run(present) and (asked or present in of_namespaces):
            rows[row] = _compared(stream, run_alone(present).rows.get(row), [senders[at] for at in present])
    served: list[StreamResult | NamespaceResult] = [*namespaces, *rows]
    notices = (*result.notices, *_notices(result, [each for each in served if each.slowdown], bool(asked)))
    notices += tuple(_uncharged_notices(result, rows))
    fields: dict[str, Any] = {kind: tuple(rows)} if rows else {}
    return replace(result, namespaces=tuple(namespaces), notices=notices, **fields)
