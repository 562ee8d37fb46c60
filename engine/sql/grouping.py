"""GROUP BY and aggregates: what the engine must total, and how later expressions are made of its results."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from sqlglot import exp

from ssdtwin.common.errors import InputError
from ssdtwin.engine.sql.expressions import (
    FLAG_CLEAR,
    Expression,
    arithmetic,
    check_condition,
    choice,
    comparison,
    constant,
    widened,
)
from ssdtwin.engine.sql.nulls import as_key, guarded, is_null, or_else, when
from ssdtwin.engine.sql.syntax import AGGREGATES, DIALECT, Binder, allow_only, shown
from ssdtwin.engine.sql.types import BOOLEAN, DOUBLE, FLAG, INTEGER, WIDE_BYTES
from ssdtwin.engine.storage.catalog import Table

_ROW_COUNT = Expression("rows", INTEGER)
# One object, because expressions are looked up by equality, and no two NaNs are equal.
_NAN = constant(float("nan"), DOUBLE)
_ZERO, _ONE = constant(0, INTEGER), constant(1, INTEGER)


@dataclass(frozen=True)
class Grouping:
    """Keys and totals are each given with the result that stands for them. A total's kind is an `aggregate_kind`."""

    keys: dict[Expression, Expression]
    totals: dict[Expression, Expression]
    having: Expression | None
    text: str
    having_text: str


def _never_chosen(kind: str, value: Expression) -> Expression:
    """A value that `min` or `max` takes only if there is no other."""
    if value.type.kind == "text":
        return constant(b"\xff", FLAG) if kind == "min" else FLAG_CLEAR
    if value.type.kind == "double":
        return _NAN if kind == "min" else constant(float("-inf"), value.type)
    return constant(2**63 - 1 if kind == "min" else -(2**63), value.type)


def _mean(total: Expression, count: Expression) -> Expression:
    """Exact numbers are divided in one step, so that they are rounded once."""
    if not total.type.is_exact_number:
        return arithmetic("divide", total, count)
    divisor = arithmetic("multiply", widened(count), constant(10**total.type.scale, INTEGER))
    return Expression("divide", DOUBLE, (total, divisor))


class GroupedBinder(Binder):
    """Binds expressions in which a table's columns occur only as keys, or within aggregates."""

    def __init__(self, tables: Mapping[str, Table], keys: list[exp.Expr]) -> None:
        super().__init__(tables)
        self._rows = Binder(tables)
        self._keys: dict[Expression, Expression] = {}
        self._totals: dict[Expression, Expression] = {}
        self._key_values = {key: self._key_value(key) for key in map(self._rows.value, keys)}
        self._text = ", ".join(key.sql(dialect=DIALECT) for key in keys)
        if not keys:
            self._result(self._totals, _ROW_COUNT)

    def _result(self, results: dict[Expression, Expression], source: Expression) -> Expression:
        number = len(self._keys) + len(self._totals)
        return results.setdefault(source, Expression("result", source.type, alias=str(number)))

    def _key_value(self, key: Expression) -> Expression:
        *flag, value = (self._result(self._keys, column) for column in as_key(key))
        return guarded(value, Expression("is-set", BOOLEAN, tuple(flag)) if flag else None)

    def _count(self, value: Expression | None) -> Expression:
        missing = is_null(value) if value else None
        total = Expression("count", INTEGER, (choice(missing, _ZERO, _ONE),)) if missing else _ROW_COUNT
        return self._result(self._totals, total)

    def _total(self, kind: str, value: Expression) -> Expression:
        if kind in ("min", "max"):
            total = Expression(kind, value.type, (or_else(value, _never_chosen(kind, value)),))
        else:
            sum_type = replace(value.type, width_bytes=WIDE_BYTES) if value.type.is_exact_number else value.type
            total = Expression("sum", sum_type, (or_else(value),))
        return self._result(self._totals, total)

    def _aggregate(self, node: exp.Expr) -> Expression:
        kind = AGGREGATES[type(node)]
        allow_only(node, "this", "big_int")
        if kind == "count" and (node.this is None or isinstance(node.this, exp.Star)):
            return self._count(None)
        if node.this is None:
            raise InputError(f"{shown(node)} needs an argument")
        value = self._rows.value(node.this)
        if kind == "count":
            return self._count(value)
        if kind in ("sum", "avg") and not value.type.is_number:
            raise InputError(f"{shown(node)} needs a number, and not {value.type.kind}")
        total = self._total(kind, value)
        # Over no values it is NULL, but a group has at least one row.
        is_empty = comparison("equal", self._count(value), _ZERO) if is_null(value) or not self._keys else None
        return guarded(_mean(total, self._count(value)) if kind == "avg" else total, is_empty)

    def bind(self, node: exp.Expr) -> Expression:
        if type(node) in AGGREGATES:
            return self._aggregate(node)
        # What is no key, or has an aggregate or the name of an output in it, is bound part by part below.
        with suppress(InputError):
            if (value := self._rows.bind(node)).columns() and value in self._key_values:
                return self._key_values[value]
        if not isinstance(node, exp.Column):
            return super().bind(node)
        if not node.table and node.name.lower() in self.named_outputs:
            return self.named_outputs[node.name.lower()]
        self._rows.bind(node)
        raise InputError(f"{shown(node)} has no single value in a group; add it to GROUP BY, or put it in an aggregate")

    def grouping(self, having: exp.Expr | None) -> Grouping:
        """Call it when all else is bound."""
        condition = when(check_condition(self.bind(having.this)), True) if having else None
        return Grouping(
            self._keys, self._totals, condition, self._text, having.this.sql(dialect=DIALECT) if having else ""
        )
