"""The papers' claims beside our results, in words."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ssdtwin.common.units import format_count, format_time
from ssdtwin.reports.text import Summary, TextTable
from ssdtwin.validation.papers.checks import TOLERANCE, Check, amount

if TYPE_CHECKING:
    from ssdtwin import ClaimResult, Reproduction


def _verdict(judged: "Check | ClaimResult") -> str:
    return "holds" if judged.holds else "ordering differs" if judged.ordering_holds is False else "number misses"


def _claim_row(claim: "ClaimResult") -> tuple[str, ...]:
    worst, kind = claim.worst, "fitted" if claim.fitted else "predicted"
    return claim.id, claim.statement, worst.stated, amount(worst.ours, worst.unit), kind, _verdict(claim)


def _check_rows(claim: "ClaimResult") -> Iterator[tuple[str, ...]]:
    for check in claim.checks:
        verdict = "not judged" if (check.ordering_holds, check.number_holds) == (None, None) else _verdict(check)
        yield claim.id, check.what, check.stated, amount(check.ours, check.unit), verdict


def _finding(result: "Reproduction") -> tuple[str, list[tuple[str, str]]]:
    claims = result.claims
    place = f"On {result.device}" if result.device else "On the papers' drives"
    if not claims:
        return "A method pays where its ratio is above 1.05.", []
    predicted, fitted = ([each for each in claims if each.fitted == kind] for kind in (False, True))
    counts = {
        "Predicted claims that hold": (sum(each.holds for each in predicted), len(predicted)),
        "Fitted claims that hold": (sum(each.holds for each in fitted), len(fitted)),
        "Claims with the right ordering": (sum(each.ordering_holds for each in claims), len(claims)),
    }
    (held, _), (fits, _), (ordered, _) = counts.values()
    parts = [f"{held} of {format_count(len(predicted), 'predicted claim')}"] * bool(predicted)
    parts += [f"{fits} of {format_count(len(fitted), 'fitted claim')}"] * bool(fitted)
    finding = f"{place}, {' and '.join(parts)} held within {TOLERANCE:.0%}. "
    finding += f"The ordering was right in {ordered} of {len(claims)}."
    return finding, [(name, f"{count} of {total}") for name, (count, total) in counts.items() if total]


def _limit_tables(result: "Reproduction") -> Iterator[TextTable]:
    for figure in (figure for paper in result.papers if paper.name == "limits" for figure in paper.figures):
        rows = [(curve.name, *(f"{y:.2f}" for y in curve.y)) for curve in figure.curves]
        yield TextTable(f"{figure.title}: {figure.y_title}", (figure.x_title, *map(str, figure.curves[0].x)), rows)


def summary(result: "Reproduction") -> Summary:
    finding, headline = _finding(result)
    runs = [
        (
            each.name,
            f"{each.scale:g}",
            f"{each.host_factor:g}" if each.host_factor else "not fitted",
            format_time(each.wall_s),
            each.title,
        )
        for each in result.papers
    ]
    causes = [(claim.id, claim.cause) for claim in result.claims if claim.cause]
    first = [
        TextTable(
            "Each claim, by its worst check", ("", "", "paper", "ours", "", ""), list(map(_claim_row, result.claims))
        ),
        TextTable("Why they miss", (), causes),
        *_limit_tables(result),
    ]
    checks = [row for claim in result.claims for row in _check_rows(claim)]
    rest = [
        TextTable("Every check", ("", "", "paper", "ours", ""), checks),
        TextTable("The runs", ("name", "scale", "host's factor", "took", "paper"), runs),
    ]
    first, rest = ([table for table in tables if table.rows] for tables in (first, rest))
    return Summary("The papers", finding, first + rest, result.notices, headline, len(first))
