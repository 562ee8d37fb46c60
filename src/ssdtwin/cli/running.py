"""The flags that choose how a result is shown, and running a command under them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

from ssdtwin.common.commands import Prepared
from ssdtwin.common.display import Displayed
from ssdtwin.common.errors import InputError, option_error
from ssdtwin.common.options import Check, Flag, Options, OptionsT, Output
from ssdtwin.common.output import PathLike, check_outputs
from ssdtwin.rendering.terminal import progress_display, save_report, show

ResultT = TypeVar("ResultT")
ShownT = TypeVar("ShownT", bound=Displayed)


class Printed(Options):
    as_json: Annotated[bool, Flag("Print one JSON object.", names=("--json",))] = False


class Reported(Printed):
    """The report is one of the command's outputs, so `prepare` checks it with the others."""

    report: Annotated[PathLike | None, Flag("Write a report that opens offline.", "FILE.html"), Output("HTML")] = None


@dataclass(eq=False, repr=False)
class Mistaken(Check):
    """For a hidden flag: another command's, which is easily taken for one of this command's."""

    remedy: str

    def check(self, option: str, value: Any) -> None:
        raise option_error(option, self.remedy)


def check_report_is_apart(report: PathLike | None, places: Sequence[PathLike | None]) -> None:
    """For files and folders whose contents the command names itself. None of those ends in .html."""
    if report is not None and (target := Path(report).resolve()).suffix.lower() != ".html":
        for place in filter(None, places):
            if Path(place).resolve() in target.parents:
                raise InputError(f"{report}: could replace one of the files in {place}; end the report's name in .html")
    check_outputs([report], filter(None, places))


def run_with_progress(prepare: Callable[[OptionsT], Prepared[ResultT]], options: OptionsT) -> ResultT:
    with progress_display() as progress:
        return prepare(options.model_copy(update={"progress": progress})).run()


def present(result: ShownT, flags: Printed, *, details: bool = False) -> ShownT:
    show(result, flags.as_json, details)
    save_report(result, flags.report if isinstance(flags, Reported) else None)
    return result
