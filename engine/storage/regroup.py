"""Regrouping batches of rows of any length into whole pages or blocks."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]


class Regrouper:
    """Takes arrays that run side by side, and gives them back in multiples of `rows`."""

    def __init__(self, rows: int) -> None:
        self._rows = rows
        self._held: list[Sequence[Array]] = []
        self._held_rows = 0

    def add(self, arrays: Sequence[Array]) -> list[Array]:
        """Returns nothing until there are enough rows."""
        self._held.append(arrays)
        self._held_rows += len(arrays[0])
        whole = self._held_rows - self._held_rows % self._rows
        if not whole:
            return []
        joined = self.rest()
        self.add([array[whole:].copy() for array in joined])
        return [array[:whole] for array in joined]

    def rest(self) -> list[Array]:
        joined = [np.concatenate(parts) for parts in zip(*self._held, strict=True)] if self._held_rows else []
        self._held, self._held_rows = [], 0
        return joined
