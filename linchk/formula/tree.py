"""The formula's meaning as a tree. Unlike SymPy, it keeps the user's order, cancelled names and source spans."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

Span = tuple[int, int]
Kind = Literal["number", "constant", "name", "add", "neg", "mul", "inv", "pow", "call", "unknown", "compare", "dots"]


@dataclass(frozen=True, slots=True, eq=False)
class Node:
    kind: Kind
    span: Span
    text: str = ""
    args: tuple["Node", ...] = ()

    def walk(self) -> Iterator["Node"]:
        stack = [self]
        while stack:
            node = stack.pop()
            yield node
            stack.extend(reversed(node.args))

    def names(self) -> dict[str, Span]:
        """Each name, in order of appearance, with its first place."""
        found: dict[str, Span] = {}
        for node in self.walk():
            if node.kind == "name":
                found.setdefault(node.text, node.span)
        return found

    def terms(self) -> tuple["Node", ...]:
        return self.args if self.kind == "add" else (self,)

    def factors(self) -> list["Node"]:
        """What is multiplied or divided here, without signs."""
        if self.kind in ("mul", "neg", "inv"):
            return [factor for arg in self.args for factor in arg.factors()]
        return [self]

    def products(self) -> Iterator[list["Node"]]:
        """The factors of every term, at every depth."""
        for term in self.terms():
            factors = term.factors()
            yield factors
            for factor in factors:
                for arg in factor.args:
                    yield from arg.products()


def join(kind: Kind, nodes: Sequence[Node]) -> Node:
    if len(nodes) == 1:
        return nodes[0]
    return Node(kind, (nodes[0].span[0], nodes[-1].span[1]), args=tuple(nodes))


def wrap(kind: Kind, node: Node) -> Node:
    return Node(kind, node.span, args=(node,))
