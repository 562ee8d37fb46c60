"""From what the user names to the files of one trace."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ssdtwin.common.errors import InputError
from ssdtwin.common.output import PathLike

TraceName = PathLike | Sequence[PathLike]

_PER_CPU = re.compile(r"(.*)\.blktrace\.(\d+)", re.DOTALL)


@dataclass(frozen=True)
class TraceFiles:
    name: str
    paths: tuple[Path, ...]
    notices: tuple[str, ...]


def _capture_and_cpu(path: Path) -> tuple[Path, int | None]:
    match = _PER_CPU.fullmatch(path.name)
    return (path.parent / f"{match[1]}.blktrace.*", int(match[2])) if match else (path, None)


def _members(capture: Path) -> list[Path]:
    siblings = capture.parent.iterdir() if capture.parent.is_dir() else []
    return [path for path in siblings if _capture_and_cpu(path)[0] == capture]


def _expand(path: Path) -> list[Path]:
    if path.is_dir():
        files = sorted(entry for entry in path.iterdir() if entry.is_file() and not entry.name.startswith("."))
        if not files:
            raise InputError(f"{path}: the folder has no files; name the trace itself")
        return [file for file in files if _PER_CPU.fullmatch(file.name)] or files
    if path.exists():
        return [path]
    # blktrace's own tools take the name without its suffix.
    members = _members(path.parent / f"{path.name.removesuffix('.blktrace')}.blktrace.*")
    if not members:
        raise InputError(f"{path}: there is no such file or folder")
    return members


def _per_cpu_set(capture: Path, named_files: int) -> TraceFiles:
    by_cpu = sorted((_capture_and_cpu(path)[1] or 0, path) for path in _members(capture))
    notices = []
    if len(by_cpu) > named_files:
        notices.append(f"read all {len(by_cpu)} files of {capture}, since one CPU's file holds only part of the I/O")
    if by_cpu[-1][0] >= len(by_cpu):
        notices.append(f"{capture} lacks the files of some CPUs below {by_cpu[-1][0]}, so requests may be missing")
    return TraceFiles(str(capture), tuple(path for _, path in by_cpu), tuple(notices))


def find_traces(trace: TraceName) -> list[TraceFiles]:
    """Accepts files, folders, the files of a per-CPU set, or that set's name without `.blktrace.N`.

    The traces keep their order. A set is one trace, and any other file is one each time that it is named.
    """
    names = [trace] if isinstance(trace, str | os.PathLike) else trace
    named = [file for name in names for file in _expand(Path(name))]
    if not named:
        raise InputError("no trace was given; name one")
    traces, sets = [], set()
    for file in named:
        capture, cpu = _capture_and_cpu(file)
        if cpu is None:
            traces.append(TraceFiles(str(file), (file,), ()))
        elif capture not in sets:
            sets.add(capture)
            traces.append(_per_cpu_set(capture, sum(_capture_and_cpu(each)[0] == capture for each in set(named))))
    return traces


def find_trace(trace: TraceName) -> TraceFiles:
    traces = list(dict.fromkeys(find_traces(trace)))
    if traces[1:]:
        listed = ", ".join(each.name for each in traces[:4]) + (", ..." if traces[4:] else "")
        raise InputError(f"expected one trace but found {len(traces)} ({listed}); name one of them")
    return traces[0]
