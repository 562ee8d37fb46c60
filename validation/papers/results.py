"""What a reproduction found."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import pandas as pd

from ssdtwin.common.display import Displayed
from ssdtwin.common.notices import Notice
from ssdtwin.validation.papers.causes import CAUSES
from ssdtwin.validation.papers.checks import Check
from ssdtwin.validation.papers.paper import Claim, Figure


@dataclass(frozen=True)
class ClaimResult:
    """`paper`, `ours` and `unit` are those of the check that comes off worst. `paper` is None for a bare ordering.

    It `holds` if all its checks do. One that is `ordering_only` judges none of the paper's numbers, so it can hold
    however far ours are from them. `cause` explains a miss on the paper's own drives.
    """

    id: str
    statement: str
    paper: float | None
    ours: float
    unit: str
    fitted: bool
    holds: bool
    ordering_holds: bool
    ordering_only: bool
    cause: str | None
    checks: tuple[Check, ...]

    @property
    def worst(self) -> Check:
        return _worst(self.checks)


def _worst(checks: Sequence[Check]) -> Check:
    def badness(check: Check) -> tuple[bool, bool, bool, float]:
        missed = 0 if check.number_holds is None and check.ordering_holds is None else abs(check.error or 0)
        return check.ordering_holds is False, not check.holds, check.paper is not None, missed

    return max(checks, key=badness)


def judged(claim: Claim, checks: Sequence[Check], is_papers_setting: bool) -> ClaimResult:
    worst, holds = _worst(checks), all(check.holds for check in checks)
    return ClaimResult(
        id=claim.id,
        statement=claim.statement,
        paper=worst.paper,
        ours=worst.ours,
        unit=worst.unit.strip(),
        fitted=claim.is_fitted and is_papers_setting,
        holds=holds,
        ordering_holds=all(check.ordering_holds is not False for check in checks),
        ordering_only=not any(check.judges_number for check in checks),
        cause=CAUSES.get(claim.id) if is_papers_setting and not holds else None,
        checks=tuple(checks),
    )


@dataclass(frozen=True)
class PaperResult:
    """`scale` is the share of the paper's sizes. `host_factor` is None if no factor was fitted."""

    name: str
    title: str
    scale: float
    host_factor: float | None
    wall_s: float
    figures: tuple[Figure, ...]


@dataclass(frozen=True)
class Reproduction(Displayed):
    """`device` is None for the papers' own drives."""

    device: str | None
    claims: tuple[ClaimResult, ...]
    papers: tuple[PaperResult, ...]
    out: str | None
    notices: tuple[Notice, ...]

    @property
    def frame(self) -> pd.DataFrame:
        """A row for each check."""
        return pd.DataFrame(
            {"id": claim.id, "fitted": claim.fitted, **asdict(check)} for claim in self.claims for check in claim.checks
        )
