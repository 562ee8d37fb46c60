"""Factoring conditions out of an OR, so that they can be join keys or be tested by a scan.

An OR over several tables can only be tested after they are joined, and hides any equality that would join them. TPC-H's
query 19 is of this kind:

    (p.key = l.key AND p.size < 5 AND l.count > 1) OR (p.key = l.key AND p.size < 9 AND l.count > 7)

What every branch requires, here `p.key = l.key`, is taken out as a condition of its own. And if every branch tests one
table by itself, the OR of those tests is added, here `p.size < 5 OR p.size < 9` and likewise for `l`. That changes no
result, but lets the scans drop rows before the join.
"""

from collections.abc import Iterable, Iterator

from ssdtwin.engine.sql.expressions import Expression, conjuncts, disjuncts, distinct, logical


def _comparable(condition: Expression) -> object:
    """A form in which `a = b` equals `b = a`."""
    return frozenset(condition.operands) if condition.kind == "equal" else condition


def _factored(condition: Expression) -> Iterator[Expression]:
    if condition.kind != "or" or len(condition.aliases()) < 2:
        yield condition
        return
    branches = [conjuncts(branch) for branch in disjuncts(condition)]
    common = set.intersection(*({_comparable(part) for part in branch} for branch in branches))
    yield from (part for part in branches[0] if _comparable(part) in common)
    rests = [[part for part in branch if _comparable(part) not in common] for branch in branches]
    if not all(rests):
        return
    rest = logical("or", [logical("and", parts) for parts in rests])
    for alias in sorted(rest.aliases()):
        own = [[part for part in parts if part.aliases() == {alias}] for parts in rests]
        if all(own):
            yield logical("or", distinct(logical("and", parts) for parts in own))
    yield rest


def factor_disjunctions(conditions: Iterable[Expression]) -> list[Expression]:
    """Conditions that together mean the same as these."""
    return distinct(part for condition in conditions for part in _factored(condition))
