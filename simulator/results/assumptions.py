"""Warnings for a run that depends on what a calibrated profile only assumes.

A calibrated profile records the loads that were measured, and the keys that were fitted or given. Its other values are
assumptions. A run gets a notice if its load lies well outside the measured ones, or if it depends on an assumed key.

A result's ranges show the doubt in the keys that the profile's fits disagree on. Beside ranges, the notices keep to the
doubt that those cannot show.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from ssdtwin.common.notices import Notice
from ssdtwin.common.units import format_count, format_size
from ssdtwin.device_models.profiles import Profile
from ssdtwin.device_models.schemas.calibration import CalibrationRecord, MeasuredLoads, load_kind

# A calibration whose mean error in IOPS is above this gets a notice.
POOR_ERROR = 0.15
# So does one whose median error in the p99 of writes is above this. Real drives stall in ways that no model has.
_POOR_TAIL_ERROR = 0.6
# A run may exceed the measured sizes, depths and jobs by this factor without a notice.
_MARGIN = 2
_NOT_OF_THE_DRIVE = ("description", "class", "price", "rig", "state", "published.", "calibration.")


class Shape(NamedTuple):
    """The access pattern and the number of jobs, which are known for a generated load but not a trace or a query."""

    random: bool
    jobs: int


class Demand(NamedTuple):
    """What a run asked of a drive: the mean size of its `read`s and `write`s, and its mean requests outstanding.

    `uses` has keys that it is known to rely on.
    """

    sizes_bytes: dict[str, float]
    outstanding: float
    shape: Shape | None = None
    uses: tuple[str, ...] = ()


class _Assumption(Notice):
    """`beside_ranges` takes its place in a result with ranges, and is None if those say it all."""

    beside_ranges: Notice | None


def _assumption(notice: Notice, beside_ranges: Notice | None) -> Notice:
    both = _Assumption(notice.code, notice, notice.option, notice.subject)
    both.beside_ranges = beside_ranges
    return both


def beside_ranges(notices: Iterable[Notice]) -> Iterator[Notice]:
    """A result's notices, once it has ranges over all its fits."""
    return filter(None, (each.beside_ranges if isinstance(each, _Assumption) else each for each in notices))


def _beyond_the_range(seen: Sequence[MeasuredLoads], noun: str, size_bytes: float, demand: Demand) -> Iterator[str]:
    least_bytes, most_bytes = min(each.least_bytes for each in seen), max(each.most_bytes for each in seen)
    shallowest, deepest = min(each.shallowest for each in seen), max(each.deepest for each in seen)
    jobs = max(each.jobs for each in seen)
    if size_bytes > _MARGIN * most_bytes:
        yield f"{noun} over {format_size(most_bytes)}"
    elif size_bytes < least_bytes / _MARGIN:
        yield f"{noun} under {format_size(least_bytes)}"
    if demand.outstanding > _MARGIN * deepest:
        yield f"{noun} at a depth over {deepest}"
    elif max(demand.outstanding, 1) < shallowest / _MARGIN:
        yield f"{noun} at a depth under {shallowest}"
    # One job cannot show whether its core or the drive is the limit.
    if demand.shape and demand.shape.jobs > (_MARGIN * jobs if jobs > 1 else 1):
        yield f"{noun} from over {format_count(jobs, 'job')}"


def _unmeasured(record: CalibrationRecord, demand: Demand) -> Iterator[str]:
    measured_ops = set()
    for op, size_bytes in demand.sizes_bytes.items():
        by_pattern = {random: record.loads.get(load_kind(op, random)) for random in (True, False)}
        if not any(by_pattern.values()):
            yield f"{op}s"
            continue
        measured_ops.add(op)
        nouns = {True: f"random {op}s", False: f"sequential {op}s"}
        patterns = [demand.shape.random] if demand.shape else list(by_pattern)
        yield from (nouns[random] for random in patterns if not by_pattern[random])
        if seen := [each for random in patterns if (each := by_pattern[random])]:
            yield from _beyond_the_range(seen, nouns[patterns[0]] if demand.shape else f"{op}s", size_bytes, demand)
    if len(measured_ops) > 1 and "mix" not in record.loads:
        yield "mixes of reads and writes"


