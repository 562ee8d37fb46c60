"""Running one point, in whichever process has been given it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ssdtwin.common.errors import SsdtwinError
from ssdtwin.workloads.sweeps.commands import EXEC, Command

FIT_FIGURES = "fit_figures"


@dataclass(frozen=True)
class Task:
    """`key` is a digest of all that its result depends on, unless it runs the user's code and so is not reusable.

    Tasks with the same `ageing_key` can start from one aged drive.
    """

    key: str
    command: Command
    arguments: dict[str, Any]
    runs_alone: bool = False
    is_reusable: bool = True
    ageing_key: str | None = None


@dataclass(frozen=True)
class Outcome:
    """The result as `--json` gives it, with the fits' figures under `FIT_FIGURES`, or else the cause of the failure."""

    result: dict[str, Any] | None = None
    error: str | None = None


Finished = Callable[[Task, Outcome], None]
"""Called with each task as it ends, on the thread that asked for them to be run."""


def run_task(task: Task) -> Outcome:
    try:
        # The sweep's workers already use every core.
        threads = {"range_threads": 1} if "ranges" in task.command.models else {}
        result = task.command.prepare(task.arguments | threads).run()
        if task.command != EXEC or not result.failure:
            return Outcome(result.to_dict() | {FIT_FIGURES: list(result.fit_figures)})
        return Outcome(error=result.failure)
    except SsdtwinError as error:
        return Outcome(error=str(error))
    except Exception as error:
        return Outcome(error=f"{type(error).__name__}: {error}")
