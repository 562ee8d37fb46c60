"""The marks of one submission or of a class, and their CSV."""

import csv
import io
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from ssdtwin.common.display import Displayed
from ssdtwin.common.file_endings import check_ending
from ssdtwin.common.notices import Notice
from ssdtwin.common.output import PathLike, atomic_output, check_replaceable
from ssdtwin.common.text import spreadsheet_value

if TYPE_CHECKING:
    import pandas as pd

_LONGEST_ANSWER, _LONGEST_WRITING = 80, 10_000
_FIRST_COLUMNS = ("file", "student", "lab", "seed", "points", "out_of", "passed", "error")


def shown(value: Any, characters: int = _LONGEST_ANSWER) -> str:
    """An answer as text of a bounded length."""
    text = "" if value is None else value if isinstance(value, str) else json.dumps(value)
    return text if len(text) <= characters else f"{text[: characters - 1]}…"


@dataclass(frozen=True)
class MarkedAnswer:
    question: str
    status: Literal["right", "wrong", "blank"]
    answer: Any = field(repr=False)
    hint: str | None


@dataclass(frozen=True)
class Submission:
    """One that could not be read has an `error`, and no points: not even 0."""

    file: str
    student: str | None = None
    lab: str | None = None
    seed: int | None = None
    points: int | None = None
    out_of: int | None = None
    passed: bool = False
    error: str | None = None
    questions: tuple[MarkedAnswer, ...] = ()
    predictions: dict[str, Any] = field(default_factory=dict)
    written: dict[str, Any] = field(default_factory=dict)
    unknown_keys: tuple[str, ...] = ()

    def row(self) -> dict[str, Any]:
        row = {name: getattr(self, name) for name in _FIRST_COLUMNS}
        for each in self.questions:
            row[f"{self.lab}.{each.question}"] = int(each.status == "right")
            is_number = type(each.answer) in (int, float)
            row[f"{self.lab}.{each.question}.answer"] = each.answer if is_number else shown(each.answer)
        row |= {f"{self.lab}.predicted.{name}": shown(value) for name, value in self.predictions.items()}
        return row | {f"{self.lab}.{name}": shown(value, _LONGEST_WRITING) for name, value in self.written.items()}


@dataclass(frozen=True)
class Marks(Displayed):
    """`out` is the CSV of a class's marks, if one was written."""

    submissions: tuple[Submission, ...]
    notices: tuple[Notice, ...] = ()
    out: str | None = None

    @property
    def passed(self) -> bool:
        return all(each.passed for each in self.submissions)

    @property
    def points(self) -> int:
        return sum(each.points or 0 for each in self.submissions)

    @property
    def out_of(self) -> int:
        return sum(each.out_of or 0 for each in self.submissions)

    @property
    def frame(self) -> "pd.DataFrame":
        """A row for each submission, as in the CSV."""
        import pandas as pd

        return pd.DataFrame([each.row() for each in self.submissions], dtype=object)

    def to_dict(self) -> dict[str, Any]:
        return {"passed": self.passed, "points": self.points, "out_of": self.out_of} | asdict(self)


def check_csv_path(path: PathLike) -> None:
    """Only earlier marks may be replaced, since a student's work can have any name."""
    check_ending(path, "CSV")
    header = ",".join(_FIRST_COLUMNS).encode()
    check_replaceable(Path(path), lambda start: start.startswith(header), "a CSV of marks", "choose another --out")


def write_csv(marks: Marks, path: PathLike) -> None:
    rows, text = [each.row() for each in marks.submissions], io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(name for row in rows for name in row)))
    writer.writeheader()
    for row in rows:
        writer.writerow(
            {name: spreadsheet_value(cell) if isinstance(cell, str) else cell for name, cell in row.items()}
        )
    with atomic_output(path) as stream:
        stream.write(text.getvalue().encode(errors="replace"))
