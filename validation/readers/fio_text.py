"""fio's normal output, the one for people to read."""

import re
from dataclasses import dataclass, field

from ssdtwin.common.errors import InputError
from ssdtwin.common.units import SECTOR_BYTES
from ssdtwin.validation.readers.fio_jobs import (
    P50,
    P99,
    P999,
    TOTAL_ROW,
    UNIFIED,
    DiskCounts,
    Job,
    Report,
    Transfers,
    amount,
    commonest_level,
    total_latency_us,
)

_HEADER = re.compile(r"(?:<\S+> )?(.*): \(g=(\d{1,9})\): rw=(\w+), (bs.*), ioengine=(.*), iodepth=(\d+)")
_JOB = re.compile(r"(.*): \(groupid=(\d{1,9}), jobs=(\d{1,9})\): err= *(\d{1,9})(?:.*pid=(\d+))?")
_RUN_START = re.compile(r"(?:<\S+> )?Starting \d+ (?:process|thread)")
_SIDE = re.compile(r"^(read|write|trim|mixed) ?: (?=io=|IOPS=)", re.MULTILINE)
_NUMBER = r"(\d+(?:\.\d+)?) ?([kKMGTP]?)"
# The first is from fio 2.17 on, and the second from before.
_TOTALS = (
    re.compile(rf"IOPS={_NUMBER}, BW=.*\({_NUMBER}(i?)B/(\d+)msec\)"),
    re.compile(rf"(?=.*iops={_NUMBER} *,)io={_NUMBER}(i?)B *,.*runt= *(\d+)msec"),
)
_PAIR = r"(\d{1,20})/(\d{1,20}), "
_DISK = re.compile(rf"(\S+): ios={_PAIR}(?:sectors={_PAIR})?merge={_PAIR}")
_UNITS_US = {"n": 1e-3, "u": 1.0, "m": 1e3}


@dataclass(frozen=True)
class _Header:
    name: str
    group: int
    options: dict[str, str]


@dataclass
class _Block:
    """The lines about one job."""

    line: int
    title: re.Match[str]
    lines: list[str] = field(default_factory=list)


@dataclass
class _Printed:
    """One report. `run` counts the times that fio started before it."""

    run: int
    headers: list[_Header]
    blocks: list[_Block] = field(default_factory=list)
    disks: list[DiskCounts] = field(default_factory=list)

    @property
    def pids(self) -> set[str]:
        return {block.title[5] for block in self.blocks} - {"0", None}


def _scaled(number: str, prefix: str, base: int) -> float:
    return amount(number, "a value") * float(base ** " KMGTP".index(prefix.upper() or " "))


def _header(match: re.Match[str]) -> _Header:
    options = {"rw": match[3], "ioengine": match[5], "iodepth": match[6]}
    sizes = [_scaled(number, prefix, 1024) for number, prefix in re.findall(_NUMBER, match[4])[:4]]
    used = set(sizes[:2] if match[3].endswith("read") else sizes[2:] if match[3].endswith("write") else sizes)
    if len(used) > 1:
        options["bsrange"] = f"{min(used):.0f}-{max(used):.0f}"
    # A size that was rounded for print, or printed in decimal units, is better found from the bytes moved.
    elif used and min(used) % SECTOR_BYTES == 0:
        options["bs"] = f"{min(used):.0f}"
    return _Header(match[1], int(match[2]), options)


def _mean_us(text: str, kind: str) -> float:
    match = re.search(rf"^{kind} \(([num])sec\) *: min=.*avg= *([^,]*),", text, re.MULTILINE)
    return amount(match[2], f"the mean {kind}") * _UNITS_US[match[1]] if match else 0.0


def _percentile_us(text: str, kind: str, spelling: str) -> float:
    table = re.search(rf"^{kind} percentiles \(([num])sec\):((?:\n\|.*)+)", text, re.MULTILINE)
    match = table and re.search(rf"[ |]{spelling}th=\[ *(\d+)\]", table[2])
    return amount(match[1], "a percentile") * _UNITS_US[table[1]] if table and match else 0.0


def _transfers(text: str | None, requests: float) -> Transfers:
    if text is None:
        return Transfers()
    is_old = text.startswith("io=")
    totals = _TOTALS[is_old].match(text)
    if not totals:
        raise InputError(f"cannot read the totals {text.splitlines()[0][:80]!r}; use fio's output unchanged")
    return Transfers(
        iops=_scaled(totals[1], totals[2], 1000),
        total_bytes=_scaled(totals[3], totals[4], 1024 if is_old or totals[5] else 1000),
        runtime_ms=amount(totals[6], "the runtime"),
        requests=requests or None,
        mean_us=total_latency_us(*(_mean_us(text, kind) for kind in ("slat", "clat", "lat"))),
        p50_us=total_latency_us(_mean_us(text, "slat"), *(_percentile_us(text, kind, P50) for kind in ("clat", "lat"))),
        p99_us=_percentile_us(text, "clat", P99) or _percentile_us(text, "lat", P99) or None,
        p999_us=_percentile_us(text, "clat", P999) or _percentile_us(text, "lat", P999) or None,
    )


