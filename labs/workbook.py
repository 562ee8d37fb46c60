"""What a lab's notebook uses: its variant, and a way to keep answers."""

import json
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ssdtwin.common.errors import InputError, suggest
from ssdtwin.common.output import PathLike
from ssdtwin.labs.answer_file import SUFFIX, AnswerSheet, read_sheet, write_sheet
from ssdtwin.labs.marking import check_lab
from ssdtwin.labs.marks import Marks
from ssdtwin.labs.questions import MarkingContext
from ssdtwin.labs.syllabus import find_lab


def _as_data(name: str, value: Any) -> Any:
    try:
        return json.loads(json.dumps(value, allow_nan=False, default=_listed))
    except (TypeError, ValueError, RecursionError):
        raise InputError(f"{name}: {value!r:.60} cannot be kept; give a finite number, text or a list") from None


def _listed(value: Any) -> Any:
    return list(value) if isinstance(value, range) else value.tolist() if hasattr(value, "tolist") else value


def _is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


class OpenLab:
    """Each answer is saved at once. The None or "" of a cell that is not filled in leaves a saved one as it is."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        sheet = self._read()
        self.setup = sheet.lab.setup(sheet.seed)
        self._lab = sheet.lab
        self._questions = [each.name for each in sheet.lab.questions(sheet.seed, MarkingContext({}, path.parent))]

    def _read(self) -> AnswerSheet:
        try:
            return read_sheet(self.path)
        except InputError as error:
            raise error.at(str(self.path)) from None

    def _keep(self, values: Mapping[str, Any], names: Collection[str], noun: str) -> None:
        for name in values:
            if name not in names:
                raise InputError(f"{name}: is not a {noun} of this lab; {suggest(name, names)}")
        sheet = self._read()
        given = {name: _as_data(name, value) for name, value in values.items() if not _is_blank(value)}
        if given:
            write_sheet(self.path, replace(sheet, answers=sheet.answers | given))

    def predict(self, **guesses: Any) -> None:
        self._keep(guesses, self._lab.predictions, "prediction")

    def answer(self, **answers: Any) -> None:
        self._keep(answers, [*self._questions, *self._lab.written], "question")

    def check(self) -> Marks:
        return check_lab(self.path)


def open_lab(name: str | int, folder: PathLike = ".") -> OpenLab:
    """The copy of a lab that `start_lab` wrote in `folder`."""
    lab = find_lab(name)
    path = Path(folder) / f"{lab.name}{SUFFIX}"
    if not path.exists():
        raise InputError(
            f"{path.resolve()}: is missing; keep it beside the notebook, or make a copy of both with "
            f"`ssdtwin lab start {lab.name} DIR`"
        )
    return OpenLab(path)
