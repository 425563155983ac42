"""Which names are parameters, variables and the error: by declaration, then by the table, then by convention."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from linchk.errors import FormulaError
from linchk.formula.columns import match_columns, missing_column, refuse_mistaken_roles
from linchk.formula.conventions import (
    ERROR_NAMES,
    GREEK_NAMES,
    fold,
    is_indexed,
    looks_like_parameter,
    stem,
    unsubscripted,
)
from linchk.formula.guessing import conventional_variables
from linchk.formula.tree import Node


@dataclass(frozen=True)
class Hints:
    parameters: Sequence[str] | None = None
    variables: Sequence[str] | None = None
    header: Sequence[str] | None = None
    given: Collection[str] = ()
    """Names that the formula itself shows to be variables: those on the left, and those that index a parameter."""


@dataclass(frozen=True)
class Roles:
    parameters: tuple[str, ...]
    variables: tuple[str, ...]
    error: str | None


def assign_roles(right: Node, hints: Hints) -> Roles:
    spans = right.names()
    parameters, variables = (
        _declared(listed, [*spans, *hints.given]) for listed in (hints.parameters, hints.variables)
    )
    if both := sorted((parameters or set()) & (variables or set())):
        raise FormulaError(f"{both[0]} is declared both a parameter and a variable.", "Keep it in one list.")
    matched = match_columns(spans, hints.header or (), variables or ())
    settled = {*(parameters or ()), *(variables or ()), *matched, *hints.given}

    def split(error: str | None) -> set[str] | None:
        names = dict.fromkeys(name for name in spans if name != error)
        if parameters is not None and variables is not None and (loose := [n for n in names if n not in settled]):
            raise FormulaError(f"{loose[0]} is in neither list of names.", "Add it to one.", span=spans[loose[0]])
        if parameters is not None:
            return names.keys() - parameters
        if variables is not None:
            return variables | set(hints.given)
        if hints.header is not None:
            return {*matched, *hints.given}
        return conventional_variables(right, names, hints.given)

    error = _error_term(right, [name for name in spans if name not in settled], split, parameters is not None)
    found = split(error)
    names = [name for name in spans if name != error]
    if found is None:
        raise unsettled_roles(names)
    if hints.header is not None and parameters is None and variables is None:
        refuse_mistaken_roles(right, dict.fromkeys(names), matched, hints.header)
    if found.issuperset(names):
        raise FormulaError("The formula has no parameters to estimate.", "Give each term a coefficient: y = b0 + b1*x.")
    return Roles(tuple(n for n in names if n not in found), tuple(n for n in names if n in found), error)


def unsettled_roles(names: Sequence[str]) -> FormulaError:
    likely = [name for name in names if looks_like_parameter(name) or name in ("A", "B")] or list(names[:1])
    likely = likely if len(likely) < len(names) else list(names[:-1] or names)
    hint = f"List them, as in --parameters {','.join(likely)} (in Python, parameters={likely})."
    return FormulaError(f"Which of {', '.join(names[:20])} are the parameters?", hint)


def match_all(spans: dict[str, tuple[int, int]], response: str, header: Sequence[str]) -> dict[str, str]:
    """The header of each variable, which must be there, and of the response, which may not be."""
    wanted = [response, *spans]
    matched = match_columns(wanted, header, wanted)
    for name, span in spans.items():
        if name not in matched:
            raise missing_column(name, header, span)
    return matched


def _declared(listed: Sequence[str] | None, names: Collection[str]) -> set[str] | None:
    if listed is None:
        return None
    exact, spelled = set(names), {fold(name).replace("_", ""): name for name in names}
    found = set()
    for name in listed:
        if name not in exact and fold(name).replace("_", "") not in spelled:
            hint = f"Its names are {', '.join(list(names)[:20])}."
            raise FormulaError(f"{name} is declared, but is not on the formula's right side.", hint)
        found.add(name if name in exact else spelled[fold(name).replace("_", "")])
    return found


def _error_term(
    right: Node, open_names: list[str], split: Callable[[str | None], set[str] | None], parameters_declared: bool
) -> str | None:
    found = []
    for name in open_names:
        if unsubscripted(name.lower()) in ERROR_NAMES and not _has_coefficient(name, right, split(name)):
            found.append(name)
    if len(found) > 1:
        hint = "Keep one, or declare the other with --variables."
        raise FormulaError(
            f"{found[0]} and {found[1]} both look like the error term.", hint, span=right.names()[found[1]]
        )
    if found:
        return found[0]
    *others, last = right.terms()
    if not (others and "e" in open_names and last.kind == "name" and last.text == "e"):
        return None
    if any("e" in term.names() for term in others):
        return None
    variables = split("e") or set()
    parameters = right.names().keys() - variables - {"e"}
    if "d" in parameters and not parameters_declared:
        return None
    has_constant = any(term.names() and variables.isdisjoint(term.names()) for term in others)
    if parameters_declared or has_constant or any(is_indexed(p) or stem(p) in GREEK_NAMES for p in parameters):
        return "e"
    hint = "Write eps for the error term, or another letter for a constant."
    raise FormulaError("Is e the error term or a parameter?", hint, span=last.span)


def _has_coefficient(name: str, right: Node, variables: set[str] | None) -> bool:
    """True of u in a + b*u and a + b*log(u), but not in a*x^b*u."""
    uses = [node for node in right.walk() if node.kind == "name" and node.text == name]
    if len(uses) > 1:
        return True
    if any(term.factors() == uses for term in right.terms()):
        return False
    for factors in right.products():
        holders = [factor for factor in factors if name in factor.names()]
        if not holders or len(holders[0].terms()) > 1:
            continue
        rest = {other for factor in factors for other in factor.names()} - {name}
        if rest and rest.isdisjoint(variables or ()) and (variables is not None or name == "u"):
            return holders[0].text != "exp" or (len(holders[0].names()) == 1 and len(right.terms()) > 1)
        if name == "u" and len(right.terms()) > 1 and holders[0].kind == "name" and rest - (variables or set()):
            return True
    return False
