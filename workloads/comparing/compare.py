"""Running a command and its variants, one after another. All are checked before any runs."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field

from ssdtwin.common.commands import Prepared, as_function
from ssdtwin.common.errors import InputError, check_choice
from ssdtwin.common.native import Progress, no_progress
from ssdtwin.common.notices import Notice
from ssdtwin.common.options import AS_GIVEN, WithProgress
from ssdtwin.device_models.other_fits import other_fit_count
from ssdtwin.device_models.profiles import Profile
from ssdtwin.device_models.starting_states import resting_like_others, some_rest_by_default
from ssdtwin.simulator.results.comparison import MAX_RUNS, Comparison
from ssdtwin.simulator.results.run import RunResult
from ssdtwin.workloads.comparing.variants import Variant, make_variant
from ssdtwin.workloads.sweeps.commands import option_name
from ssdtwin.workloads.sweeps.values import text_of

COMMAND_NAMES = ("run", "replay")
_BASELINE = "baseline"


class CompareOptions(WithProgress):
    """Run `run` or `replay` with these `options`, and again with the changes of each of the `variants`, by label.

    A change is to an option, such as `device`, or to a key of the profile. The options alone are the baseline, and a
    variant that changes nothing names it. If they have no device, the first variant is the baseline.
    """

    command: Annotated[str | Callable[..., Any], AS_GIVEN] = Field(default="run", kw_only=False)
    options: Mapping[str, Any] | None = Field(default=None, kw_only=False)
    variants: Mapping[str, Mapping[str, Any]] | None = Field(default=None, kw_only=False)


@contextmanager
def _blamed(label: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise error.at(f"in “{label}”") from None


def _baseline_label(baseline: Variant, changes: Mapping[str, Mapping[str, Any]]) -> str:
    """Where the variants differ in one option alone, the baseline is named as they are."""
    key, *others = {option_name(key) for each in changes.values() for key in each}
    label = _BASELINE
    if not others and key == "device":
        label = baseline.drive.name
    elif not others and key in baseline.command.models and isinstance(value := baseline.option(key), int | float | str):
        label = f"{key}={text_of(value)}"
    if label in changes:
        raise InputError(f"“{label}” is the label of the command as it is; give the variant another")
    return label


def _starting_alike(variants: dict[str, Variant]) -> dict[str, Variant]:
    models = {label: each.drive for label, each in variants.items() if isinstance(each.drive, Profile)}
    if not some_rest_by_default(models.values()):
        return variants
    return variants | {
        label: replace(variants[label], drive=resting_like_others(each)) for label, each in models.items()
    }


def _variants(options: CompareOptions) -> dict[str, Variant]:
    """The baseline first."""
    name = text_of(options.command)
    name = check_choice("command", "run" if name in ("run_job_file", "run_scenario") else name, COMMAND_NAMES)
    fixed = {option_name(key): value for key, value in (options.options or {}).items() if value is not None}
    changes = options.variants or {}
    if not any(changes.values()):
        raise InputError("there is nothing to compare; give a variant, such as another drive or ftl.gc=fifo")
    needed = ["device", *["trace"] * (name == "replay")]
    baseline = make_variant(name, fixed, {}) if all(each in fixed for each in needed) else None
    variants = {}
    for label, each in changes.items():
        with _blamed(label):
            variants[label] = make_variant(name, fixed, each)
    if baseline:
        same = next((label for label, each in variants.items() if not changes[label] or each.repeats(baseline)), None)
        first = {_baseline_label(baseline, changes): baseline} if same is None else {same: variants[same]}
        variants = first | variants
    if not 2 <= len(variants) <= MAX_RUNS:
        remedy = "add a variant that differs" if len(variants) < 2 else "for more, use a sweep"
        raise InputError(f"compare takes from 2 to {MAX_RUNS} runs, not {len(variants):,}; {remedy}")
    return _starting_alike(variants)


def _labelled(progress: Progress, label: str) -> Progress:
    return lambda stage, share_done: progress(f"{label}: {stage}", share_done)


def _noting_skipped_ranges(result: RunResult, variant: Variant) -> RunResult:
    """A result alone does not show that its drive has other fits, and it must not be ranked as if it had none."""
    if variant.option("ranges") is False and isinstance(variant.drive, Profile) and other_fit_count(variant.drive):
        notice = Notice("ranges-skipped", "with --no-ranges, a calibrated drive is not ranked", "--ranges")
        return replace(result, notices=(*result.notices, notice))
    return result


def prepare(options: CompareOptions) -> Prepared[Comparison]:
    variants, prepared = _variants(options), {}
    kept = list(options.outputs.values())
    for label, each in variants.items():
        with _blamed(label):
            kept += each.input_files
        if isinstance(each.drive, Profile):
            kept += [*each.drive.files, *([each.drive.saved.path] if each.drive.saved else [])]
    for label, each in variants.items():
        with _blamed(label):
            prepared[label] = each.prepare(options.outputs, kept, _labelled(options.progress or no_progress, label))

    def run() -> Comparison:
        runs = {}
        for label, each in prepared.items():
            with _blamed(label):
                runs[label] = _noting_skipped_ranges(each.run(), variants[label])
        return Comparison(runs)

    return Prepared(run)


compare_variants = as_function("compare_variants", CompareOptions, prepare)
