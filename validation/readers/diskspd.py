"""DiskSpd's text output. The load is that of its `Command Line:`, and the results are its tables' totals."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ssdtwin.common.errors import InputError
from ssdtwin.common.units import KIB, format_size
from ssdtwin.validation.readers.flags import with_flags
from ssdtwin.validation.readers.limits import check_block_size, check_point
from ssdtwin.validation.readers.points import Direction, Flag, Load, Point

_NUMBER = r"\d{1,20}(?:\.\d+)?"
_TABLE = re.compile(r"^\W*(Total|Read|Write) IO\s*\n(.*\|.*)\n((?:.*\n)+?)\W*total:(.*)", re.MULTILINE)
_THREAD = re.compile(r"^\W*(\d+) \|.*\| *(.*?)(?: \(([^()]*)\))?\s*$", re.MULTILINE)
# A flag's letter and the start of its value.
_OTHER_LOADS = {
    "g": "limits the rate",
    "j": "pauses between bursts",
    "rs": "mixes random and sequential requests",
    "rd": "favours some addresses",
    "p": "repeats addresses",
}
_SIZE_TOLERANCE, _SHARE_TOLERANCE = 0.01, 0.03


@dataclass(frozen=True)
class _Table:
    """`totals` are by the names of its columns. `threads` has each thread's number, target and target's size."""

    totals: dict[str, float]
    threads: list[tuple[str, str, str]]


class _Flags:
    def __init__(self, command_line: str) -> None:
        self._words = re.findall(r"(?<!\S)(?:[-–]|/(?!\S*[/.]))(\S+)", re.sub(r'"[^"]*"', "", command_line))

    def values(self, name: str, pattern: str = r"\S*") -> list[str]:
        return [match[1] for word in self._words if (match := re.fullmatch(f"{name}({pattern})", word))]

    def number(self, name: str, default: int) -> int:
        return int([str(default), *self.values(name, r"\d{1,9}")][-1])

    def sizes_bytes(self, name: str, bs_bytes: int = 0) -> list[int]:
        """The parts of its last value, as in -B1g:4g."""
        return [_size_bytes(part, bs_bytes) for value in self.values(name, r"\d\S*")[-1:] for part in value.split(":")]


def _size_bytes(text: str, bs_bytes: int = 0) -> int:
    """In a flag, `b` is a block."""
    size = re.fullmatch(r"(\d{1,20}(?:\.\d+)?)(?:([kmgt])i?b?|(b))?", text.lower())
    unit_bytes = 1024 ** (1 + "kmgt".index(size[2])) if size and size[2] else bs_bytes if size and size[3] else 1
    return round(float(size[1]) * unit_bytes) if size else 0


def _region_bytes(flags: _Flags, target_size: str, bs_bytes: int) -> int:
    base_bytes, *length_bytes = flags.sizes_bytes("B", bs_bytes) or [0]
    end_bytes = (flags.sizes_bytes("f", bs_bytes) or [_size_bytes(target_size, 1)])[0]
    return (length_bytes or [max(end_bytes - base_bytes, 0)])[0] // bs_bytes * bs_bytes


def _tables(text: str) -> dict[str, _Table]:
    tables = {}
    for kind, header, body, totals in _TABLE.findall(text):
        names = [name.strip() for name in header.split("|")[1:]]
        cells = {name: cell.strip() for name, cell in zip(names, totals.split("|"), strict=False)}
        numbers = {name: float(cell) for name, cell in cells.items() if re.fullmatch(_NUMBER, cell)}
        if not {"bytes", "I/Os", "I/O per s"} <= numbers.keys():
            raise InputError(f"the total of {kind} IO is damaged; use DiskSpd's output unchanged")
        tables[kind] = _Table(numbers, _THREAD.findall(body))
    return tables


def _percentile_us(text: str, name: str, column: int) -> float | None:
    """Each target's chart comes before that of them all."""
    rows = re.findall(rf"\b{name} \|(.*)\|(.*)\|", text)
    cell = rows[-1][column].strip() if rows else ""
    return 1000 * float(cell) or None if re.fullmatch(_NUMBER, cell) else None


def _direction(text: str, tables: dict[str, _Table], kind: str, share: float) -> Direction:
    if not share:
        return Direction()
    totals, column = tables.get(kind, tables["Total"]).totals, int(kind == "Write")
    is_own = kind in tables or share == 1
    mean_us = 1000 * totals.get("AvgLat", 0) * is_own or None
    iops = totals["I/O per s"] * (1 if is_own else share)
    return Direction(iops, mean_us, *(_percentile_us(text, name, column) for name in ("99th", "3-nines", "50th")))


