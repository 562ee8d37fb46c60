"""Environment variables that ssdtwin sets for its own libraries, and that a user's program must not inherit."""

import os
from collections.abc import Mapping

_ADDED = "SSDTWIN_ADDED_VARIABLES"
# Nothing here multiplies matrices, and idle BLAS threads would spin on the cores being measured. Looking for pydantic's
# plug-ins reads the metadata of every installed package.
_DEFAULTS = {"OPENBLAS_NUM_THREADS": "1", "PYDANTIC_DISABLE_PLUGINS": "__all__"}


def own_variables() -> Mapping[str, str]:
    """What to add to the environment of a process that runs only ssdtwin."""
    added = {name: value for name, value in _DEFAULTS.items() if name not in os.environ}
    return added | {_ADDED: " ".join([*os.environ.get(_ADDED, "").split(), *added])}


def users_environment() -> dict[str, str]:
    added = {_ADDED, *os.environ.get(_ADDED, "").split()}
    return {name: value for name, value in os.environ.items() if name not in added}
