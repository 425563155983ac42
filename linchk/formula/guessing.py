"""Variables by convention, for a formula that comes with neither declared roles nor a table."""

import string
from collections.abc import Collection

from linchk.formula.conventions import (
    COEFFICIENT_STEMS,
    ERROR_NAMES,
    GREEK_NAMES,
    MEASURED,
    VARIABLE_STEMS,
    is_coefficient,
    is_constant,
    is_indexed,
    stem,
    unsubscripted,
)
from linchk.formula.tree import Node

USUAL_PARAMETERS = frozenset("abckAB")


def conventional_variables(right: Node, names: Collection[str], given: Collection[str] = ()) -> set[str] | None:
    """None where convention does not settle it. `given` are names already known to be variables."""
    variables = {name for name in names if name in given or _is_plain_variable(name, names)}
    family = coefficient_family([name for name in names if name not in variables])
    multiplied, doubtful = _multiplied_by(family, right, names, variables)
    variables |= multiplied
    if doubtful - variables:
        return None
    for term in right.terms() if variables else ():
        if "sigma" in (factors := {factor.text for factor in term.factors()}):  # it scales the error beside it
            variables |= {name for name in factors.intersection(names) if unsubscripted(name) in ERROR_NAMES}
    if variables:
        return variables
    return _left_over(right, [name for name in names if name not in family], names)


def _is_plain_variable(name: str, names: Collection[str]) -> bool:
    derived = name.partition("_")[2].startswith(("lag", "bar"))
    if unsubscripted(name.removeprefix("Delta")) in VARIABLE_STEMS or name.lower() in MEASURED or derived:
        return True
    if stem(name) not in VARIABLE_STEMS or stem(name) in names:  # x1 is a root in a*(x - x1)
        return False
    if is_constant(name):  # x0 is a column only beside x1
        return any(stem(other) == stem(name) and not is_constant(other) for other in names)
    return True


def coefficient_family(names: Collection[str]) -> set[str]:
    """The names that belong to a run of coefficients: b0, b1; alpha, beta; a, b, c."""
    stems = [stem(name) for name in names if is_coefficient(name)]
    runs = {s for s in stems if stems.count(s) > 1 or s in ("b", "beta", "theta")} if len(stems) < 200 else set(stems)
    if runs:
        lead = min(runs, key=lambda s: COEFFICIENT_STEMS.index(s) if s in COEFFICIENT_STEMS else len(COEFFICIENT_STEMS))
        return {name for name in names if is_indexed(name) and stem(name) == lead}
    for alphabet in (["alpha", "beta", "gamma", "delta"], string.ascii_lowercase, string.ascii_uppercase):
        run = next((i for i, letter in enumerate(alphabet) if letter not in names), len(alphabet))
        if run > 1:
            return set(alphabet[:run])
    return set()


def _multiplied_by(
    family: set[str], right: Node, names: Collection[str], variables: set[str]
) -> tuple[set[str], set[str]]:
    """The names that the family's coefficients multiply, and those that they may multiply."""
    found: set[str] = set()
    doubtful: set[str] = set()
    indexed = any(map(is_indexed, family))
    for factors in right.products():
        if not any(factor.kind == "name" and factor.text in family for factor in factors):
            continue
        groups = [[name for name in factor.names() if name in names and name not in family] for factor in factors]
        has_variable = any(name in variables for group in groups for name in group)
        for factor, group in zip(factors, groups, strict=True):
            if any(name in variables for name in group):
                continue
            bare = indexed and factor.kind == "name" and not has_variable
            open_names = {
                n for n in group if stem(n) not in GREEK_NAMES and (bare or not (is_constant(n) or is_coefficient(n)))
            }
            if has_variable:  # b3*x*D is an interaction, but k in a*k*x may be either
                open_names -= USUAL_PARAMETERS
                (found if indexed and all(n != n.lower() or len(n) > 2 for n in open_names) else doubtful).update(
                    open_names
                )
            elif len(open_names) > 1:
                open_names -= USUAL_PARAMETERS
                clear = len(open_names) == 1 or (indexed and all(len(n) > 2 or n.isupper() for n in open_names))
                (found if clear else doubtful).update(open_names)
            else:
                found |= open_names
    return found, doubtful


def _left_over(right: Node, others: list[str], names: Collection[str]) -> set[str] | None:
    """With no x in sight, the one name that does not look like a parameter."""
    bare = [name for name in others if not (is_constant(name) or is_coefficient(name))]
    twinned = [n for n in bare if any(o != n and o.startswith(n) and (is_constant(o) or len(o) == 2) for o in names)]
    latin = [name for name in bare if name not in GREEK_NAMES or name in twinned]
    unusual = [name for name in latin if name not in USUAL_PARAMETERS]
    if all(factor.kind == "name" for term in right.terms() for factor in term.factors()) and not unusual:
        return set() if len(right.terms()) > 1 or len(names) == 1 else None
    if len(names) == 1 and not unusual:
        return set()
    exponents = {name for node in right.walk() if node.kind == "pow" for name in node.args[1].names()}
    bases = {name for node in right.walk() if node.kind == "pow" for name in node.args[0].names()}
    angles = [node.args[0].text for node in right.walk() if node.kind == "call" and node.text in ("sin", "cos", "tan")]
    if latin and not GREEK_NAMES.isdisjoint(angles):
        return None
    twin_alone = twinned if all(len(name) > 1 or name in twinned for name in unusual) else []
    for candidates in (bare, latin, unusual, twin_alone):
        if len(candidates) == 1 and len(names) > 1:
            (name,) = candidates
            abbreviation = len(name) == 2 or (len(name) > 2 and not name.islower())
            coefficient = name in USUAL_PARAMETERS and len(bare) > 1
            return None if abbreviation or coefficient or (name in exponents and bases) else {name}
    return None
