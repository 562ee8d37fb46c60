"""Getting conditions out of an OR, so that they can be join keys or be tested by a scan."""

from collections.abc import Iterable, Iterator

from ssdtwin.engine.sql.expressions import Expression, conjuncts, disjuncts, distinct, logical


def _symmetric(condition: Expression) -> object:
    return frozenset(condition.operands) if condition.kind == "equal" else condition


def _opened(condition: Expression) -> Iterator[Expression]:
    if condition.kind != "or" or len(condition.aliases()) < 2:
        yield condition
        return
    branches = [conjuncts(branch) for branch in disjuncts(condition)]
    common = set.intersection(*({_symmetric(part) for part in branch} for branch in branches))
    yield from (part for part in branches[0] if _symmetric(part) in common)
    rests = [[part for part in branch if _symmetric(part) not in common] for branch in branches]
    if not all(rests):
        return
    rest = logical("or", [logical("and", parts) for parts in rests])
    for alias in sorted(rest.aliases()):
        own = [[part for part in parts if part.aliases() == {alias}] for parts in rests]
        if all(own):
            yield logical("or", distinct(logical("and", parts) for parts in own))
    yield rest


def opened(conditions: Iterable[Expression]) -> list[Expression]:
    """Conditions that together mean the same.

    What every branch of an OR over several tables requires comes out of it, and so does what it implies of each table.
    """
    return distinct(part for condition in conditions for part in _opened(condition))
