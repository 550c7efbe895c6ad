"""Text that a spreadsheet would run as a formula is written behind an apostrophe, and read back without it."""

import pyarrow as pa
import pyarrow.compute as pc

# Apostrophes that were there already get one more, so that reading can undo exactly what writing did.
_FORMULA = r"'*\s*[=+\-@\t\r]"
_NEGATIVE_NUMBER = r"^-[0-9]+(\.[0-9]+)?$"
_FIRST_BYTES = pa.array([character.encode() for character in "'=+-@ \t\r\n\f"])


def disarm(texts: pa.Array) -> pa.Array:
    first_bytes = pc.binary_slice(texts.cast(pa.binary()), 0, 1)
    if not pc.any(pc.is_in(first_bytes, _FIRST_BYTES)).as_py():
        return texts
    disarmed = pc.replace_substring_regex(texts, f"^({_FORMULA})", r"'\1", max_replacements=1)
    return pc.if_else(pc.match_substring_regex(texts, _NEGATIVE_NUMBER), texts, disarmed)


def restore(texts: pa.Array) -> pa.Array:
    """Other programs write ="007" to keep a spreadsheet from dropping the zeros."""
    if pc.any(pc.starts_with(texts, '="')).as_py():
        texts = pc.replace_substring_regex(texts, '^="([^"]*)"$', r"\1")
    if not pc.any(pc.starts_with(texts, "'")).as_py():
        return texts
    return pc.replace_substring_regex(texts, f"^'({_FORMULA})", r"\1", max_replacements=1)
