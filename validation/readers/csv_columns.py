"""What the names in a CSV's header line mean."""

import re
from dataclasses import dataclass

from ssdtwin.common.errors import InputError

_NAMES = {
    "rw": ("rw", "readwrite", "pattern", "workload"),
    "bs": ("bs", "blocksize", "block_size", "io_size", "request_size"),
    "iodepth": ("iodepth", "io_depth", "depth", "qd", "queue_depth"),
    "numjobs": ("numjobs", "num_jobs", "jobs", "threads"),
    "rwmixread": ("rwmixread", "read_percent", "read_pct"),
    "rwmixwrite": ("rwmixwrite", "write_percent", "write_pct"),
    "read_share": ("read_share",),
    "region": ("region",),
    "runtime": ("runtime", "duration"),
    "ioengine": ("ioengine", "engine"),
    "direct": ("direct",),
    "state": ("state",),
    "cpu_share": ("cpu_share",),
    "drive": ("drive",),
    "file": ("file",),
    "offered": ("rate_iops", "offered_iops"),
    "rate_process": ("rate_process",),
    "fsync": ("fsync", "fdatasync", "writes_per_flush"),
    "fua": ("fua",),
    "skew": ("random_distribution", "skew"),
    "used": ("used",),
    "group": ("group",),
    "rig": ("rig",),
    "op": ("op",),
}
_LOG_NAMES = {
    "time": ("time", "elapsed", "elapsed_time", "seconds", "t"),
    "written": ("written", "host_written", "total_written", "data_written", "bytes_written"),
    "run": ("run",),
    "state": ("start",),
    "region": ("size",),
    "details": ("pattern_details",),
    "bandwidth": ("rate", "write_rate"),
}
_MEANINGS = {name: meaning for meaning, names in _NAMES.items() for name in names}
_LOG_MEANINGS = _MEANINGS | {name: meaning for meaning, names in _LOG_NAMES.items() for name in names}
LABELS = ("file", "drive", "ioengine", "group", "rig", "run", "op")
LOAD_MEANINGS = (
    *("rw", "details", "bs", "iodepth", "numjobs", "rwmixread", "rwmixwrite", "read_share", "region", "ioengine"),
    *("state", "offered", "fsync", "fua", "skew", "used"),
)
_PERCENTILE = r"(?:(?:c?lat|latency)_)?p?(?:{})(?:th)?(?:_percentile)?(?:_(?:c?lat|latency))?"
_METRICS = {
    "iops": r"(?:total_)?iops",
    "bandwidth": r"bw|bandwidth|throughput|speed",
    "mean": r"(?:(?:mean|avg|average)_)?(?:lat|latency)|(?:(?:lat|latency)_)?(?:mean|avg|average)",
    "p50": _PERCENTILE.format("50(?:_0+)?") + r"|median_(?:lat|latency)|(?:lat|latency)_median",
    "p99": _PERCENTILE.format("99(?:_0+)?"),
    "p999": _PERCENTILE.format("999|99_90*"),
}
_UNIT = re.compile(r"(.*?)_?(?:(?<![a-z])(?:([kmg]i?b|bytes?)(_?(?:per_|p)?s(?:ec)?)?|([num]?s)(?:ec)?))")


@dataclass(frozen=True)
class Column:
    """`unit` is that of a cell which has none of its own."""

    at: int
    title: str
    unit: str


def _meaning(name: str, known: dict[str, str]) -> str | None:
    if name in known:
        return known[name]
    words = name.split("_")
    side = next((word for word in words if word in ("read", "write")), None)
    rest = "_".join(word for word in words if word != side)
    metric = next((metric for metric, pattern in _METRICS.items() if re.fullmatch(pattern, rest)), None)
    return f"{side}_{metric}" if side and metric else metric


def _meaning_and_unit(title: str, known: dict[str, str]) -> tuple[str | None, str]:
    plain = re.sub("[µμ]", "u", title).lower().replace("%", " percent ")
    name = "_".join(re.findall(r"[a-z0-9]+", plain))
    if meaning := _meaning(name, known) or _meaning(name.removesuffix("_percent"), known):
        return meaning, "%" if meaning in ("used", "written") and name.endswith("_percent") else ""
    match = _UNIT.fullmatch(name)
    # Mb/s and Mbps are bits.
    if not match or re.search(r"[KMG]b(?:/s|ps)", title):
        return None, ""
    unit = match[4] or re.sub("b.*", "B", match[2]) + ("/s" if match[3] else "")
    is_bare_rate = match[3] and match[1] in ("", "read", "write")
    return _meaning(f"{match[1]}_bw".lstrip("_") if is_bare_rate else match[1], known), unit


def is_header(cells: list[str]) -> bool:
    return sum(meaning is not None for meaning in _log_meanings(cells[:200])) >= 2


def _log_meanings(titles: list[str]) -> list[str | None]:
    return [_meaning_and_unit(title[:100], _LOG_MEANINGS)[0] for title in titles]


def may_be_log(titles: list[str]) -> bool:
    return not {"time", "written"}.isdisjoint(_log_meanings(titles))


def missing_for_points(columns: dict[str, Column]) -> list[str]:
    missing = [name for name in ("rw", "bs", "iodepth") if name not in columns]
    return missing if any(each.endswith(("iops", "bandwidth", "mean")) for each in columns) else [*missing, "iops"]


def columns_of(titles: list[str], of_log: bool) -> tuple[dict[str, Column], list[str]]:
    """The columns by meaning, and the titles that mean nothing."""
    columns: dict[str, Column] = {}
    unknown = []
    for at, title in enumerate(titles):
        meaning, unit = _meaning_and_unit(title[:100], _LOG_MEANINGS if of_log else _MEANINGS)
        if meaning in columns:
            raise InputError(f"the columns {columns[meaning].title} and {title} mean the same; keep one")
        if meaning:
            columns[meaning] = Column(at, title, unit)
        elif title:
            unknown.append(title)
    return columns, unknown
