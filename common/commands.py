"""A command as a Python function.

A command is a model of its options, and `prepare(options)`, which checks everything and changes nothing. The work is
`run()` on what that returns. So a sweep can check all its points before it runs one.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, cast, get_args

from ssdtwin.common.errors import suggest
from ssdtwin.common.options import Flag, Options, OptionsT, checked

ResultT = TypeVar("ResultT")
SelfT = TypeVar("SelfT")
Arguments = ParamSpec("Arguments")


@dataclass(eq=False, repr=False)
class Prepared(Generic[ResultT]):
    run: Callable[[], ResultT]


def declared_names(kind: type[Options]) -> list[str]:
    """A model's own options in the order of its source, and then those that it shares with others."""
    names = (name for base in kind.__mro__ for name in inspect.get_annotations(base) if name in kind.model_fields)
    return list(dict.fromkeys(names))


def options_of(function: Callable[..., Any]) -> type[Options]:
    """The model that a `prepare`, or a `main` of the program, takes."""
    return cast(type[Options], next(iter(inspect.get_annotations(function).values())))


def result_of(prepare: Callable[..., Any]) -> Any:
    return get_args(inspect.get_annotations(prepare)["return"])[0]


def _signature(kind: type[Options]) -> inspect.Signature:
    """As in a dataclass, a base's positional fields come first."""
    parameters = [
        inspect.Parameter(
            name,
            inspect.Parameter.POSITIONAL_OR_KEYWORD if field.kw_only is False else inspect.Parameter.KEYWORD_ONLY,
            default=inspect.Parameter.empty if field.is_required() else field.default,
            annotation=field.annotation,
        )
        for name, field in kind.model_fields.items()
    ]
    return inspect.Signature(sorted(parameters, key=lambda each: each.kind))


def _documentation(kind: type[Options]) -> str:
    lines = (f"{name}: {flag.help}" for name in declared_names(kind) if (flag := kind.mark(name, Flag)))
    return "\n".join([inspect.cleandoc(kind.__doc__ or ""), "", *lines])


def _bound(kind: type[Options], signature: inspect.Signature, arguments: Any, keywords: dict[str, Any]) -> Any:
    for name in keywords.keys() - kind.model_fields.keys():
        raise TypeError(f"unexpected keyword argument {name!r}; {suggest(name, kind.model_fields)}")
    given = signature.bind(*arguments, **keywords).arguments
    # None asks for the default, so that a caller can pass on what it was not given itself.
    required = {name for name, field in kind.model_fields.items() if field.is_required()}
    return checked(kind, {name: value for name, value in given.items() if value is not None or name in required})


def as_function(
    name: str, model: Callable[Arguments, OptionsT], prepare: Callable[[OptionsT], Prepared[ResultT]]
) -> Callable[Arguments, ResultT]:
    """The public function. Type checkers and `help` see the model's fields as its parameters."""
    kind = cast(type[Options], model)
    signature = _signature(kind).replace(return_annotation=result_of(prepare))

    def function(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> ResultT:
        return prepare(_bound(kind, signature, arguments, keywords)).run()

    function.__name__ = function.__qualname__ = name
    function.__module__, function.__doc__ = prepare.__module__, _documentation(kind)
    vars(function)["__signature__"] = signature
    return function


def as_constructor(
    model: Callable[Arguments, OptionsT],
) -> Callable[[Callable[[SelfT, OptionsT], None]], Callable[Concatenate[SelfT, Arguments], None]]:
    """The same for an `__init__` that takes the model."""
    kind = cast(type[Options], model)
    signature = _signature(kind)

    def decorate(start: Callable[[SelfT, OptionsT], None]) -> Callable[Concatenate[SelfT, Arguments], None]:
        def construct(self: SelfT, /, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> None:
            start(self, _bound(kind, signature, arguments, keywords))

        first = inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)
        vars(construct)["__signature__"] = signature.replace(parameters=[first, *signature.parameters.values()])
        construct.__doc__ = _documentation(kind)
        return construct

    return decorate
