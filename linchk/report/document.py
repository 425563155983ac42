"""A report before it has a format. Every string in it is plain text, which each format escapes."""

from collections.abc import Sequence
from dataclasses import dataclass

import sympy as sp


@dataclass(frozen=True)
class Strong:
    text: str


Span = str | Strong | sp.Basic
Line = Span | tuple[Span, ...]
"""Text and mathematics, run together."""


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    line: Line


@dataclass(frozen=True)
class Equation:
    """Mathematics on a line of its own."""

    expr: sp.Basic


@dataclass(frozen=True)
class Items:
    lines: Sequence[Line]
    numbered: bool = False


@dataclass(frozen=True)
class Facts:
    """Labels with their values, aligned."""

    rows: Sequence[tuple[str, Line]]


@dataclass(frozen=True)
class Table:
    """The first `labels` columns are aligned left, and the rest, which hold numbers, right."""

    header: Sequence[Line]
    rows: Sequence[Sequence[Line]]
    labels: int = 1


Block = Heading | Paragraph | Equation | Items | Facts | Table


@dataclass(frozen=True)
class Document:
    title: str
    """Names the page or file; it is not printed as part of the text."""
    blocks: Sequence[Block]
