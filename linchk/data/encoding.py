"""Which encoding a text file is in."""

import charset_normalizer

from linchk.errors import DataError

# What spreadsheets and editors write. Among all encodings, a few accented letters would be too little to go on.
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "cp1252"]


def encoding_of(text: bytes) -> str:
    match = charset_normalizer.from_bytes(text, cp_isolation=ENCODINGS, threshold=1).best()
    if match is None:
        raise DataError("The file is not text in a known encoding.", "Save it in UTF-8.")
    return match.encoding
