"""Which encoding a text file is in."""

import charset_normalizer

from linchk.errors import DataError

# What spreadsheets and editors write. Among all encodings, a few accented letters would be too little to go on.
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "cp1252"]


def encoding_of(text: bytes) -> str:
    matches = charset_normalizer.from_bytes(text, cp_isolation=ENCODINGS, threshold=1)
    if not matches:
        raise DataError("The file is not text in a known encoding.", "Save it in UTF-8.")
    # Other text is almost never valid UTF-8 by chance, however odd its characters look.
    return min(matches, key=lambda match: match.encoding != "utf_8" or b"\0" in text[:4]).encoding
