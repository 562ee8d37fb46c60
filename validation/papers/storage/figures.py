"""The draft's figures, with its equations drawn over the engine's curves."""

from collections.abc import Callable, Iterable, Iterator

import pandas as pd

from ssdtwin.validation.papers.bench import Bench, Study
from ssdtwin.validation.papers.paper import Curve, Figure, curves, table
from ssdtwin.validation.papers.storage import studies
from ssdtwin.validation.papers.storage.crossovers import fitted
from ssdtwin.validation.papers.storage.studies import DISK, FAST, MEDIUM, RAID, SLOW

_PROJECTIVITY = "Projectivity (%)"


def slowdowns(bench: Bench) -> pd.DataFrame:
    """Under fair queueing, which was Linux's default."""
    times = table(bench.run(studies.concurrency), "scans", "device", "orders_s", scheduler="fair")
    return times / times.loc[1]


def cpu_percent(bench: Bench) -> pd.DataFrame:
    points = bench.run(studies.selectivity)
    return table(points.assign(share=100 * points.cpu_s / points.elapsed_s), "selectivity", y="share", projectivity=100)


def _label(drive: str, *words: str) -> str:
    return ", ".join(["{}", *words, drive.replace("{", "{{").replace("}", "}}")])


def _layouts(bench: Bench, study: Study, drives: list[str], selectivity: float | None = None) -> tuple[Curve, ...]:
    points, lines = bench.run(study), list[Curve]()
    for drive in drives:
        lines += curves(table(points, "projectivity", device=drive), _label(drive))
        if not bench.device:
            lines += fitted(points, selectivity).curves(drive, bench.scale, selectivity or 0)
    return tuple(lines)


def _figure_2(bench: Bench) -> Iterator[Figure]:
    lines = _layouts(bench, studies.wide_rows, [*bench.ssds(FAST), DISK])
    yield Figure("Figure 2a: LINEITEM on flash and on the disk", _PROJECTIVITY, lines)
    if not bench.device:
        lines = _layouts(bench, studies.wide_rows, [MEDIUM, SLOW, RAID])
        yield Figure("Figure 2b: LINEITEM on slower flash, and on RAID-0", _PROJECTIVITY, lines)


def _figure_3(bench: Bench) -> Iterator[Figure]:
    plain, packed = (
        table(bench.run(each), "device", projectivity=100) for each in (studies.narrow_rows, studies.compression)
    )
    yield Figure("Figure 3a: the gain from compressing ORDERS", "", curves(plain / packed), "Plain ÷ compressed")
    lines = _layouts(bench, studies.compression, bench.ssds(FAST, MEDIUM), 100)
    yield Figure("Figure 3b: compressed ORDERS", _PROJECTIVITY, lines)
    points = bench.run(studies.compression)
    whole = points[(points.projectivity == 100) & points.device.isin([DISK, *bench.ssds(FAST)])]
    parts = whole[["cpu_s", "io_wait_s"]].set_axis(["CPU", "waiting"], axis=1) / bench.scale
    yield Figure(
        "Figure 3c: where a compressed scan's time goes", "", curves(parts.set_axis(whole.method + ", " + whole.device))
    )


def _figure_4(bench: Bench) -> Iterator[Figure]:
    lines = (
        curves(table(bench.run(study), "projectivity", device=drive)[["columns"]], _label(drive, size))
        for drive in (*bench.ssds(FAST), DISK)
        for study, size in ((studies.short_read_ahead, "256 KB"), (studies.narrow_rows, "6 MB"))
    )
    yield Figure("Figure 4: read-ahead", _PROJECTIVITY, sum(lines, ()))


def _figure_5(bench: Bench) -> Iterator[Figure]:
    points, drives = bench.run(studies.indexes), (*bench.ssds(FAST), DISK)
    lines = (curves(table(points, "selectivity", device=drive), _label(drive)) for drive in drives)
    yield Figure("Figure 5: an index", "Selectivity (%)", sum(lines, ()), log_x=True)


def _figure_6a(bench: Bench) -> Iterator[Figure]:
    lines = _layouts(bench, studies.narrow_rows, [*bench.ssds(FAST), DISK])
    yield Figure("Figure 6a: ORDERS on flash and on the disk", _PROJECTIVITY, lines)


def _figure_6b(bench: Bench) -> Iterator[Figure]:
    lines = curves(cpu_percent(bench))
    yield Figure("Figure 6b: the CPU's share of a scan", "Selectivity (%)", lines, "CPU time (%)", log_x=True)


def _figure_6c(bench: Bench) -> Iterator[Figure]:
    yield Figure("Figure 6c: concurrent scans", "Scans", curves(slowdowns(bench)), "Time ÷ that of a lone scan")


OF_STUDIES: dict[Study, Callable[[Bench], Iterable[Figure]]] = {
    studies.wide_rows: _figure_2,
    studies.compression: _figure_3,
    studies.short_read_ahead: _figure_4,
    studies.indexes: _figure_5,
    studies.narrow_rows: _figure_6a,
    studies.selectivity: _figure_6b,
    studies.concurrency: _figure_6c,
}
