"""Which of a fit's values the data fixed, found by moving each and seeing whether the others can make up for it."""

from typing import Literal

import numpy as np

from ssdtwin.validation.fitting.descent import Objective
from ssdtwin.validation.fitting.evidence import Array
from ssdtwin.validation.fitting.search import Trial, neighbours

Status = Literal["pinned", "fitted", "loose", "assumed"]

_FACTOR = 1.5
_STEPS = 15
# In nats: a change that the data hardly feel, and one that they speak against.
_UNFELT, _REFUTED = 0.3, 2.0
# Errors of one drive's points go together, so among many points a change must also raise them by about a fifth.
_REFUTED_FOR_EACH_POINT = 0.2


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


def statuses(objective: Objective, trial: Trial) -> dict[str, Status]:
    """By the key of each knob and choice."""
    space = objective.space
    found: dict[str, Status] = {part.key: "pinned" if part.pinned else "assumed" for part in space.parts}
    keys, changed = _changes(objective, trial.candidate)
    if not keys:
        return found

    def misfit(candidates: Array) -> Array:
        return objective.misfit(objective.estimate(candidates) + trial.corrections)

    frozen = np.array([[knob.key == key for knob in space.knobs] for key in keys])
    own = misfit(trial.candidate[None])[0]
    alone = misfit(changed) - own
    made_up = np.minimum(misfit(objective.descend(changed, trial.corrections, _STEPS, frozen=frozen)) - own, alone)
    refuted = max(_REFUTED, _REFUTED_FOR_EACH_POINT * objective.measured.shape[1])
    for key in dict.fromkeys(keys):
        of_key = np.array(keys) == key
        if np.abs(alone[of_key]).max() >= _UNFELT:
            found[key] = "fitted" if made_up[of_key].min() >= refuted else "loose"
    return found
