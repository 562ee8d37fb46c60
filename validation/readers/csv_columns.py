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
}
_MEANINGS = {name: meaning for meaning, names in _NAMES.items() for name in names}
_METRICS = {
    "iops": r"(?:total_)?iops",
    "bandwidth": r"bw|bandwidth|throughput|speed",
    "mean": r"(?:(?:mean|avg|average)_)?(?:lat|latency)|(?:(?:lat|latency)_)?(?:mean|avg|average)",
    "p99": r"(?:(?:c?lat|latency)_)?(?:p99|99th|99)(?:_percentile)?(?:_(?:c?lat|latency))?",
}
_UNIT = re.compile(r"(.*?)_?(?:(?<![a-z])(?:([kmg]i?b|bytes?)(_?(?:per_|p)?s(?:ec)?)?|([num]?s)(?:ec)?))")


@dataclass(frozen=True)
class Column:
    """`unit` is that of a cell which has none of its own."""

    at: int
    title: str
    unit: str


def _meaning(name: str) -> str | None:
    if name in _MEANINGS:
        return _MEANINGS[name]
    words = name.split("_")
    side = next((word for word in words if word in ("read", "write")), None)
    rest = "_".join(word for word in words if word != side)
    metric = next((metric for metric, pattern in _METRICS.items() if re.fullmatch(pattern, rest)), None)
    return f"{side}_{metric}" if side and metric else metric


def _meaning_and_unit(title: str) -> tuple[str | None, str]:
    plain = re.sub("[µμ]", "u", title).lower().replace("%", " percent ")
    name = "_".join(re.findall(r"[a-z0-9]+", plain))
    if meaning := _meaning(name) or _meaning(name.removesuffix("_percent")):
        return meaning, ""
    match = _UNIT.fullmatch(name)
    # Mb/s and Mbps are bits.
    if not match or re.search(r"[KMG]b(?:/s|ps)", title):
        return None, ""
    unit = match[4] or re.sub("b.*", "B", match[2]) + ("/s" if match[3] else "")
    is_bare_rate = match[3] and match[1] in ("", "read", "write")
    return _meaning(f"{match[1]}_bw".lstrip("_") if is_bare_rate else match[1]), unit


def is_header(cells: list[str]) -> bool:
    return sum(_meaning_and_unit(cell[:100])[0] is not None for cell in cells[:200]) >= 2


def columns_of(titles: list[str]) -> tuple[dict[str, Column], list[str]]:
    """The columns by meaning, and the titles that mean nothing."""
    columns: dict[str, Column] = {}
    unknown = []
    for at, title in enumerate(titles):
        meaning, unit = _meaning_and_unit(title[:100])
        if meaning in columns:
            raise InputError(f"the columns {columns[meaning].title} and {title} mean the same; keep one")
        if meaning:
            columns[meaning] = Column(at, title, unit)
        elif title:
            unknown.append(title)
    missing = [name for name in ("rw", "bs", "iodepth") if name not in columns]
    if not any(meaning.endswith(("iops", "bandwidth")) for meaning in columns):
        missing.append("iops")
    if missing:
        raise InputError(f"there is no column for {' or '.join(missing)}; the least header is rw,bs,iodepth,iops")
    return columns, unknown
