"""The steps of a probe, from timed pairs of reads to a striping, or to the reason for finding none.

A drive cuts its addresses into chunks, and gives them to its domains in turn. Two reads that are sent together collide,
and so take longer, if they need the same die. The probe finds where that happens:

1. `chunks.py`: neighbouring reads collide except across a boundary, which gives the size of a chunk.
2. `strides.py`: reads always collide if they are a multiple of some number of chunks apart, which is the period.
3. `groups.py`: if dies also recur within the period, it finds how they are grouped into domains.

Each step tries many answers, so one may look good by chance. A step therefore tests its best answer on new reads.
"""

from dataclasses import dataclass

from ssdtwin.common.notices import Notice
from ssdtwin.common.units import KIB, format_size
from ssdtwin.validation.probe.chunks import find_chunks, is_undivided
from ssdtwin.validation.probe.evidence import Evidence, NoPatternError
from ssdtwin.validation.probe.groups import find_grouping, has_domains
from ssdtwin.validation.probe.pairs import Reader
from ssdtwin.validation.probe.strides import confirm_period, find_period
from ssdtwin.validation.probe.timer import OutOfTimeError, PairTimer

# Tried before single sectors, which may hold a die for less time than the controller leaves between two commands.
_USUAL_READ_BYTES = 4 * KIB


@dataclass(frozen=True)
class Finding:
    evidence: Evidence
    chunk_bytes: int | None = None
    domains: int | None = None
    reason: str | None = None
    notices: tuple[Notice, ...] = ()


def _search_with(reader: Reader, evidence: Evidence) -> Finding:
    timer = reader.timer
    evidence.same_place_us, evidence.random_places_us = reader.same_place.mean_ns / 1000, reader.apart.mean_ns / 1000
    grid = find_chunks(reader, evidence)
    timer.job.begin("Timing reads by stride")
    period = find_period(grid, evidence)
    timer.job.begin("Checking the pattern")
    if reader.read_bytes > timer.sector_bytes and not is_undivided(grid):
        raise NoPatternError(f"the timings do not show that {format_size(grid.chunk_bytes)} is a single chunk")
    grouping = find_grouping(grid, period, confirm_period(grid, period, evidence))
    if grouping is None:
        return Finding(evidence, grid.chunk_bytes, period)
    if has_domains(grid, period, grouping):
        notice = Notice(
            "domains-have-parts",
            f"each domain has {grouping.dies} parts, which take {format_size(grid.chunk_bytes)} each in turn",
        )
        return Finding(evidence, grouping.cells * grid.chunk_bytes, grouping.domains, notices=(notice,))
    notice = Notice(
        "dies-repeat",
        f"the pattern repeats every {period} chunks, but comes back to the same dies within that, so only "
        f"{grouping.domains * grouping.dies} of the domains can work at once",
    )
    return Finding(evidence, grid.chunk_bytes, period, notices=(notice,))


def search(timer: PairTimer) -> Finding:
    """With no pattern at any size of read, the evidence and the reason are those of the first."""
    failures = []
    for read_bytes in dict.fromkeys([_USUAL_READ_BYTES, timer.sector_bytes]):
        evidence = Evidence(read_bytes)
        try:
            timer.job.begin("Timing reads by offset")
            reader = Reader(timer, read_bytes)
            return _search_with(reader, evidence)
        except NoPatternError as reason:
            failures.append(Finding(evidence, reason=str(reason)))
            # A disk takes as long over one sector, so that would show nothing new.
            if reader.is_mechanical:
                break
        except OutOfTimeError:
            notice = Notice(
                "out-of-time",
                "the time ran out before the search was complete, so a longer --time-limit may find a pattern",
                "--time-limit",
            )
            first = failures[0] if failures else Finding(evidence, reason="the time ran out")
            return Finding(first.evidence, reason=first.reason, notices=(notice,))
    return failures[0]