def _options(block: _Block, report: _Printed, every_header: list[_Header]) -> tuple[dict[str, str], str]:
    """What the lines above the report say of a job, and a caveat if they may not describe all of it."""
    name, group = block.title[1], int(block.title[2])
    reported = {other.title[1] for other in report.blocks if int(other.title[2]) == group}
    own = [header.options for header in report.headers if (header.name, header.group) == (name, group)]
    if not own:
        # In a log that was cut up, this line is another run's. The engine is all that a sweep is unlikely to vary.
        engines = {header.options["ioengine"] for header in every_header if header.name == name}
        return {"ioengine": engines.pop()} if len(engines) == 1 else {}, ""
    hidden = [header.options for header in report.headers if header.group == group and header.name not in reported]
    if any(other != own[0] for other in own + (hidden if int(block.title[3]) > 1 else [])):
        return {}, "jobs with different options are reported as one; put stonewall between them"
    return own[0], ""


def _job(block: _Block, options: dict[str, str], deviation: str) -> Job:
    text = "\n".join(block.lines)
    cpu = re.search(r"^cpu *: usr=([^%]*)%, sys=([^%]*)%", text, re.MULTILINE)
    levels = re.search(r"^IO depths *:(.*>=64=.*%)", text, re.MULTILINE)
    if not cpu or not levels:
        raise InputError("the job's results are cut short; give all of fio's output")
    parts = _SIDE.split(text[: cpu.start()])
    sides = dict(zip(parts[1::2], parts[2::2], strict=True))
    if list(sides) == ["mixed"]:
        raise InputError(UNIFIED)
    issued = re.search(r"^issued.*?total=(?:r=)?(\d+)(?:,|/w=|/)(\d+)\D", text, re.MULTILINE)
    reads, writes = (amount(count, "a count of requests") for count in (issued.groups() if issued else (0, 0)))
    depth = re.search(r"^latency *: target=.*depth=(\d+)\n", text + "\n", re.MULTILINE)
    description = re.search(r"^Description *: \[(.*)\]", text, re.MULTILINE)
    return Job(
        name=block.title[1],
        group=int(block.title[2]),
        read=_transfers(sides.get("read"), reads),
        write=_transfers(sides.get("write"), writes),
        options=({"iodepth": depth[1]} if depth else {}) | options,
        members=int(block.title[3]),
        depth_level=commonest_level([amount(share, "a share") for share in re.findall(r"=([\d.]+)%", levels[1])]),
        cpu_share=(amount(cpu[1], "usr") + amount(cpu[2], "sys")) / 100,
        error=int(block.title[4]),
        trims="trim" in sides,
        description=description[1] if description else "",
        deviation=deviation,
        flushes=None if re.search(r"^fsync/fdatasync", text, re.MULTILINE) else 0,
    )


def _disk(match: re.Match[str]) -> DiskCounts:
    reads, writes, read_sectors, write_sectors, read_merges, write_merges = map(int, match.groups("0")[1:])
    sectors = (read_sectors, write_sectors) if read_sectors or write_sectors else None
    return DiskCounts(match[1], (reads + read_merges, writes + write_merges), sectors)


def _printed_reports(lines: list[str]) -> tuple[list[_Printed], list[_Header]]:
    reports: list[_Printed] = []
    every_header: list[_Header] = []
    headers: list[_Header] = []
    run, is_open, has_started = 0, False, False
    for number, line in enumerate(map(str.strip, lines), 1):
        if "(g=" in line and (match := _HEADER.match(line)):
            if has_started:
                headers, has_started = [], False
            headers.append(_header(match))
            every_header.append(headers[-1])
            is_open = False
        elif _RUN_START.match(line):
            # A client prints this for each of its hosts.
            headers = [] if has_started and not line.startswith("<") else headers
            run, is_open, has_started = run + 1, False, True
        elif "(groupid=" in line and (match := _JOB.match(line)):
            if not is_open:
                reports.append(_Printed(run, headers))
            reports[-1].blocks.append(_Block(number, match))
            is_open = has_started = True
        elif line.startswith("Run status group"):
            is_open = False
        elif ": ios=" in line and reports and reports[-1].run == run and (match := _DISK.match(line)):
            reports[-1].disks.append(_disk(match))
        elif is_open and line:
            reports[-1].blocks[-1].lines.append(line)
    return reports, every_header


def text_reports(lines: list[str], problems: list[str]) -> list[Report]:
    """The last report of each run."""
    printed, every_header = _printed_reports(lines)
    reports = []
    for report, following in zip(printed, [*printed[1:], None], strict=False):
        if following and following.run == report.run and following.pids & report.pids:
            continue
        jobs, damaged = [], set()
        for block in (block for block in report.blocks if block.title[1] != TOTAL_ROW):
            try:
                jobs.append(_job(block, *_options(block, report, every_header)))
            except InputError as error:
                problems.append(f"line {block.line}: {error}")
                damaged.add(int(block.title[2]))
        # The rest of a damaged group would pass for a load of fewer jobs.
        whole = tuple(job for job in jobs if job.group not in damaged)
        reports.append(Report(report.blocks[0].line, whole, tuple(report.disks)))
    return reports


def printed_options(lines: list[str]) -> dict[tuple[str, int], dict[str, str]]:
    """What the lines above the reports say of each job, by its name and group, where they all agree."""
    headers = [_header(match) for line in lines if "(g=" in line and (match := _HEADER.match(line.strip()))]
    found = {(each.name, each.group): each.options for each in headers}
    disputed = {(each.name, each.group) for each in headers if each.options != found[each.name, each.group]}
    return {job: options for job, options in found.items() if job not in disputed}
