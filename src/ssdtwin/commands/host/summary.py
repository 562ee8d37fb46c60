"""This machine's fitted CPU costs, as a finding and tables."""

from ssdtwin import MeasuredHost
from ssdtwin.common.units import format_size, format_time
from ssdtwin.rendering.text import Summary, TextTable


def summary(result: MeasuredHost) -> Summary:
    costs = [
        ("cores", str(result.cores)),
        ("cache", format_size(result.cache_bytes)),
        *((key, f"{value:g}") for key, value in result.cost.items()),
    ]
    cases = [
        (case.name, format_time(case.measured_cpu_s), format_time(case.predicted_cpu_s), f"{case.error:+.0%}")
        for case in result.cases
    ]
    return Summary(
        "Host",
        f"Wrote {result.out}. It predicts a query's CPU time with a median error of {result.median_error:.0%}, and "
        f"{result.worst_error:.0%} at worst.",
        [
            TextTable("Fitted", (), costs),
            TextTable("Each query, predicted from the others", ("query", "measured", "predicted", "error"), cases),
        ],
        result.notices,
        [
            ("Median error", f"{result.median_error:.0%}"),
            ("Worst error", f"{result.worst_error:.0%}"),
            ("Queries", str(len(cases))),
            ("Cores", str(result.cores)),
        ],
    )
