"""Spelling: which names a run of letters stands for. `b1x1` is two, `age` is one, and `X_{1i}` is `X1`."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from difflib import get_close_matches

from linchk.errors import FormulaError
from linchk.formula.conventions import (
    ERROR_NAMES,
    GREEK,
    GREEK_NAMES,
    VARIABLE_STEMS,
    fold,
    is_coefficient,
    is_indexed,
    stem,
    unsubscripted,
)
from linchk.formula.functions import BY_NAME
from linchk.formula.syntax import Syntax
from linchk.formula.tree import Span

MODULE = re.compile(r"^(np|numpy|math|Math|scipy|special|sp|sympy|torch|jnp)\.(special\.)?")
# One letter or word with its digits and subscripts. A leading Δ belongs to the name that follows it.
ATOM = re.compile(
    rf"(?P<letters>\\[a-zA-Z]+|Δ?(?:(?![{''.join(GREEK)}])[^\W\d_]|\.)+|[^\W\d_])(?P<digits>\d*)"
    r"(?P<subscripts>(?:_ *\{(?:[^{}]|\{[^{}]*\})+\}|_\\[a-zA-Z]+|_+\d+|_+[^\W\d_]+\d*)*)"
)
SUBSCRIPT = re.compile(r"_ *\{((?:[^{}]|\{[^{}]*\})+)\}|_+([^_]+)")
FUNCTION_INSIDE = re.compile(rf"([A-Za-z]?)({'|'.join(sorted(BY_NAME, key=len, reverse=True))})([xtXyY]?)")


def function_name(name: str) -> str | None:
    """`EXP` and `ArcSin` are functions, but `Asin` is A times sin."""
    lower = name.lower().replace("_", "")
    return lower if lower in BY_NAME and not (name[0] == "A" and name[1:] in BY_NAME) else None


def _closed_up(name: str) -> str:
    return re.sub(r"(?<=\D)_(?=\d)", "", name)


class Speller:
    def __init__(self, syntax: Syntax, known: Collection[str]) -> None:
        """`known` holds the columns and the declared names, which never split."""
        tokens = [part for part in syntax.walk() if not part.parts]
        words = [token.text for token in tokens if token.kind == "NAME"]
        self._known = {fold(name) for name in known}
        self._exact = set(known)
        self._spellings = {_closed_up(word): word for word in words if word in self._exact}
        self._latex = any("\\" in token.text or "_{" in token.text for token in tokens)
        self._alone = Counter(words)
        runs = {match["letters"] for word in words for match in ATOM.finditer(word)}
        endings = Counter(run[-1] for run in runs if len(run) == 2 and run[0] in "abcdABCD")
        self._letters_in_use = {run for run in runs if len(run) == 1} | {c for c, n in endings.items() if n > 1}
        self.indexed = {stem(name) for word in syntax.words() for name in self._glued(word) if is_indexed(name)}
        self.stars = any(token.kind == "TIMES" and "*" in token.text for token in tokens)
        self.has_variable = any(len(run) <= 2 and run[-1] in "xtzX" for run in runs)
        self.observation = ""
        self.by_observation: set[str] = set()
        """Coefficients that lost an observation subscript, as a group effect alpha_i does."""

    def is_known(self, name: str) -> bool:
        return name in self._exact or (
            len(name) > 1 and not self._known.isdisjoint({fold(name), fold(name).replace("_", "")})
        )

    def occurrences(self, word: str) -> int:
        return self._alone[word]

    def take_observation(self, response: str) -> None:
        """Note the response's observation subscript, which every other name then loses too."""
        match = re.fullmatch(r".+?_\{?(i|t|i,? ?[jt])\}?|[yY](i|t)|.+_\{([jn])\}", response)
        if match and not self.is_known(response):
            self.observation = re.sub(r"[, ]", "", match[1] or match[2] or match[3])

    def whole(self, word: str) -> str:
        """One name, however many letters it has."""
        return self._as_known(word) if self.is_known(word) else "".join(self._atoms(word, {}, (0, 0), check=False))

    def split(self, word: str, span: Span, bound: Mapping[str, int], *, raised: bool, scaled: bool) -> list[str]:
        """`bound` gives the indices of sums; `raised`, that a power follows; `scaled`, that a coefficient precedes."""
        word = MODULE.sub("", word)
        if word in self._exact or (self.is_known(word) and not self._looks_glued(word)) or function_name(word):
            return [self._as_known(word)]
        atoms = self._atoms(word, bound, span)
        plain = not re.search(rf"[\\{{{''.join(GREEK)}]", word)
        if plain and len(atoms) > 1 and not (is_coefficient(atoms[0]) or len(stem(atoms[0])) == 1):
            return [word]
        names: list[str] = []
        for position, atom in enumerate(atoms):
            follows_coefficient = is_coefficient(names[-1]) if names else scaled
            names += self._letters(atom, bound, raised and position == len(atoms) - 1, follows_coefficient)
        if plain and len(names) > 1 and self.stars:
            self._refuse_if_glued(word, names, span, raised)
            return ["".join(atoms) if len(atoms) == 1 else word]
        if plain and len(atoms) > 1 and not (is_coefficient(names[0]) or stem(names[-1]) in VARIABLE_STEMS | {"e"}):
            return [word]
        return [self._one_spelling(name) for name in names]

    def _as_known(self, word: str) -> str:
        if word in self._exact:
            return word
        name = self._stem(word)
        return self._one_spelling(_closed_up(name) if self._latex or name != word else name)

    def _looks_glued(self, word: str) -> bool:
        """`ax` does not take a column `AX`."""
        return len(word) == 2 and word[0] in "abcdkm" and word[1] in self._exact

    def _one_spelling(self, name: str) -> str:
        """`b_1` and `b1` in one formula are one name."""
        return name if name in self._exact else self._spellings.setdefault(_closed_up(name), name)

    def _refuse_if_glued(self, word: str, names: list[str], span: Span, raised: bool) -> None:
        last = stem(unsubscripted(names[-1]))
        in_use = last in self._letters_in_use and (last in VARIABLE_STEMS or (last in self._exact and word[0] != "d"))
        if in_use or last in "xX" or function_name(last) or (raised and last == "e" and word[0] in "abcA"):
            hint = f"Write {'*'.join(names)} for a product, or `{word}` for one name."
            raise FormulaError(f"Is {word} one name or a product?", hint, span=span)

    def _glued(self, word: str) -> list[str]:
        return [
            self._stem(m["letters"]) + m["digits"] + re.sub(r"[_{}]", "", m["subscripts"]) for m in ATOM.finditer(word)
        ]

    @staticmethod
    def _stem(letters: str) -> str:
        return "".join(GREEK.get(c, c) for c in letters.removeprefix("\\var").removeprefix("\\"))

    def _atoms(self, word: str, bound: Mapping[str, int], span: Span, check: bool = True) -> list[str]:
        word = re.sub(r"^\\Delta +", "Δ", word)
        for letter in bound:  # a_kx^k and θk, where k is the index of a sum
            word = re.sub(rf"_{letter}(?=[A-Za-z](?![a-z]))", rf"_{{{letter}}}", word)
            glued = re.fullmatch(rf"(\D+?){letter}(?:([xXg]){letter})?", word)
            if glued and self._stem(glued[1]) in self.indexed | GREEK_NAMES | set("abcwxX"):
                word = "".join(f"{part}_{{{letter}}}" for part in glued.groups() if part)
        atoms: list[str] = []
        for match in ATOM.finditer(word):
            letters = self._stem(match["letters"])
            if check and match["letters"][0] == "\\" and letters not in GREEK_NAMES and letters not in BY_NAME:
                close = get_close_matches(letters, [*GREEK_NAMES, *BY_NAME, "frac", "cdot"], 1)
                hint = f"Did you mean \\{close[0]}?" if close else "Write the name without the backslash."
                raise FormulaError(f"Unknown LaTeX command {match['letters']}.", hint, span=span)
            if self.observation and not match["digits"] + match["subscripts"]:
                if letters == self.observation and atoms and not is_coefficient(atoms[-1]):
                    continue
                if re.fullmatch(rf"[a-d]?[xXzZyYueD]{self.observation}", letters):
                    letters = letters.removesuffix(self.observation)
            name = letters + match["digits"]
            keeps_underscore = match["letters"] == letters and (not self._latex or len(letters) > 2)
            for braced, bare in SUBSCRIPT.findall(match["subscripts"]):
                index = self.index(braced or bare, bound)
                separate = (bare and keeps_underscore) or name[-1].isdigit() or index.startswith("lag")
                # Run together, x_i would be ξ and p_i would be π.
                separate = separate or name + index in GREEK_NAMES or unsubscripted(f"{name}_{index}") == name
                name += f"_{index}" if index and separate else index
                if not index and name in GREEK_NAMES | set("abc") and name not in ERROR_NAMES:
                    self.by_observation.add(name)
            atoms.append(name)
        return atoms

    def index(self, subscript: str, bound: Mapping[str, int]) -> str:
        text = self._stem(re.sub(r"\\(text|mathrm|rm)|[{}\\ ]", "", subscript))
        if (match := re.fullmatch(r"(\d*)([A-Za-z])([+-]\d{1,4})?", text)) and match[2] in bound:
            return str(int(match[1][:4] or 1) * bound[match[2]] + int(match[3] or 0))
        if self.observation:
            if lag := re.fullmatch(rf"{self.observation}-(\d+)", text):
                return f"lag{lag[1]}"
            free = "".join(bound)
            if re.fullmatch(rf"[\d,{self.observation}{free}]+", text):
                text = re.sub(rf"[{self.observation}]", "", text)
        if bound and set(text) <= set(bound) | set("0123456789,"):
            text = ",".join(str(bound.get(part, part)) for part in re.findall(r"\d+|\w", text))
        return text.strip(",").replace(",", "_")

    def _letters(self, atom: str, bound: Mapping[str, int], raised: bool, scaled: bool) -> list[str]:
        """Split a run of letters where that is how people write products, and leave words whole."""
        match = re.fullmatch(r"([A-Za-z]{2,})(_?\d+|(?<=[xX])_[it])?", atom)
        if not match or self.is_known(atom) or match[1] in GREEK_NAMES or function_name(atom):
            return [atom]
        run, index = match[1], match[2] or ""
        if (inside := FUNCTION_INSIDE.fullmatch(run)) and run not in ("cost", "Vmax", "Vmin"):
            before, function, after = inside.groups()
            if function not in ("max", "min") and not (after == "t" and function in ("log", "sign")):
                return [name for name in (before, function + ("" if after else index), after and after + index) if name]
        if run[0] in "abcdkmABCD" and run[1:] + index in self._exact:
            return [run[0], run[1:] + index]
        return [*run[:-1], run[-1] + index] if self._is_product(run, bound, raised, scaled) else [atom]

    def _is_product(self, run: str, bound: Mapping[str, int], raised: bool, scaled: bool) -> bool:
        in_use = self._letters_in_use | set(bound) | self._exact
        if set(run) <= VARIABLE_STEMS | set(bound) and len(run) <= 3:
            return True
        if len(run) <= 4 and run[0] in self._exact and len(self._exact.intersection(run)) > 1:
            return True
        if scaled:
            return len(run) == 2 and set(run) <= in_use
        if len(run) > 3 or (len(run) == 3 and not re.fullmatch(r"[^aeiou]{2}.|a[bkxt].", run, re.IGNORECASE)):
            return False
        if (
            run[-1] in "xtzX"
            or (raised and (run[-1] == "e" or re.fullmatch("[A-D][bc]", run)))
            or run in ("ab", "bc", "ac", "abc")
        ):
            return True
        return len(run) == 2 and (
            (run[0] in "abckm" and (run[1].isupper() or run[1] == "y")) or (run[0] in "abcdkABCD" and run[1] in in_use)
        )
