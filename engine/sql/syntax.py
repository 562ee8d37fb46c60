"""From sqlglot's syntax tree to typed expressions. Whatever is not understood in full is refused by name."""

import calendar
import datetime
import re
from collections.abc import Mapping

from sqlglot import exp

from ssdtwin.common.errors import InputError, suggest
from ssdtwin.engine.sql import expressions as build, nulls
from ssdtwin.engine.sql.expressions import Expression
from ssdtwin.engine.sql.types import BOOLEAN, DATE, DOUBLE, INTEGER, SqlType
from ssdtwin.engine.storage.catalog import Table

DIALECT = "duckdb"
# Removing NULL repeats parts of a CASE, so nested ones multiply in size.
MAX_CASE_OPERATIONS = 20_000

AGGREGATES: dict[type[exp.Expr], str] = {
    exp.Count: "count",
    exp.Sum: "sum",
    exp.Min: "min",
    exp.Max: "max",
    exp.Avg: "avg",
}

_EPOCH = datetime.date(1970, 1, 1)
_ARITHMETIC: dict[type, str] = {exp.Add: "add", exp.Sub: "subtract", exp.Mul: "multiply", exp.Div: "divide"}
# Each comparison, and whether its operands swap.
_COMPARISONS: dict[type, tuple[str, bool]] = {
    exp.EQ: ("equal", False),
    exp.NEQ: ("not-equal", False),
    exp.LT: ("less", False),
    exp.LTE: ("less-or-equal", False),
    exp.GT: ("less", True),
    exp.GTE: ("less-or-equal", True),
}
_CLAUSE_NAMES = {
    "method": "NATURAL, ASOF or POSITIONAL",
    "count": "a further argument",
    "all": "ALL",
    "query": "a subquery",
    "side": "an outer join",
}


def unsupported(what: str) -> InputError:
    return InputError(
        f"{what} is not supported; a query is one SELECT with inner equi-joins, WHERE, GROUP BY, HAVING, "
        "ORDER BY and LIMIT, of arithmetic, CASE, count, sum, min, max and avg",
        code="unsupported-sql",
    )


def shown(node: exp.Expr) -> str:
    text = node.sql(dialect=DIALECT)
    return f"`{text if len(text) <= 80 else text[:77] + '...'}`"


def allow_only(node: exp.Expr, *known: str) -> None:
    """Refuse a node with any part but these, since ignoring one would give a wrong answer."""
    for name, value in node.args.items():
        if value and name not in known:
            raise unsupported(_CLAUSE_NAMES.get(name, name.strip("_").upper()) + f" in {shown(node)}")


def _date(text: str) -> Expression:
    try:
        if re.fullmatch(r"\d{4}-\d\d-\d\d", text):
            return build.constant((datetime.date.fromisoformat(text) - _EPOCH).days, DATE)
    except ValueError:
        pass
    raise InputError(f"{text!r} is not a date; write it like '1995-03-15'")


def _number(text: str) -> Expression:
    if re.fullmatch(r"[\d.]+[eE][-+]?\d+", text):
        return build.constant(float(text), DOUBLE)
    if not re.fullmatch(r"\d{0,40}\.?\d{0,40}", text):
        raise InputError(f"{text[:40]!r} is not a number that can be read; write it like 12, 0.05 or 1e6")
    whole, _, fraction = text.partition(".")
    return build.constant(int(whole + fraction), SqlType("decimal", len(fraction)) if fraction else INTEGER)


def _shifted_date(date: Expression, interval: exp.Interval, sign: int) -> Expression:
    allow_only(interval, "this", "unit")
    unit = interval.text("unit").lower().removesuffix("s")
    if date.type != DATE or not isinstance(interval.this, exp.Literal) or not re.fullmatch(r"-?\d{1,7}", interval.name):
        raise unsupported(f"this use of {shown(interval)}")
    amount = sign * int(interval.name)
    if unit == "day":
        if isinstance(date.value, int):
            return build.constant(date.value + amount, DATE)
        return build.arithmetic("add", date, build.constant(amount, INTEGER))
    if unit not in ("month", "year") or not isinstance(date.value, int):
        raise unsupported(f"{shown(interval)} with anything but days, or months and years on a constant date,")
    try:
        start = _EPOCH + datetime.timedelta(days=date.value)
        year, month = divmod(start.year * 12 + start.month - 1 + amount * (12 if unit == "year" else 1), 12)
        shifted = datetime.date(year, month + 1, min(start.day, calendar.monthrange(year, month + 1)[1]))
    except (ValueError, OverflowError):
        raise InputError(f"{shown(interval)} gives a date outside the years 1 to 9999") from None
    return build.constant((shifted - _EPOCH).days, DATE)


def _compare(kind: str, left: Expression, right: Expression) -> Expression:
    """Text that is compared with a date is a date."""
    if left.type == DATE and isinstance(right.value, bytes):
        right = _date(right.value.decode())
    if right.type == DATE and isinstance(left.value, bytes):
        left = _date(left.value.decode())
    return build.comparison(kind, left, right)


def _of_one_type(results: list[Expression], node: exp.Case) -> list[Expression]:
    if any(result.type == DATE for result in results):
        results = [_date(each.value.decode()) if isinstance(each.value, bytes) else each for each in results]
    known = [result for result in results if result != build.NULL] or results
    if all(result.type.is_number for result in known):
        known = list(build.in_common_type(*known))
    if len(kinds := {result.type.kind for result in known}) > 1:
        raise InputError(f"{shown(node)} mixes {' and '.join(sorted(kinds))}; give its results one type")
    converted = iter(known)
    return [Expression("null", known[0].type) if result == build.NULL else next(converted) for result in results]


