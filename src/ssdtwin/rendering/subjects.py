"""What a result is about, for a reader who has only its page: the drive, the load and the files that went in."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from ssdtwin.common.units import format_count, format_list, format_size

if TYPE_CHECKING:
    from ssdtwin import RunResult, SweepResult, Validation

_MOST_LISTED = 6
_LONGEST_SQL = 60
_SWEEP_COLUMNS = {
    "Drive": "device",
    "State": "state",
    "Trace": "trace",
    "Job file": "job_file",
    "Database": "db",
    "Query": "sql",
    "Table": "table",
}


def listed(names: Iterable[str | None]) -> str:
    """Each name once, and on one line."""
    return format_list([" ".join(name.split()) for name in dict.fromkeys(names) if name], _MOST_LISTED)


def generated_words(load: Mapping[str, Any]) -> str:
    """Of those fields of a generated load that are given."""
    words: dict[str, Callable[[Any], str]] = {
        "rw": str,
        "bs_bytes": format_size,
        "iodepth": "depth {}".format,
        "numjobs": lambda count: format_count(count, "job"),
    }
    parts = {key: show(load[key]) for key, show in words.items() if key in load}
    if "rw" in parts and 0 < load.get("rwmixread", 0) < 100:
        parts["rw"] += f" ({load['rwmixread']:g}% reads)"
    return ", ".join(parts.values())


def load_words(run: "RunResult") -> str | None:
    """None for a load that was a program's own."""
    if load := getattr(run, "load", None):
        return generated_words(vars(load))
    if sql := listed([getattr(run, "sql", None)]):
        return sql[:_LONGEST_SQL] + "…" * bool(sql[_LONGEST_SQL:])
    return next((getattr(run, name) for name in ("trace", "job_file", "table") if hasattr(run, name)), None)


def sweep_subject(result: "SweepResult") -> Iterator[tuple[str, str]]:
    """From its points' own results, so that it says what they ran with, whether that was given or a default."""
    points = result.frame[result.frame.status == "ok"]
    for words, column in _SWEEP_COLUMNS.items():
        if column in points and (names := listed(map(str, points[column].dropna()))):
            yield words, names
    same = {name: points[name].iloc[0] for name in points.columns if points[name].nunique(dropna=False) == 1}
    same = {name: value for name, value in same.items() if points[name].notna().all()}
    if load := generated_words({name.removeprefix("load."): same[name] for name in same if name.startswith("load.")}):
        yield "Load", load
    if pace := same.get("pacing.pace"):
        depth, speed = same.get("pacing.iodepth", "as varied"), same.get("pacing.speed", 1)
        words = {"recorded": "recorded times", "think": "recorded think times", "depth": f"depth {depth}"}[pace]
        yield "Pace", words + f", {speed:g} times as fast" * bool(speed != 1)
    changes = [json.loads(each).items() for each in points.overrides.unique()]
    if shared := [f"{key}={value}" for key, value in changes[0] if all((key, value) in each for each in changes)]:
        yield "Changed", ", ".join(shared)


def validation_subject(result: "Validation") -> list[tuple[str, str]]:
    noun = {"fio": "Measurements", "trace": "Trace", "queries": "Queries"}[result.kind]
    files = listed(getattr(getattr(row, "point", row), "file", None) for row in result.points)
    return [(noun, files)] * bool(files)