def _of_keys(
    drive: Profile, record: CalibrationRecord, keys: list[str], words: Callable[[list[str]], str], option: str | None
) -> Notice:
    def notice(named: list[str], ending: str = "") -> Notice:
        return Notice("key-not-measured", words(named) + ending, option, " ".join([drive.name, *named]))

    same_in_all = [key for key in keys if key not in record.alternatives]
    return _assumption(notice(keys), notice(same_in_all, "; the ranges leave that doubt out") if same_in_all else None)


def _misses(record: CalibrationRecord, demand: Demand) -> Iterator[str]:
    """Those of the recorded errors that are large, and of a kind of load that the run may be."""
    for each in record.errors:
        ops = [op for op in ("read", "write") if op in each.load] or ["read", "write"]
        other_pattern = demand.shape and ("sequential" if demand.shape.random else "random") in each.load
        if command := each.load.partition("zone commands: ")[2]:
            may_apply = f"zones.{command.split()[0]}" in demand.uses
        else:
            may_apply = not other_pattern and set(ops) <= demand.sizes_bytes.keys()
        if not may_apply:
            continue
        if each.iops > POOR_ERROR:
            yield f"the IOPS of the measured {each.load} by {each.iops:.0%}"
        elif (each.write_p99 or 0) > _POOR_TAIL_ERROR:
            yield f"the p99 of writes in the measured {each.load} by {each.write_p99:.0%}"


def _poorly_fitted(name: str, record: CalibrationRecord, demand: Demand) -> Iterator[Notice]:
    overall = max(record.fit_error or 0, record.cross_validated_error or 0)
    if len(record.errors) < 2 and overall > POOR_ERROR:
        text = f"{name} misses the measurements that it was calibrated on by {overall:.0%}, on average"
        yield Notice("poor-calibration", text, subject=name)
    elif misses := list(_misses(record, demand)):
        yield Notice("poor-calibration", f"{name} misses {' and '.join(misses)}, as its profile records", subject=name)


def _of_one_drive(drive: Profile, record: CalibrationRecord, demand: Demand) -> Iterator[Notice]:
    yield from _poorly_fitted(drive.name, record, demand)
    if gaps := list(_unmeasured(record, demand)):
        effect = "this result depends" if demand.shape else "any in this run depend"
        cause = f"{drive.name} was calibrated on no {' and no '.join(gaps)}, so"
        notice = Notice("load-not-measured", f"{cause} {effect} on assumed values", None, " ".join([drive.name, *gaps]))
        unchecked = "these ranges" if demand.shape else "the ranges, if this run has such loads"
        yield _assumption(notice, notice.reworded(f"{cause} no measurement has checked {unchecked}"))
    known = {*record.pinned, *record.fitted}

    def depends_on(keys: list[str]) -> str:
        return f"this result depends on {' and '.join(keys)}, which the measurements of {drive.name} did not fix"

    def changes(keys: list[str]) -> str:
        return (
            f"the measurements of {drive.name} did not fix {' or '.join(keys)}, so the effect of the change "
            "shows how the model behaves, and perhaps not that drive"
        )

    if used := [key for key in demand.uses if key not in known and key not in drive.overrides]:
        yield _of_keys(drive, record, used, depends_on, None)
    if changed := [key for key in drive.overrides if key not in known and not key.startswith(_NOT_OF_THE_DRIVE)]:
        yield _of_keys(drive, record, changed, changes, "--set")


def assumption_notices(profile: Profile, demand: Demand) -> Iterator[Notice]:
    """For the calibrated drives in `profile`. A member of an array is taken to get its share of the depth."""
    shared = demand._replace(outstanding=demand.outstanding / max(len(profile.drives), 1))
    for drive in {part.name: part for part in profile.walk()}.values():
        if drive.settings and drive.settings.calibration.loads:
            yield from _of_one_drive(drive, drive.settings.calibration, shared)
