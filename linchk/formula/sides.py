"""The two sides of the equation, and the many ways to name a response: `y`, `f(x)`, `E[Y|X]`, `P(Y=1|x)`."""

from dataclasses import dataclass, field

from linchk.errors import FormulaError
from linchk.formula.conventions import stem
from linchk.formula.names import function_name
from linchk.formula.reader import Reader
from linchk.formula.syntax import Syntax, rule
from linchk.formula.tree import Node

EXPECTATIONS = ("E", "mu")
PROBABILITIES = ("P", "Pr", "p")
ANONYMOUS = ("f", "g", "h", "htheta", "h_theta", "F")


@dataclass
class Left:
    node: Node | None = None
    """None where the formula leaves the response unnamed."""
    arguments: list[str] = field(default_factory=list)
    """Names that the left side lists, as in f(t; a, b) up to the semicolon."""


def read_sides(syntax: Syntax, reader: Reader) -> tuple[Left, Node]:
    sides = [part for part in syntax.parts if part.parts]
    if len(sides) == 2 and sides[1].bare().text in ("y", "Y") and sides[0].bare().parts:
        sides.reverse()
    for middle in sides[1:-1]:
        if middle.bare().parts and not _head(middle):
            raise FormulaError("There is more than one equation here.", "Give one model at a time.", span=middle.span)
    left = Left()
    if len(sides) > 1:
        named = _without_heads(sides[0], reader, left)
        if named is not None:
            left.node = reader.read(named, {})
    reader.chains.arguments = left.arguments
    return left, reader.read(sides[-1], {})


def _head(syntax: Syntax) -> tuple[Syntax, Syntax] | None:
    """The name and bracket of `f(x)`, where the name is no known function."""
    parts = [part.bare() if part.bracket == "{" else part for part in syntax.bare().parts]
    if syntax.bare().kind != "chain" or len(parts) != 2 or parts[1].kind != "group" or len(parts[1].parts) < 3:
        return None
    if parts[0].kind not in ("NAME", "TEXT") or function_name(_spelled(parts[0]).rstrip("0123456789_{}")):
        return None
    return parts[0], parts[1]


def _spelled(token: Syntax) -> str:
    return token.text.partition("{")[2][:-1] if token.kind == "TEXT" else token.text.lstrip("\\")


def _without_heads(syntax: Syntax, reader: Reader, left: Left) -> Syntax | None:
    """The left side with each head replaced by its response, and each name whole."""
    if syntax.kind == "NAME" and not function_name(_spelled(syntax).rstrip("0123456789_{}") or "?"):
        if not reader.speller.observation:
            reader.speller.take_observation(syntax.text)
        name = reader.speller.whole(syntax.text)
        glued_call = name[:-1] in ("ln", "log") and name[-1] in "yY" and not reader.speller.is_known(name)
        return syntax if glued_call else Syntax("QUOTED", syntax.span, f"`{name}`")
    if syntax.kind == "indexed" and syntax.parts[0].bare().kind in ("NAME", "TEXT"):
        base = syntax.parts[0].bare()
        word = (_spelled(base) if base.kind == "TEXT" else base.text) + syntax.parts[1].text
        return _without_heads(Syntax("NAME", syntax.span, word), reader, left)
    if syntax.kind == "chain" and (head := _head(syntax)):
        response = _response_of(*head, reader, left)
        return response and rule("chain", [response])
    if not syntax.parts:
        return syntax
    parts = [_without_heads(part, reader, left) for part in syntax.parts]
    if len(parts) == 1 and parts[0] is None:
        return None
    unnamed = rule("signed", [rule("chain", [Syntax("QUOTED", syntax.span, "`y`")])])
    return rule(syntax.kind, [part or (unnamed if syntax.kind != "signed" else unnamed.parts[0]) for part in parts])


def _response_of(head: Syntax, group: Syntax, reader: Reader, left: Left) -> Syntax | None:
    name = reader.speller.whole(_spelled(head))
    items, separators = group.parts[1:-1:2], [part.kind for part in group.parts[2:-1:2]]
    plain_arguments = all(item.bare().kind == "NAME" for item in items) and "GIVEN" not in separators
    first = items[0].bare()
    if name in EXPECTATIONS and (not plain_arguments or group.bracket != "(" or first.text[:1] in ("y", "Y")):
        inner = _without_heads(items[0], reader, left)
        return inner and rule("group", [group.parts[0], inner, group.parts[-1]])
    if name in PROBABILITIES and not plain_arguments:
        return Syntax("QUOTED", head.span, "`p`")
    if first.text in ("y", "Y") and len(items) == 1:
        hint = "Use a known function of the response, such as log(y), or leave the response bare."
        raise FormulaError(f"Unknown function {name}.", hint, span=head.span)
    listed = next((i + 1 for i, kind in enumerate(separators) if kind != "COMMA"), len(items))
    left.arguments += [reader.speller.whole(i.bare().text) for i in items[:listed] if i.bare().kind == "NAME"]
    if (stem(name) in ANONYMOUS or name.startswith(("f_", "fw"))) and not reader.speller.is_known(name):
        return None
    return Syntax("QUOTED", head.span, f"`{name}`")
