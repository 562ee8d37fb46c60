"""Models beside their published figures, as a finding and a table."""

from ssdtwin.common.units import format_count, format_rate
from ssdtwin.rendering.run_tables import format_iops
from ssdtwin.rendering.text import Summary, TextTable
from ssdtwin.validation.compare.published import TOLERANCE, PublishedCheck


def figure_words(figure: str) -> str:
    return figure.removesuffix("_iops").replace("_", " ")


def summary(result: PublishedCheck) -> Summary:
    rows = []
    for check in result.figures:
        show = format_iops if check.figure.endswith("iops") else format_rate
        name = figure_words(check.figure)
        rows.append(
            (check.device, name, show(check.published), show(check.modelled), f"{round(check.error, 3) or 0:+.1%}")
        )
    met = sum(abs(check.error) <= TOLERANCE for check in result.figures)
    return Summary(
        "Published figures",
        f"The model meets {met} of {format_count(len(rows), 'published figure')} within {TOLERANCE:.0%}. A profile "
        "that was fitted to its figures is not tested by them.",
        [TextTable("", ("drive", "figure", "published", "modelled", "error"), rows)],
        [
            f"{each.device}, {each.figure}: {each.stated_miss.rstrip('.')}"
            for each in result.figures
            if each.stated_miss
        ],
        [
            (f"Within {TOLERANCE:.0%}", f"{met:,} of {len(rows):,}"),
            ("Worst error", f"{max((check.error for check in result.figures), key=abs, default=0):+.1%}"),
        ],
    )
