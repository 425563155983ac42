"""What the look of a name says about its role."""

import re
import unicodedata

GREEK = {
    letter: name.capitalize() if letter.isupper() else name
    for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΦΨΩ"
    for name in [unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")]
}
GREEK_NAMES = frozenset(GREEK.values()) | {"Sigma", "Alpha", "Beta"}
VARIABLE_STEMS = frozenset("xtzXZyY")
# The earlier stem is the coefficient where two indexed families multiply.
COEFFICIENT_STEMS = ("beta", "theta", "Theta", "b", "B", "alpha", "gamma", "a", "w", "c", "p", "A", "C", "k")
ERROR_NAMES = frozenset({"eps", "epsilon", "error", "noise", "u"})
MEASURED = frozenset({"age", "conc", "concentration", "dose", "income", "temp", "temperature", "time", "year"})
_CONSTANT = re.compile(r"[A-Za-z]+_?(0|[25]5|50|max|min|inf|infty|mid|half|ref)|K_?\w|[VE]_?[ma]|slope|intercept")
_INDEXED = re.compile(r"(.*?[^\d_])_?(\d+(?:_\d+)*)")


def stem(name: str) -> str:
    """`b` for `b0` and `b_12`."""
    match = _INDEXED.fullmatch(name)
    return match[1] if match else name


def unsubscripted(name: str) -> str:
    """`x` for `x_i` and `x_{i1}`: a variable or an error without its observation subscript."""
    match = re.fullmatch(r"([a-z]+|[XZ])\d*_\d*_?[it]_?\d*", name)
    return match[1] if match and match[1] in VARIABLE_STEMS | ERROR_NAMES else name


def is_indexed(name: str) -> bool:
    return stem(name) != name


def is_coefficient(name: str) -> bool:
    """An indexed name that is a coefficient wherever it is seen, such as `b1` or `theta2`."""
    return is_indexed(name) and (stem(name) in COEFFICIENT_STEMS or stem(name) in GREEK_NAMES)


def is_constant(name: str) -> bool:
    """A name marked as a constant, such as `N0`, `Vmax` or `Km`."""
    return bool(_CONSTANT.fullmatch(name))


def looks_like_parameter(name: str) -> bool:
    return is_coefficient(name) or is_constant(name) or name in GREEK_NAMES or name in set("abcdkm")


def may_be_measured(name: str) -> bool:
    """A capital or a word, such as `Q` or `period`, that nothing marks as a parameter."""
    return (len(name) > 2 or not name.islower()) and not looks_like_parameter(name) and name not in set("ABCK")


def fold(name: str) -> str:
    """The form in which a name and a header are compared when they do not match exactly."""
    plain = "".join(GREEK.get(character, character) for character in unicodedata.normalize("NFKC", name))
    return re.sub(r"_(?=\d)", "", " ".join(plain.split())).casefold()
