"""The options of `sweep`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any

from pydantic import Field, StrictBool

from ssdtwin.common.errors import option_error
from ssdtwin.common.options import AS_GIVEN, Flag, Options, Whole, WithProgress
from ssdtwin.common.output import PathLike

MAX_POINTS = 100_000

Workers = Annotated[int | None, Flag("Processes on this machine. Default: one a core.", "N"), Whole(1, 1024)]


def _varied(pairs: Sequence[str]) -> dict[str, str]:
    vary: dict[str, str] = {}
    for pair in pairs:
        key, equals, values = (part.strip() for part in pair.partition("="))
        if not equals or not key:
            raise option_error("--vary", "expected KEY=A,B,..., such as geometry.channels=2,4,8", value=pair)
        if key in vary:
            raise option_error("--vary", "is varied twice; give all its values at once", value=key)
        vary[key] = values
    return vary


class StudyOptions(Options):
    """What a study file can also give, under the same names."""

    command: Annotated[str | Callable[..., Any] | None, AS_GIVEN] = Field(default=None, kw_only=False)
    options: Mapping[str, Any] | None = Field(default=None, kw_only=False)
    vary: Annotated[
        Mapping[str, Any] | None,
        Flag(
            "A profile's key, device, or an option of the command: 2,4,8 or 2..16:2 or 4k..1m:x2.",
            "KEY=VALUES",
            repeats=True,
            parse=_varied,
        ),
    ] = None
    sample: Annotated[int | None, Flag("Run only so many combinations, at random.", "N"), Whole(1, 2**31)] = None
    repeats: Annotated[
        int | None, Flag("Run each with so many seeds, for confidence intervals.", "N"), Whole(1, MAX_POINTS)
    ] = None
    hold_capacity: Annotated[bool, Flag("Change the number of blocks so that the capacity stays the same.")] = False
    metric: Annotated[
        str | None, Flag("What to judge by, such as p99, iops or elapsed. Default: by the command.", "KEY")
    ] = None
    targets: Annotated[
        str | Sequence[str],
        Flag("List what meets it, such as 'p99<500us'.", "CONDITION", names=("--target",), repeats=True),
    ] = ()

    @property
    def target_list(self) -> list[str]:
        return [self.targets] if isinstance(self.targets, str) else list(self.targets)


class SweepOptions(StudyOptions, WithProgress):
    """Run `replay`, `run`, `query`, `partition` or `exec` with these `options`, at each combination of `vary`.

    A `study` file can give any of that. It runs a policy or a program that it names only with `allow_code`, and
    overwrites a target only with `destroy_data`. `scheduler` is a Dask address, cluster or client.
    """

    out: Annotated[PathLike, Flag("A folder for the results. Its finished points are used again.", "DIR")]
    study: PathLike | None = None
    workers: Workers = None
    scheduler: Annotated[Any, AS_GIVEN, Flag("Run on a Dask scheduler's workers.", "ADDRESS")] = None
    allow_code: Annotated[
        StrictBool, Flag("Let the study file run the policies and programs that it names, with all your rights.")
    ] = False
    destroy_data: Annotated[StrictBool, Flag("Let a replay overwrite its physical targets. Their data is lost.")] = (
        False
    )
