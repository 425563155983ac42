"""Find the header among title rows and comments: it is the row that holds most of the formula's words."""

import re
import unicodedata
from collections.abc import Collection, Sequence

SEARCHED_ROWS = 200


def key(name: str) -> str:
    """Without case, spaces, or a unit in brackets."""
    return re.sub(r"(?<=\S) [(\[][^()\[\]]*[)\]]\s*$|[\s_]", "", unicodedata.normalize("NFKC", name)).casefold()


def best_header(rows: Sequence[Sequence[str]], words: Collection[str]) -> tuple[tuple[int, bool, int], int]:
    """How convincing the likeliest header is, and its position. Failing words, it is a wide row above numbers."""
    wanted = {key(word) for word in words}

    def filled(row: Sequence[str]) -> list[str]:
        return [cell for cell in row if cell.strip()]

    def score(position: int) -> tuple[int, bool, int]:
        cells = filled(rows[position])
        below = next((row for row in rows[position + 1 : position + 4] if any(map(_is_number, row))), [])
        names = sum(not _is_number(cell) for cell in cells)
        as_wide = len(cells) > 1 and abs(len(below) - len(rows[position])) <= 1
        return len(wanted & set(map(key, cells))), as_wide and names > 0, names

    scores = [score(position) for position in range(len(rows))]
    return max(scores, default=(0, False, 0)), scores.index(max(scores)) if scores else 0


def _is_number(cell: str) -> bool:
    return bool(re.match(r"\W{0,3}\d", cell))
