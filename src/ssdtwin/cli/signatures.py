"""Commands whose options are worked out, and not written in their functions."""

import inspect
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any


def with_parameters(function: Callable[..., None], parameters: Sequence[inspect.Parameter]) -> Callable[..., None]:
    """The function, as one in which Typer finds these parameters. It gets them as keywords."""

    @wraps(function)
    def command(**arguments: Any) -> None:
        function(**arguments)

    vars(command)["__signature__"] = inspect.Signature(parameters)
    command.__annotations__ = {each.name: each.annotation for each in parameters}
    return command
