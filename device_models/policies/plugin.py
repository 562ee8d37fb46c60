"""A user's policy: finding it from `--set`, and handing it to C."""

import hashlib
import math
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from ssdtwin.common.consent import read_code, run_code
from ssdtwin.common.errors import InputError, option_error, suggest
from ssdtwin.common.native import ffi, lib
from ssdtwin.device_models.policies.base import Policy
from ssdtwin.device_models.policies.views import VictimPolicy

_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_HOOKS_OF_THE_FTL = (
    *("place_write", "place_move", "choose_write_die", "choose_move_die", "should_collect", "choose_victim"),
    *("on_open", "on_collect", "on_discard"),
)
# A hook of the policy takes the place of these keys.
_REPLACED_KEYS = {"choose_victim": ("ftl.gc",), "place_move": ("ftl.hot_cold", "ftl.isolation")}


class Parameter(NamedTuple):
    name: str
    value: float
    least: float = 0
    most: float = 0


@dataclass(frozen=True)
class Plugin:
    """`code` is the text of a C file, or a class. `given` is what `key` was set to, for loading the profile again."""

    key: str
    name: str
    given: Any
    code: str | type[Policy]
    path: Path | None = None
    parameters: tuple[Parameter, ...] = ()
    counters: tuple[str, ...] = ()
    hooks: frozenset[str] = frozenset()
    promise: int = 0

    @property
    def is_python(self) -> bool:
        return not isinstance(self.code, str)

    @property
    def ages_every_die(self) -> bool:
        return bool(self.hooks) and self.promise < lib.SSDTWIN_PROMISES_NO_MEMORY

    @property
    def needs_full_size(self) -> bool:
        """For the long run."""
        return bool(self.hooks) and self.promise < lib.SSDTWIN_PROMISES_TO_SCALE

    @property
    def digest(self) -> str:
        """Of its code."""
        if isinstance(self.code, str):
            return hashlib.sha256(self.code.encode()).hexdigest()
        import cloudpickle

        content = self.path.read_bytes() + self.name.encode() if self.path else cloudpickle.dumps(self.given)
        return hashlib.sha256(content).hexdigest()

    def table(self) -> AbstractContextManager[Any]:
        if isinstance(self.code, str):
            from ssdtwin.device_models.policies.compiled import compiled_table

            return nullcontext(compiled_table(self.name, self.code))
        from ssdtwin.device_models.policies.python_table import python_table

        return python_table(self.code, self.key)

    @contextmanager
    def native(self) -> Iterator[dict[str, Any]]:
        """The fields of a `policy_plugin`. A class's state is not saved, so it needs no digest."""
        values = ffi.new("double[]", [each.value for each in self.parameters])
        with self.table() as table:
            yield {
                "table": table,
                "parameters": values,
                "digest": 0 if self.is_python else int(self.digest[:8], 16) | 1,
            }

    def with_values(self, values: Mapping[str, float]) -> "Plugin":
        known = {each.name: each for each in self.parameters}
        for name, value in values.items():
            if name not in known:
                remedy = suggest(name, known) if known else "it has none"
                raise option_error(f"policy.{name}", f"{self.name} has no such parameter; {remedy}")
            if known[name].least != known[name].most and not known[name].least <= value <= known[name].most:
                limits = f"{known[name].least:g} to {known[name].most:g}"
                raise option_error(f"policy.{name}", f"{value:g} is outside the limits of {limits}")
            known[name] = known[name]._replace(value=value)
        return replace(self, parameters=tuple(known.values()))

    def refuse_replaced_keys(self, changes: Mapping[str, Any]) -> None:
        for hook in self.hooks.intersection(_REPLACED_KEYS):
            if key := next((each for each in _REPLACED_KEYS[hook] if each in changes and each != self.key), None):
                raise option_error(key, f"has no effect, since {self.name} has {hook}; leave it out", code="no-effect")


def _check_names(names: Sequence[object], kind: str, most: int) -> None:
    if isinstance(names, str) or len(names) > most:
        raise InputError(f"its {kind}s must be a list of at most {most}")
    for name in names:
        if not isinstance(name, str) or not _NAME.fullmatch(name) or names.count(name) > 1:
            raise InputError(f"it has the {kind} {name!r}; give each its own name, of letters, digits and _")


