"""From what the user names to the files of one trace."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, cast

from ssdtwin.common.errors import InputError
from ssdtwin.common.notices import Notice
from ssdtwin.common.output import PathLike
from ssdtwin.traces.pipes import STANDARD_INPUT, Pipe

if TYPE_CHECKING:
    import pandas as pd

    from ssdtwin.traces.reader import TraceInfo

    Frame: TypeAlias = pd.DataFrame
else:
    # Models of options read their annotations at start-up, which must not load pandas.
    Frame = type("DataFrame", (), {})

TraceName: TypeAlias = PathLike | Frame | Sequence[PathLike | Frame]

_PACKED_SUFFIXES = ("", ".gz", ".xz", ".bz2", ".zst")
_PER_CPU = re.compile(rf"(.*)\.blktrace\.(\d+)({'|'.join(map(re.escape, _PACKED_SUFFIXES))})", re.DOTALL)


class Snapshot(NamedTuple):
    """A trace that has been read already, with its options: its requests, and what was found of it."""

    path: Path
    info: "TraceInfo"
    info_with_zone_commands: "TraceInfo"


@dataclass(frozen=True)
class TraceFiles:
    """`origins` has a path or a `Pipe` for each of the `paths`, or else one frame or snapshot.

    `layouts` caches the layouts of tables, since a trace may be opened many times.
    """

    name: str
    paths: tuple[Path, ...]
    notices: tuple[Notice, ...]
    origins: tuple[Any, ...] = field(compare=False)
    layouts: dict[Any, Any] = field(default_factory=dict, compare=False)
    keeps_zone_commands: bool = False

    def with_zone_commands(self) -> "TraceFiles":
        return replace(self, keeps_zone_commands=True)

    @property
    def known_info(self) -> "TraceInfo | None":
        if not isinstance(snapshot := self.origins[0], Snapshot):
            return None
        return snapshot.info_with_zone_commands if self.keeps_zone_commands else snapshot.info


def _capture_and_cpu(path: Path) -> tuple[Path, int | None]:
    match = _PER_CPU.fullmatch(path.name)
    return (path.parent / f"{match[1]}.blktrace.*{match[3]}", int(match[2])) if match else (path, None)


def _members(capture: Path) -> list[Path]:
    siblings = capture.parent.iterdir() if capture.parent.is_dir() else []
    return [path for path in siblings if _capture_and_cpu(path)[0] == capture]


def _expand(path: Path) -> list[Path]:
    if path.is_dir():
        files = sorted(entry for entry in path.iterdir() if entry.is_file() and not entry.name.startswith("."))
        if not files:
            raise InputError(
                f"{path}: the folder has no files, and its folders are not searched; name the trace itself"
            )
        return [file for file in files if _PER_CPU.fullmatch(file.name)] or files
    if path.exists():
        return [path]
    # blktrace's own tools take the name without its suffix.
    for suffix in _PACKED_SUFFIXES:
        if members := _members(path.parent / f"{path.name.removesuffix('.blktrace')}.blktrace.*{suffix}"):
            return members
    raise InputError(f"{path}: there is no such file or folder")


def _origin(path: Path) -> Path | Pipe:
    if path.is_fifo() or path.is_socket():
        return Pipe(path)
    if not path.is_file():
        kind = "a terminal or a device" if path.is_char_device() else "a device or a folder"
        raise InputError(f"{path}: is {kind}; name a trace's file, or pipe one in and name it as -")
    return path


def _files_or_frame(name: Any) -> Sequence[Any]:
    if isinstance(name, str | os.PathLike):
        return _expand(STANDARD_INPUT if str(name) == "-" else Path(name))
    if not hasattr(name, "columns") and not isinstance(name, Snapshot):
        raise TypeError(f"a trace is a path, a pandas frame or an Arrow table, and not {type(name).__name__}")
    return [name]


def _per_cpu_set(capture: Path, named_files: int) -> TraceFiles:
    by_cpu = sorted((_capture_and_cpu(path)[1] or 0, path) for path in _members(capture))
    notices = []
    if len(by_cpu) > named_files:
        notices.append(
            Notice(
                "all-cpu-files-read",
                f"read all {len(by_cpu)} files of {capture}, since one CPU's file holds only part of the I/O",
            )
        )
    if by_cpu[-1][0] >= len(by_cpu):
        notices.append(
            Notice(
                "cpu-files-missing",
                f"{capture} lacks the files of some CPUs below {by_cpu[-1][0]}, so requests may be missing",
            )
        )
    paths = tuple(path for _, path in by_cpu)
    return TraceFiles(str(capture), paths, tuple(notices), tuple(map(_origin, paths)))


def _folder_notices(folder: Path) -> Iterator[Notice]:
    taken = _expand(folder)
    others = sorted(entry.name for entry in folder.iterdir() if entry not in taken and not entry.name.startswith("."))
    if others:
        yield Notice(
            "files-left-out",
            f"left out {', '.join(others[:4])}{', ...' * bool(others[4:])} in {folder}; name any that is a trace",
        )
    if taken[1:] and not _PER_CPU.fullmatch(taken[0].name):
        yield Notice(
            "files-run-at-once",
            f"the files of {folder} run at once; if they are parts of one trace, join them with cat",
        )


def find_traces(trace: TraceName) -> list[TraceFiles]:
    """Accepts files, pipes, `-`, frames, folders, the files of a per-CPU set, or that set's name without `.blktrace.N`.

    The traces keep their order. A set is one trace, and any other file is one each time that it is named. Nothing is
    opened yet.
    """
    is_one = isinstance(trace, str | os.PathLike) or hasattr(trace, "columns")
    names = cast(Sequence[Any], [trace] if is_one else list(cast(Sequence[Any], trace)))
    named = [each for name in names for each in _files_or_frame(name)]
    if not named:
        raise InputError("no trace was given; name one")
    origins = {file: _origin(file) for file in named if isinstance(file, Path)}
    traces: list[TraceFiles] = []
    sets = set()
    for each in named:
        if isinstance(each, Snapshot):
            traces.append(TraceFiles(each.info.trace, (each.path,), (), (each,)))
            continue
        if not isinstance(each, Path):
            traces.append(TraceFiles(f"frame {len(traces) + 1}" if named[1:] else "the frame", (), (), (each,)))
            continue
        capture, cpu = _capture_and_cpu(each)
        if cpu is None:
            name = "standard input" if each == STANDARD_INPUT else str(each)
            traces.append(TraceFiles(name, (each,), (), (origins[each],)))
        elif capture not in sets:
            sets.add(capture)
            traces.append(_per_cpu_set(capture, sum(_capture_and_cpu(file)[0] == capture for file in origins)))
    folders = [Path(name) for name in names if isinstance(name, str | os.PathLike) and Path(name).is_dir()]
    notices = tuple(notice for folder in folders for notice in _folder_notices(folder))
    return [replace(traces[0], notices=traces[0].notices + notices), *traces[1:]]


def find_trace(trace: TraceName) -> TraceFiles:
    traces = list({each.name: each for each in reversed(find_traces(trace))}.values())[::-1]
    if traces[1:]:
        listed = ", ".join(each.name for each in traces[:4]) + (", ..." if traces[4:] else "")
        raise InputError(f"expected one trace but found {len(traces)} ({listed}); name one of them")
    return traces[0]
