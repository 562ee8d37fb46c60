"""Telling fio's results, a trace and queries apart by their content."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ssdtwin.common.decoding import peek_text
from ssdtwin.common.errors import InputError
from ssdtwin.common.output import PathLike
from ssdtwin.traces.detection import trace_format_of
from ssdtwin.traces.files import find_trace
from ssdtwin.traces.options import TraceOptions
from ssdtwin.validation.readers.reading import find_result_files, read_results

Kind = Literal["fio", "trace", "queries"]
Results = PathLike | Sequence[PathLike] | None

KIND_WORDS = {"fio": "fio results", "trace": "a trace", "queries": "queries"}

_SQL = re.compile(r"(?:\s|--[^\n]*+|/\*(?>.*?\*/))*+select\b", re.IGNORECASE | re.DOTALL)
_QUERY_LIST = re.compile(r"""^[ \t]*(\[\[?[ \t]*quer(y|ies)[ \t]*]|query[ \t]*=[ \t]*\[|sql[ \t]*=)""", re.MULTILINE)


@dataclass(frozen=True)
class Inputs:
    """`names` are what the reader of that kind takes, and `files` all that it will open."""

    kind: Kind
    names: tuple[Path, ...]
    files: tuple[Path, ...]


def is_sql(path: Path) -> bool:
    return path.suffix.lower() == ".sql" or bool(_SQL.match(peek_text(path)))


def _kind_of_file(path: Path) -> Kind:
    """A file of no known kind counts as fio's, because that reader gives the most helpful error."""
    if not path.is_file() or not os.access(path, os.R_OK):
        return "fio"
    if is_sql(path) or _QUERY_LIST.search(peek_text(path)):
        return "queries"
    # A CPU that did no I/O leaves an empty file.
    return "trace" if trace_format_of(path) or path.match("*.blktrace.[0-9]*") else "fio"


def _holds_results(path: Path) -> bool:
    try:
        return bool(read_results(path).points)
    except InputError:
        return False


def _sort_folder(folder: Path) -> list[tuple[Kind, Path]]:
    """Among fio's results, any other file is a stray, which their reader names and skips."""
    files = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
    others = [(kind, file) for file in files if (kind := _kind_of_file(file)) != "fio"]
    return [("fio", folder)] if not others or _holds_results(folder) else list(others)


def _sort(path: Path, expect_queries: bool) -> list[tuple[Kind, Path]]:
    if path.is_dir():
        return _sort_folder(path)
    # A list that is too broken to recognise is better explained by its own reader.
    if expect_queries and path.suffix == ".toml" and path.is_file() and not _holds_results(path):
        return [("queries", path)]
    if path.exists():
        return [(_kind_of_file(path), path)]
    return [("trace", file) for file in find_trace(path).paths]


def find_inputs(results: Results, db: PathLike | None, reading: TraceOptions) -> Inputs:
    names = [results] if isinstance(results, str | os.PathLike) else results or []
    # These are for the traces that their content does not give away.
    if names and (reading.format or reading.columns):
        return Inputs("trace", tuple(map(Path, names)), find_trace(names).paths)
    found = list(dict.fromkeys(each for name in names for each in _sort(Path(name), db is not None)))
    examples = dict(reversed(found))
    if len(examples) > 1:
        listed = " and ".join(f"{KIND_WORDS[kind]} ({path})" for kind, path in sorted(examples.items()))
        raise InputError(f"cannot compare {listed} in one call; validate each kind on its own", code="mixed-inputs")
    if not examples and db is None:
        raise InputError(
            "there is nothing to compare; name fio results or a trace, or give --db for queries", code="no-results"
        )
    kind: Kind = found[0][0] if found else "queries"
    paths = tuple(path for _, path in found)
    if kind == "queries":
        return Inputs(kind, paths, paths)
    return Inputs(kind, paths, tuple(find_trace(paths).paths if kind == "trace" else find_result_files(paths)))
