"""Which of a fit's values the data fixed: no other drive that differs in one explains them nearly as well."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from ssdtwin.validation.calibrate.descent import Objective
from ssdtwin.validation.calibrate.evidence import Array
from ssdtwin.validation.calibrate.search import Trial, neighbours

Status = Literal["pinned", "fitted", "loose", "assumed"]

_FACTOR = 1.5
_STEPS = 15
# In nats: a change that the data hardly feel, and one that they speak against.
_UNFELT, _REFUTED = 0.3, 2.0
# Errors of one drive's points go together, so among many points a change must also raise them by about a fifth.
_REFUTED_FOR_EACH_POINT = 0.2
# Other drives are judged by estimates, so they get the benefit of this doubt.
_DOUBT = 0.02
# A few channels can stand in for the link, so timing never settles them.
_CHANNEL_COUNTS = ("geometry.channels", "media.channels")


def _changes(objective: Objective, candidate: Array) -> tuple[list[str], Array]:
    space, keys, rows = objective.space, [], []
    for at in np.nonzero(objective.free(candidate[None])[0])[0]:
        for factor in (_FACTOR, 1 / _FACTOR):
            keys.append(space.knobs[at].key)
            rows.append(np.where(np.arange(len(candidate)) == at, candidate * factor, candidate))
    choices = {choice.key for choice in space.choices}
    for key, other in neighbours(space, candidate):
        if key in choices:
            keys.append(key)
            rows.append(other)
    return keys, np.array(rows).reshape(len(rows), len(candidate))


def statuses(objective: Objective, trial: Trial, rivals: Sequence[Array]) -> dict[str, Status]:
    """By the key of each knob and choice. `rivals` are other drives that the search met."""
    space, own = objective.space, trial.candidate
    found: dict[str, Status] = {part.key: "pinned" if part.pinned else "assumed" for part in space.parts}
    keys, changed = _changes(objective, own)
    if not keys:
        return found

    def extra_misfit(judge: Objective, candidates: Array, corrections: Array | float) -> Array:
        figures = judge.estimate(np.vstack([own, candidates]))
        misfits = judge.misfit(np.concatenate([figures[:1] + trial.corrections, figures[1:] + corrections]))
        return np.asarray(misfits[1:] - misfits[0])

    lenient = objective.doubting(_DOUBT)
    frozen = np.array([[knob.key == key for knob in space.knobs] for key in keys])
    others = np.vstack([changed, lenient.descend(changed, trial.corrections, _STEPS, frozen=frozen), *rivals])
    # The corrections suit drives like the fitted one, and the plain estimates may suit the rest better.
    extra = np.minimum(extra_misfit(lenient, others, trial.corrections), extra_misfit(lenient, others, 0))
    as_good = others[extra < max(_REFUTED, _REFUTED_FOR_EACH_POINT * objective.measured.shape[1])]
    is_open = (np.maximum(as_good, own) > 0.999 * _FACTOR * np.minimum(as_good, own)).any(0)
    is_open[objective.knob_count :] |= (as_good != own).any(0)[objective.knob_count :]
    alone = np.abs(extra_misfit(objective, changed, trial.corrections))
    for part, part_is_open in zip(space.parts, is_open, strict=True):
        if alone[np.array(keys) == part.key].max(initial=0) >= _UNFELT:
            found[part.key] = "loose" if part_is_open else "fitted"
    if not any(found.get(key) == "pinned" for key in _CHANNEL_COUNTS):
        found |= {key: "loose" for key in (*_CHANNEL_COUNTS, "channel.bandwidth") if found.get(key) == "fitted"}
    return found