def _described(plugin: Plugin) -> Plugin:
    """With what its table says."""
    with plugin.table() as table:
        hooks, promise = frozenset(name for name in _HOOKS_OF_THE_FTL if getattr(table, name)), table.promise
        if not hooks and not table.choose_operation:
            raise InputError("it has no hooks; `ssdtwin policy FILE` writes a policy to start from")
    if isinstance(plugin.code, str):
        counters: Sequence[str] = [
            ffi.string(each).decode(errors="replace") for each in takewhile(bool, table.counters)
        ]
        parameters = [
            Parameter(ffi.string(each.name).decode(errors="replace"), each.value, each.least, each.most)
            for each in takewhile(lambda each: each.name, table.parameters)
        ]
    else:
        if not isinstance(plugin.code.parameters, Mapping):
            raise InputError('its parameters must be a dict of their default values, like {"threshold": 0.5}')
        counters, parameters = plugin.code.counters, [Parameter(*each) for each in plugin.code.parameters.items()]
    _check_names(counters, "counter", lib.SSDTWIN_MAX_COUNTERS)
    _check_names([each.name for each in parameters], "parameter", lib.SSDTWIN_MAX_PARAMETERS)
    for each in parameters:
        if not isinstance(each.value, int | float) or not math.isfinite(each.value):
            raise InputError(f"its parameter {each.name} is {each.value!r}; make it a number")
    return replace(plugin, hooks=hooks, promise=promise, counters=tuple(counters), parameters=tuple(parameters))


def _defined_in(key: str, file: str) -> dict[str, Any]:
    try:
        return run_code(key, file)
    except Exception as error:
        raise InputError(f"--set {key}: cannot load {file}: {type(error).__name__}: {error}", option="--set") from error


def _text_of(value: object) -> str:
    return os.fspath(value) if isinstance(value, str | os.PathLike) else ""


def _victim_function(value: object) -> Plugin | None:
    """A value of `ftl.gc` may be a function, or name one as FILE.py:NAME."""
    text, path = _text_of(value), None
    if not callable(value):
        file, _, name = text.rpartition(":")
        if text.endswith(".py"):
            raise InputError(f"--set ftl.gc: add the function's name, like {value}:choose", option="--set")
        if not file.endswith(".py"):
            return None
        defined, path = _defined_in("ftl.gc", file), Path(file)
        if not callable(value := defined.get(name)):
            functions = [key for key, item in defined.items() if callable(item)]
            raise InputError(
                f"--set ftl.gc: {file} has no function {name!r}; {suggest(name, functions)}", option="--set"
            )
    function: VictimPolicy = value
    members = {"promise": "no-memory", "choose_victim": lambda _, blocks: function(blocks)}
    kind = type("VictimFunction", (Policy,), members)
    return _described(Plugin("ftl.gc", getattr(function, "__name__", "function"), function, kind, path))


def _is_policy(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, Policy) and value is not Policy


def _class_in(file: str, name: str) -> type[Policy]:
    classes: dict[str, type[Policy]] = {
        key: each for key, each in _defined_in("ftl.policy", file).items() if _is_policy(each)
    }
    if not classes:
        raise InputError("it has no subclass of ssdtwin.Policy; `ssdtwin policy FILE.py` writes one to start from")
    if name not in classes and (name or len(classes) > 1):
        raise InputError(f"name one of its policies, like {file}:{next(iter(classes))}; it has {', '.join(classes)}")
    return classes[name or next(iter(classes))]


def _whole_policy(value: Any) -> Plugin:
    from ssdtwin.device_models.policies.python_table import check_class

    text, path = _text_of(value), None
    if text.endswith(".c"):
        return Plugin("ftl.policy", Path(text).name, value, read_code("ftl.policy", text), Path(text))
    if found := re.fullmatch(r"(.+\.py)(?::(\w+))?", text):
        value, path = _class_in(found[1], found[2] or ""), Path(found[1])
    if not _is_policy(value):
        raise InputError("give FILE.c, FILE.py, FILE.py:NAME or, in Python, a subclass of ssdtwin.Policy")
    check_class(value)
    return Plugin("ftl.policy", value.__name__, value, value, path)


def find_plugin(changes: Mapping[str, Any]) -> Plugin | None:
    """The policy that `ftl.policy` or `ftl.gc` is set to. This runs or compiles its file."""
    function, value = _victim_function(changes.get("ftl.gc")), changes.get("ftl.policy")
    if value is None or _text_of(value) in ("none", "custom"):
        return function
    if function:
        raise InputError("--set ftl.gc: a drive takes one policy; make the function its choose_victim", option="--set")
    try:
        plugin = _described(_whole_policy(value))
    except InputError as error:
        if error.option == "--set":
            raise
        raise InputError(f"--set ftl.policy={getattr(value, '__name__', value)}: {error}", option="--set") from None
    plugin.refuse_replaced_keys(changes)
    return plugin