def _deviations(flags: _Flags, load: Load, tables: dict[str, _Table]) -> Iterator[str]:
    for name, effect in _OTHER_LOADS.items():
        if any(not value.startswith("0") for value in flags.values(name)):
            yield f"-{name} {effect}; measure without it"
    total = tables["Total"]
    drives = {
        re.sub(r"(?i)^(\w:|#\d+|\\\\[.?]\\[^\\]+|/dev/.+)?.*", r"\1", target).lower() for _, target, _ in total.threads
    }
    if len(drives) > 1:
        yield f"the load was spread over {len(drives)} drives; measure one drive at a time"
    shares_targets = len({target for _, target, _ in total.threads}) < len(total.threads)
    if not load.random and shares_targets and not flags.values("si") and not any(flags.sizes_bytes("T", 1)):
        yield "the threads went through the same addresses; measure with -si"
    if not load.random and flags.sizes_bytes("si?", load.bs_bytes) not in ([], [load.bs_bytes]):
        yield "-s skips or repeats addresses; measure without its stride"
    reads = tables["Read"].totals["I/Os"] / total.totals["I/Os"] if "Read" in tables else load.read_share
    if abs(reads - load.read_share) > _SHARE_TOLERANCE + 2 / total.totals["I/Os"] ** 0.5:
        yield f"{reads:.0%} of requests were reads, not {load.read_share:.0%}; give DiskSpd's output unchanged"


def _load(flags: _Flags, total: _Table) -> Load:
    bs_bytes = check_block_size((flags.sizes_bytes("b") or [64 * KIB])[0])
    if abs(total.totals["bytes"] / total.totals["I/Os"] / bs_bytes - 1) > _SIZE_TOLERANCE:
        raise InputError(
            f"its requests were not of {format_size(bs_bytes)}, as its command line says; give it unchanged"
        )
    jobs = len({thread for thread, _, _ in total.threads}) or flags.number("F", flags.number("t", 1))
    targets = {target: size for _, target, size in total.threads}
    caching = "".join(flags.values("S")) + "h" * bool(flags.values("h", ""))
    writes = min(flags.number("w", 0), 100)
    return Load(
        random=bool(flags.values("r")),
        read_share=(100 - writes) / 100,
        bs_bytes=bs_bytes,
        # -o is for each target of a thread.
        iodepth=flags.number("O", flags.number("o", 2) * max(len(total.threads) // max(jobs, 1), 1)),
        numjobs=jobs,
        region_bytes=sum(_region_bytes(flags, size, bs_bytes) for size in targets.values()) or None,
        fua=writes > 0 and not {"h", "w"}.isdisjoint(caching),
    )


def _point(file: str, run: str) -> Point:
    flags, tables = _Flags(run.partition("\n")[0]), _tables(run + "\n")
    if flags.values("X"):
        raise InputError("its load is in an XML profile; run DiskSpd with the load on its command line")
    if "Total" not in tables or not tables["Total"].totals["I/Os"] * tables["Total"].totals["I/O per s"]:
        raise InputError("has no table of Total IO with requests in it; give all of DiskSpd's output")
    total = tables["Total"]
    load = _load(flags, total)
    found: dict[Flag, str] = {}
    if deviation := next(_deviations(flags, load, tables), None):
        found["other-load"] = deviation
    if not flags.values("h", "") and not any(re.search("^$|[hu]", each) for each in flags.values("S")):
        found["cached"] = "without -Su or -Sh, Windows' cache may have answered; measure with -Su"
    point = Point(
        file,
        f"{load.rw} {format_size(load.bs_bytes)} Q{load.iodepth}T{load.numjobs}",
        load,
        _direction(run, tables, "Read", load.read_share),
        _direction(run, tables, "Write", 1 - load.read_share),
        runtime_s=total.totals["I/Os"] / total.totals["I/O per s"],
        flags=found,
    )
    return with_flags(check_point(point), {})


def diskspd_points(file: str, text: str, problems: list[str]) -> list[Point] | None:
    """None if the text has nothing of DiskSpd's."""
    if "<Results>" in text and "<TimeSpan>" in text:
        raise InputError("is DiskSpd's XML output; run it with -Rtext, which is the default")
    before, *runs = text.replace("\xa0", " ").split("Command Line:")
    if "Total IO" not in text and not any("diskspd" in run.partition("\n")[0].lower() for run in runs):
        return None
    if "Total IO" in before:
        problems.append("has results with no `Command Line:` above them; give all of DiskSpd's output")
    points, line = [], before.count("\n") + 1
    for run in runs:
        try:
            points.append(_point(file, run))
        except InputError as error:
            problems.append(f"line {line}: {error}")
        line += run.count("\n")
    return points
