"""What a user should know of a query that has run, before trusting its figures."""

from collections.abc import Iterator, Sequence

from ssdtwin.common.notices import Notice
from ssdtwin.common.units import format_size
from ssdtwin.device_models.profiles import Profile
from ssdtwin.engine.execution.executor import Controls, Order, Outcome, without_a_limit
from ssdtwin.engine.execution.operator_results import OperatorResult
from ssdtwin.simulator.targets import PhysicalDrive
from ssdtwin.workloads.query.options import QueryOptions

_MANY_READS_PER_PAGE = 1.5
_FAR_TOO_LOW = 10


def _operator_notices(each: OperatorResult, spills: bool) -> Iterator[Notice]:
    if each.short_of_buffers:
        yield Notice(
            "read-ahead-limited",
            f"its buffers held the read-ahead of {each.table} to {format_size(each.read_ahead_bytes or 0)}, which "
            "also bounds the depth and the size of requests",
            "--buffer-pool",
        )
    if (each.reads_per_page or 0) > _MANY_READS_PER_PAGE:
        yield Notice(
            "pages-read-again",
            f"the fetch of {each.table} could not keep its pages in memory, and read each "
            f"{each.reads_per_page:,.1f} times; --fetch sort reads them once",
            "--fetch",
        )
    if spills and "scan" in each.operator and each.rows > _FAR_TOO_LOW * (each.estimated_rows or each.rows):
        yield Notice(
            "poor-estimate",
            f"the planner's sample suggested {each.estimated_rows:,} rows of {each.table}, and there were "
            f"{each.rows:,}, so the order of joins and the sizes of buffers may have cost extra passes",
        )


def _idle_options(
    orders: Sequence[Order], operators: list[OperatorResult], options: QueryOptions, spills: bool
) -> Iterator[Notice]:
    joins = any(node.build for order in orders for node in order.plan.nodes)
    fetches = any(each.fetch for each in operators)
    partitions = any(each.partitions and (each.fetch == "hash" or "join" in each.operator) for each in operators)
    writes = any(each.bytes_written for each in operators)
    for name, had_work, reason in (
        ("join", joins, "there was no join"),
        ("join_order", joins, "there was no join"),
        ("hash_overhead", joins, "there was no join"),
        ("fetch", fetches, "there was nothing to fetch"),
        ("partitioner", partitions, "nothing was partitioned"),
        ("allocation", spills, "everything fitted in memory"),
        ("spill_dir", writes, "nothing was spilled"),
    ):
        if getattr(options, name) is not None and not had_work:
            yield Notice("no-effect", f"{options.flag(name)} had no effect, because {reason}", options.flag(name))


def query_notices(
    orders: Sequence[Order],
    outcomes: Sequence[Outcome],
    controls: Controls,
    target: Profile | PhysicalDrive,
    options: QueryOptions,
) -> Iterator[Notice]:
    operators = [operator for outcome in outcomes for operator in outcome.operators]
    spills = any((each.passes or 0) > 1 for each in operators)
    yield from _idle_options(orders, operators, options, spills)
    for each in operators:
        yield from _operator_notices(each, spills)
    for order, outcome in zip(orders, outcomes, strict=True):
        page_bytes, usual_bytes = (
            order.division.sizes.page_bytes,
            without_a_limit(order.plan, controls).sizes.page_bytes,
        )
        if page_bytes < usual_bytes and any(each.bytes_written for each in outcome.operators):
            yield Notice(
                "small-spill-pages",
                f"to fit in memory, spills had pages of {format_size(page_bytes)}, not {format_size(usual_bytes)}",
                "--memory",
            )
    if isinstance(target, PhysicalDrive) and spills:
        yield Notice(
            "latencies-overstated",
            "reads that ended during a spill or an inner scan were timed late, so latencies are overstated",
        )
