"""A sweep's answers, in words and tables."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from ssdtwin.commands.sweep.tenants import tenant_rows
from ssdtwin.common.latency import LATENCY_WORDS
from ssdtwin.common.units import format_count, format_list, format_rate, format_size, format_time
from ssdtwin.rendering.range_text import with_range
from ssdtwin.rendering.subjects import sweep_subject
from ssdtwin.rendering.tenant_tables import slowdown_text
from ssdtwin.rendering.text import UNKNOWN, Summary, TextTable, known_columns
from ssdtwin.workloads.sweeps.answers import FLAT_SHARE, Choice, Curve, differing_costs
from ssdtwin.workloads.sweeps.doubt import TIED_SHARE
from ssdtwin.workloads.sweeps.metrics import LONG_RUN, unit_of
from ssdtwin.workloads.sweeps.points import described
from ssdtwin.workloads.sweeps.results import LISTED_CHOICES, SweepResult
from ssdtwin.workloads.sweeps.sensitivity import Sensitivity
from ssdtwin.workloads.sweeps.tables import RANGE_ENDS
from ssdtwin.workloads.sweeps.values import text_of

_MOST_CASES, _MOST_ROWS = 24, LISTED_CHOICES
_LONGEST_VALUE, _MOST_NAMED = 40, 4
_WORDS = {
    "elapsed_s": "elapsed time",
    "iops": "IOPS",
    "bytes_per_s": "throughput",
    "energy_j": "energy (J)",
    "cpu_s": "CPU time",
    "write_amplification": "write amplification of the run",
    "long_run_write_amplification": "long-run write amplification",
    **{f"latency_us.{name}": f"{words} latency" for name, words in LATENCY_WORDS.items()},
}


def metric_words(metric: str) -> str:
    return _WORDS.get(metric, metric)


def short_text(value: Any) -> str:
    text = " ".join(text_of(value.item() if hasattr(value, "item") else value).split())
    return text if len(text) <= _LONGEST_VALUE else f"{text[: _LONGEST_VALUE // 2]}…{text[1 - _LONGEST_VALUE // 2 :]}"


def settings_text(values: Mapping[str, Any]) -> str:
    return described({key: short_text(value) for key, value in values.items()})


def shown(metric: str, value: Any) -> str:
    if value is None or math.isnan(value):
        return ""
    unit = unit_of(metric)
    if unit in ("us", "s"):
        return format_time(value / 1e6 if unit == "us" else value)
    if unit != "number":
        return format_size(value) if unit == "bytes" else format_rate(value)
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.2f}" if metric == "price" else f"{value:.4g}"


def shown_with_range(case: Any, metric: str) -> str:
    """`case` is a row of the summary."""
    low, high = (case.get(metric + end, math.nan) for end in RANGE_ENDS)
    return with_range(partial(shown, metric), float(case[metric]), None if math.isnan(low) else (low, high))


def bottleneck_words(bottleneck: str | None) -> str:
    return "none" if bottleneck == "load" else bottleneck or ""


def _value_text(result: SweepResult, row: int, metric: str) -> str:
    value, margins = float(result.summary[metric].iloc[row]), result.summary.get(f"{metric}_ci95")
    margin = math.nan if margins is None else float(margins.iloc[row])
    return shown_with_range(result.summary.iloc[row], metric) + (
        "" if math.isnan(margin) or not value else f" ±{margin / abs(value):.1%}"
    )


def _cases_table(result: SweepResult, title: str, rows: list[int], metrics: list[str]) -> TextTable:
    summary = result.summary.astype({name: float for name in metrics if name in result.summary})
    names = [name for name in dict.fromkeys(metrics) if name in summary and summary[name].iloc[rows].notna().any()]
    names = [name for name in names if name not in result.vary]
    has_bottleneck = "bottleneck" in summary

    def cells(row: int) -> Iterator[str]:
        yield from (short_text(summary[key].iloc[row]) for key in result.vary)
        for number, name in enumerate(names):
            yield _value_text(result, row, name) if summary.runs.iloc[row] else "failed" * (not number)
        if has_bottleneck:
            yield bottleneck_words(summary.bottleneck.fillna("").iloc[row])

    header = (*result.vary, *map(metric_words, names), *["bottleneck"] * has_bottleneck)
    return TextTable(title, header, [tuple(cells(row)) for row in rows])


def _all_cases(result: SweepResult) -> TextTable:
    rows, title = list(range(len(result.summary))), "Each case"
    if len(rows) > _MOST_CASES:
        order = result.summary[result.metric].sort_values(ascending=not result.more_is_better, kind="stable")
        rows, title = list(order.index[:_MOST_ROWS]), f"The best {_MOST_ROWS} of {len(rows):,} cases"
    usual = ["latency_us.mean", "latency_us.p99"] if result.command in ("run", "replay") else ["cpu_s"]
    title += f", with 95% intervals over {result.repeats:,} seeds" * (result.repeats > 1)
    return _cases_table(result, title, rows, [result.metric, *usual])


def _tenant_tables(result: SweepResult) -> Iterator[TextTable]:
    """A slowdown alone would flatter isolation, which also leaves a tenant less of the drive."""
    found = list(tenant_rows(result))
    rows = [
        (
            tenant,
            *(short_text(result.summary[key].iloc[row]) for key in result.vary),
            *(
                slowdown_text(each) if "slowdown" in name else shown(name, each) or UNKNOWN
                for name, each in own.items()
            ),
            shown(LONG_RUN, result.summary.iloc[row].get(LONG_RUN)) or UNKNOWN,
        )
        for tenant, row, own in found
    ]
    if rows:
        cases = len({row for _, row, _ in found})
        title = "Each tenant" + f", in the first {cases} cases" * (cases < len(result.summary))
        metrics = ("IOPS", "mean", "p99", "slowdown of mean", "of p99", "of IOPS", "amplification", "the drive's")
        yield known_columns(title, ("tenant", *result.vary, *metrics), rows)


def _best_table(result: SweepResult) -> TextTable:
    rows = [each.row for each in result.best]
    table = _cases_table(result, "The best for each drive or workload", rows, [result.metric, "price", "energy_j"])
    if not any(each.inseparable for each in result.best):
        return table

    def rivals(best: Choice) -> str:
        cases = result.summary[list(result.vary)].iloc[list(best.inseparable)].to_dict("records")
        differing = [
            {str(key): value for key, value in each.items() if value != best.values[str(key)]} for each in cases
        ]
        return format_list(list(map(settings_text, differing)), _MOST_NAMED, "; ")

    cells = [(*row, rivals(best)) for row, best in zip(table.rows, result.best, strict=True)]
    return table._replace(header=(*table.header, "the data cannot separate it from"), rows=cells)


def _flattening(curve: Curve) -> str:
    if curve.is_flat_throughout:
        return "flat throughout"
    return "still changing" if curve.flat_from is None else f"flat from {short_text(curve.flat_from)}"


def _curves_table(result: SweepResult) -> TextTable:
    curves = (
        result.curves if len(result.curves) <= _MOST_ROWS else [each for each in result.curves if each.has_best_case]
    )
    has_others = len(result.vary) > 1
    rows = [
        (
            each.key,
            *[settings_text(each.others)] * has_others,
            _flattening(each),
            shown(result.metric, each.metric),
            bottleneck_words(each.bottleneck),
        )
        for each in curves
    ]
    header = ("along", *["with"] * has_others, "curve", f"{metric_words(result.metric)} there", "bottleneck there")
    return TextTable(f"Where each curve flattens, to within {FLAT_SHARE:.0%}", header, rows)


def _ratio_text(key: Sensitivity) -> str:
    number, bracket, rest = with_range("{:,.2f}".format, key.typical_ratio, key.ratio_range).partition(" (")
    return f"{number}×{bracket}{rest}"


def _sensitivity_table(result: SweepResult) -> TextTable:
    def spread(each: Sensitivity) -> str:
        return " to ".join(f"{ratio:,.2f}×" for ratio in each.ratio_interval or [each.largest_ratio or 1])

    # A share of next to nothing would mislead.
    matters = result.sensitivity[0].typical_ratio > 1 + TIED_SHARE
    rows = [(each.key, _ratio_text(each), spread(each), f"{each.share:.0%}" * matters) for each in result.sensitivity]
    middle = ("estimate", "95% interval") if result.is_sample else ("typically", "at most")
    title = f"How much each key changes the {metric_words(result.metric)}"
    return TextTable(title, ("key", *middle, "share of the variance"), rows)


def _choice_text(result: SweepResult, choice: Choice) -> str:
    value = f"{metric_words(result.metric)} of {_value_text(result, choice.row, result.metric)}"
    return f"{settings_text(choice.values)}, with {value}" if choice.values else value


def _names(choices: Sequence[Choice]) -> str:
    return format_list([settings_text(each.values) for each in choices], _MOST_NAMED, "; ")


def _tie_words(result: SweepResult, role: str) -> str:
    return f"The data cannot separate {len(result.tie):,} cases as {role}: {_names(result.tie)}."


def _why_first(result: SweepResult) -> str:
    cost = next(iter(differing_costs(result.meeting, result.is_same_work)), None)
    if cost is None:
        return "The best"
    source, words = ("a price", "cheapest") if cost == "price" else ("a power model", "one that uses least energy")
    known = sum(each.figures[cost] is not None for each in result.meeting)
    return f"The {words}" if known == len(result.meeting) else f"Of the {known:,} with {source}, the {words}"


def _target_finding(result: SweepResult) -> str:
    wanted, count = " and ".join(each.text for each in result.targets), len(result.meeting)
    meets = "surely meets" if result.uncertain else "meets"
    if result.meeting_only_in_a_burst:
        wanted += f" when the writes go on, and {result.meeting_only_in_a_burst:,} only in a first burst"
        if not count:
            return f"No case {meets} {wanted}."
    if not count:
        best = _tie_words(result, "the best") if result.tie else f"The best is {_choice_text(result, result.best[0])}."
        return f"No case {meets} {wanted}.{f' {best}' * (not result.uncertain)}"
    verb = meets if count == 1 else meets.removesuffix("s")
    met = f"{count:,} of {format_count(len(result.summary), 'case')} {verb} {wanted}"
    if result.tie:
        return f"{met}. {_tie_words(result, _why_first(result)[0].lower() + _why_first(result)[1:])}"
    which = f". {_why_first(result)} is " if count > 1 else ". It is " if result.meeting_only_in_a_burst else ": "
    return f"{met}{which}{_choice_text(result, result.meeting[0])}."


def _uncertain_words(result: SweepResult) -> str:
    count = len(result.uncertain)
    cases = f"{count:,} more" if result.meeting else format_count(count, "case")
    names = _names(result.uncertain)
    ranges = "its range" if count == 1 else "their ranges"
    return f" {cases} may meet it, with the limit inside {ranges}{f': {names}' * bool(names)}."


def _what_matters(result: SweepResult) -> Iterator[str]:
    top, *others = result.sensitivity
    words = metric_words(result.metric)
    ratios = [(each.largest_ratio or each.typical_ratio, *(each.ratio_range or ())) for each in result.sensitivity]
    if max(map(max, ratios)) <= 1 + TIED_SHARE:
        yield f"Nothing that was varied changes the {words} by over {TIED_SHARE:.0%}."
    elif top.ratio_interval and any(top.ratio_interval[0] <= each.typical_ratio for each in others):
        yield "The sample is too small to show which key matters most."
    elif top.is_tied:
        keys = " and ".join(each.key for each in result.sensitivity if each.is_tied)
        yield f"The data cannot say which of {keys} matters most."
        return
    else:
        amount = f"about {top.typical_ratio:,.1f}×" if result.is_sample else _ratio_text(top)
        yield f"{top.key} {'matters most, and changes' if others else 'changes'} the {words} {amount}."
    curve = next((each for each in result.curves if each.key == top.key and each.has_best_case), None)
    if curve and curve.flat_from is not None and not curve.is_flat_throughout:
        limit = "nothing is saturated" if curve.bottleneck == "load" else f"the bottleneck is {curve.bottleneck}"
        yield f"Its curve is {_flattening(curve)}{f', where {limit}' * bool(curve.bottleneck)}."


def _finding(result: SweepResult) -> str:
    best = result.best[0]
    if result.targets:
        return _target_finding(result) + (_uncertain_words(result) if result.uncertain else "")
    if not result.vary:
        mean = _value_text(result, best.row, result.metric)
        return f"Over {result.repeats:,} seeds, the {metric_words(result.metric)} averages {mean}."
    ties = f", and {format_count(best.ties, 'other')} {'is' if best.ties == 1 else 'are'} as good" * bool(best.ties)
    choice = f"The best{' of the sample' * result.is_sample} is {_choice_text(result, best)}{ties}."
    if result.tie:
        choice = _tie_words(result, f"the best{' of the sample' * result.is_sample}")
    if result.best[1:] and not result.is_same_work:
        choice = "The cases do different work, so a table gives the best settings for each drive or workload."
    return " ".join([*(_what_matters(result) if result.sensitivity else ()), choice])


def summary(result: SweepResult) -> Summary:
    run = result.points - result.reused - result.failed
    chosen = (*result.meeting, *result.best)[0]
    known = [name for name, value in chosen.figures.items() if value is not None]
    headline = [
        *((key, short_text(value)) for key, value in chosen.values.items()),
        *((metric_words(name), _value_text(result, chosen.row, name)) for name in known),
        *[("bottleneck", bottleneck_words(chosen.bottleneck))] * bool(chosen.bottleneck),
    ]
    if result.tie or (result.uncertain and not result.meeting):
        # The tiles would name a winner.
        found = {"cases tied": result.tie, "surely meeting": result.meeting, "uncertain": result.uncertain}
        headline = [(words, f"{len(cases):,}") for words, cases in found.items() if cases]
    counts = f"{result.points:,}: {run:,} run, {result.reused:,} reused, {result.failed:,} failed"
    grid_size = math.prod(map(len, result.vary.values()))
    sampled = [("Sample", f"{len(result.summary):,} of {grid_size:,} combinations")] * result.is_sample
    tables = [
        TextTable(
            "", (), [*sweep_subject(result), ("Points", counts), *sampled, ("Results", f"{result.out}/results.csv")]
        )
    ]
    for title, choices in (
        ("Meeting the target", result.meeting),
        ("Uncertain, with the target inside the range", result.uncertain),
        ("Tied, since the data cannot separate them", result.tie),
    ):
        if choices:
            cut = f" (the first {_MOST_ROWS})" * (len(choices) > _MOST_ROWS)
            rows, metrics = [each.row for each in choices[:_MOST_ROWS]], [each.metric for each in result.targets]
            tables.append(_cases_table(result, title + cut, rows, [*metrics, *choices[0].figures]))
    if result.best[1:]:
        tables.append(_best_table(result))
    if result.sensitivity[1:]:
        tables.append(_sensitivity_table(result))
    if result.curves:
        tables.append(_curves_table(result))
    return Summary(
        f"A sweep of {result.command}",
        _finding(result),
        [*tables, _all_cases(result), *_tenant_tables(result)],
        result.notices,
        headline,
    )