class Binder:
    """Resolves names against the tables of a query, given by alias, and else against its `named_outputs`."""

    def __init__(self, tables: Mapping[str, Table]) -> None:
        self._tables = tables
        self.named_outputs: Mapping[str, Expression] = {}

    def all_columns(self, alias: str = "") -> list[Expression]:
        if alias and alias not in self._tables:
            raise InputError(f"the query has no table {alias!r}; {suggest(alias, self._tables)}")
        return [
            build.column_of(name, column)
            for name, table in self._tables.items()
            if alias in ("", name)
            for column in table.columns
        ]

    def _column(self, node: exp.Column) -> Expression:
        allow_only(node, "this", "table")
        alias, name = node.table.lower(), node.name.lower()
        found = [
            build.column_of(own, column)
            for own, table in self._tables.items()
            if alias in ("", own)
            for column in table.columns
            if column.name.lower() == name
        ]
        if not found and not alias and name in self.named_outputs:
            return self.named_outputs[name]
        if not found:
            names = (item.column.name for item in self.all_columns(alias) if item.column)
            raise InputError(f"there is no column {shown(node)}; {suggest(node.name, names)}", code="unknown-column")
        if len(found) > 1:
            raise InputError(f"{shown(node)} is in more than one table; write {found[0].alias}.{node.name}")
        return found[0]

    def _arithmetic(self, node: exp.Expr) -> Expression:
        allow_only(node, "this", "expression", "safe")
        if isinstance(node.expression, exp.Interval) and isinstance(node, exp.Add | exp.Sub):
            return _shifted_date(self.bind(node.this), node.expression, 1 if isinstance(node, exp.Add) else -1)
        return build.arithmetic(_ARITHMETIC[type(node)], self.bind(node.this), self.bind(node.expression))

    def _case(self, node: exp.Case) -> Expression:
        allow_only(node, "this", "ifs", "default")
        branches, default = node.args["ifs"], node.args.get("default")
        tests = [self.bind(branch.this) for branch in branches]
        if node.this:
            tests = [_compare("equal", self.bind(node.this), test) for test in tests]
        values = [self.value(branch.args["true"]) for branch in branches]
        *results, otherwise = _of_one_type([*values, self.value(default) if default else build.NULL], node)
        value = nulls.case(
            list(zip(map(build.check_condition, tests), results, strict=True)), otherwise, shown(node).strip("`")
        )
        if value.size > MAX_CASE_OPERATIONS:
            raise InputError(f"{shown(node)} is over the limit of {MAX_CASE_OPERATIONS:,} operations; simplify it")
        return value

    def value(self, node: exp.Expr) -> Expression:
        value = self.bind(node)
        if value.type == BOOLEAN:
            raise unsupported(f"the condition {shown(node)} as a value")
        return value

    def _condition(self, node: exp.Expr) -> Expression:
        if type(node) in _COMPARISONS:
            allow_only(node, "this", "expression")
            kind, swap = _COMPARISONS[type(node)]
            left, right = self.bind(node.this), self.bind(node.expression)
            return _compare(kind, right, left) if swap else _compare(kind, left, right)
        if isinstance(node, exp.And | exp.Or):
            return build.logical(node.key, [self.bind(part) for part in node.flatten()])
        if isinstance(node, exp.Not):
            return build.logical("not", [self.bind(node.this)])
        if isinstance(node, exp.Between):
            allow_only(node, "this", "low", "high")
            value, low, high = (self.bind(node.args[name]) for name in ("this", "low", "high"))
            return build.logical("and", [_compare("less-or-equal", low, value), _compare("less-or-equal", value, high)])
        if isinstance(node, exp.In):
            allow_only(node, "this", "expressions")
            if node.expressions:
                value = self.bind(node.this)
                return build.logical("or", [_compare("equal", value, self.bind(item)) for item in node.expressions])
        if isinstance(node, exp.Like):
            allow_only(node, "this", "expression", "negate")
            like = build.comparison("like", self.bind(node.this), self.bind(node.expression))
            return build.logical("not", [like]) if node.args.get("negate") else like
        if type(node) in AGGREGATES:
            raise InputError(f"{shown(node)} cannot be in WHERE, ON, GROUP BY or another aggregate; test it in HAVING")
        if isinstance(node, exp.Is) and isinstance(node.expression, exp.Null):
            allow_only(node, "this", "expression", "negate")
            test = Expression("is-null", BOOLEAN, (self.bind(node.this),))
            return build.logical("not", [test]) if node.args.get("negate") else test
        raise unsupported("the function IF" if isinstance(node, exp.If) else shown(node))

    def bind(self, node: exp.Expr) -> Expression:
        if isinstance(node, exp.Paren):
            return self.bind(node.this)
        if isinstance(node, exp.Column) and not node.is_star:
            return self._column(node)
        if isinstance(node, exp.Literal):
            return build.text_constant(node.name) if node.is_string else _number(node.name)
        if isinstance(node, exp.Null):
            return build.NULL
        if isinstance(node, exp.Neg):
            return build.negated(self.bind(node.this))
        if type(node) is exp.Cast and node.to.is_type("date") and node.this.is_string:
            return _date(node.name)
        if type(node) in _ARITHMETIC:
            return self._arithmetic(node)
        return self._case(node) if isinstance(node, exp.Case) else self._condition(node)
