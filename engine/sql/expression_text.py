"""Expressions as SQL again, for the explain view."""

import datetime
from collections.abc import Iterable
from decimal import Decimal

from ssdtwin.engine.sql.expressions import Expression, conjuncts, disjuncts

_SIGNS = {
    "add": "+",
    "subtract": "-",
    "multiply": "*",
    "divide": "/",
    "equal": "=",
    "not-equal": "<>",
    "less": "<",
    "less-or-equal": "<=",
    "like": "LIKE",
}
_EPOCH_DAY = datetime.date(1970, 1, 1).toordinal()


def _constant(expression: Expression) -> str:
    value = expression.value
    if isinstance(value, bytes):
        return "'" + value.rstrip(b"\0").decode(errors="replace").replace("'", "''") + "'"
    if not isinstance(value, int):
        return str(value)
    if expression.type.kind == "date" and 1 <= _EPOCH_DAY + value <= datetime.date.max.toordinal():
        return f"'{datetime.date.fromordinal(_EPOCH_DAY + value)}'"
    return str(Decimal(value).scaleb(-expression.type.scale))


def _operand(expression: Expression) -> str:
    return f"({text_of(expression)})" if len(expression.operands) > 1 else text_of(expression)


def text_of(expression: Expression) -> str:
    kind, operands = expression.kind, expression.operands
    if expression.sql:
        return expression.sql
    if expression.column:
        return f"{expression.alias}.{expression.column.name}"
    if kind == "constant":
        return _constant(expression)
    if kind in _SIGNS:
        return f"{_operand(operands[0])} {_SIGNS[kind]} {_operand(operands[1])}"
    if kind == "or":
        return "(" + " OR ".join(map(text_of, disjuncts(expression))) + ")"
    if kind == "and":
        return all_of(conjuncts(expression))
    if kind == "not":
        return (
            f"{text_of(operands[0].operands[0])} IS NOT NULL"
            if operands[0].kind == "is-set"
            else f"NOT {_operand(operands[0])}"
        )
    if kind == "is-set":
        return f"{_operand(operands[0])} IS NULL"
    # What is left converts between types.
    return text_of(operands[0])


def all_of(conditions: Iterable[Expression]) -> str:
    return " AND ".join(map(text_of, conditions))
