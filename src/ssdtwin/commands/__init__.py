"""A folder for each command. Nothing else lists them.

| File | Holds |
| --- | --- |
| `__init__.py` | A line for `ssdtwin --help`, and `RESULT`, the name of the class of results that the folder shows |
| `flags.py` | `main(flags)`. The type of `flags` is the command's options, with any that only the program has. |
| `summary.py` | `summary(result)`: a finding and tables, for the terminal, a report and a notebook |
| `plots.py` | `plots(result)`, if the result has any |

`__init__.py` imports nothing, so that looking at every folder costs no time at start-up.
"""

import pkgutil
from importlib import import_module
from importlib.util import find_spec
from typing import Any

# A folder named GROUP_NAME is the command `ssdtwin GROUP NAME`.
GROUPS = {"trace": "Describe and convert block traces.", "lab": "Hand out and mark the teaching labs."}


def folders() -> list[str]:
    return [each.name for each in pkgutil.iter_modules(__path__) if each.ispkg]


def package(folder: str) -> Any:
    return import_module(f"{__name__}.{folder}")


def has_part(folder: str, part: str) -> bool:
    return find_spec(f"{__name__}.{folder}.{part}") is not None


def part_of(folder: str, part: str) -> Any:
    """The module `flags`, `summary` or `plots` of a folder."""
    return import_module(f"{__name__}.{folder}.{part}")
